package postgres

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tocklib/tock/durable/internal/store"
)

// publicState is a job's state as package store names it.
const publicState = `CASE state WHEN 'waiting_turn' THEN 'waiting' ELSE state END`

// fewJobs is the most matches that are sorted to find a page. If there are more,
// they are common enough to come upon in the order of their IDs.
const fewJobs = 20_000

func (b *backend) List(ctx context.Context, filter store.Filter) (records []store.Record, err error) {
	payload, failure, meta, failures := "payload", "error", "meta", "failures"
	if filter.Brief {
		payload, meta, failures = "NULL::bytea", "NULL::bytea", "NULL::bytea"
		failure = fmt.Sprintf("substring(error FOR %d)", store.BriefError)
	}
	s := newSelection(filter, "true")
	sql := `SELECT job.* FROM (` + s.ids(s.argument(filter.Limit)) + `) selected, LATERAL (
		SELECT kind, key, ` + payload + `, due_at, max_attempts, id, ` + publicState + `, attempts, crashes, ` + failure + `,
			created_at, started_at, finished_at, tenant, ` + meta + `, coalesce(octet_length(payload), 0), worker, ` + failures + `, repeat
		FROM tock_jobs WHERE id = selected.id OFFSET 0) job`
	var r store.Record
	err = b.users.pipeline(ctx, query(sql, s.args...).into(r.Fields(instant)...).each(func() { records = append(records, r) }))
	return records, err
}

// A selection writes the query for the jobs of a filter. The text depends only on
// which fields are set, and the values are arguments.
type selection struct {
	args []any

	// The placeholders of the filter's fields; empty for those that are not set.
	kind, key, tenant, state string

	filter     store.Filter
	conditions string // all of them, on job
	after      string // the condition on id
	direction  string
}

// newSelection selects the jobs of filter that also meet a condition on job.
func newSelection(filter store.Filter, condition string) *selection {
	s := &selection{filter: filter, conditions: condition}
	match := func(expression, value string) (placeholder string) {
		if value != "" {
			placeholder = s.argument(value) + "::text"
			s.conditions = expression + " = " + placeholder + " AND " + s.conditions
		}
		return placeholder
	}
	// Appending '' keeps a condition from choosing an index.
	s.kind, s.key = match("job.kind", filter.Kind), match("job.key", filter.Key)
	s.tenant, s.state = match("job.tenant || ''", filter.Tenant), match(publicState, filter.State)
	switch {
	case !filter.Descending:
		s.after = "id > " + s.argument(filter.After)
	case filter.After == 0:
		s.after, s.direction = "id <= "+s.argument(int64(math.MaxInt64)), " DESC"
	default:
		s.after, s.direction = "id < "+s.argument(filter.After), " DESC"
	}
	return s
}

func (s *selection) argument(value any) (placeholder string) {
	s.args = append(s.args, value)
	return "$" + strconv.Itoa(len(s.args))
}

// ids returns a query for the IDs of the selected jobs, in order.
//
// Only two indexes have jobs in the order of their IDs: the primary key, and that
// of tenants. More would slow every job down. But the indexes that workers use
// have the jobs of each key, state and kind, in other orders.
func (s *selection) ids(limit string) string {
	if s.key != "" {
		return s.sorted("("+s.ofKey()+")", "true", limit)
	}
	if s.kind == "" && s.state == "" {
		return s.scanned("true", limit)
	}
	few := fmt.Sprintf("(SELECT count(*) FROM matches) <= %d", fewJobs)
	return fmt.Sprintf("WITH matches AS MATERIALIZED (%s LIMIT %d) (%s) UNION ALL (%s)",
		s.ofKindAndState(), fewJobs+1, s.sorted("matches", few, limit), s.scanned("NOT "+few, limit))
}

// sorted selects from a set of IDs, if when holds.
func (s *selection) sorted(set, when, limit string) string {
	return `SELECT job.id FROM (SELECT id FROM ` + set + ` unsorted WHERE ` + s.after + ` ORDER BY id` + s.direction + ` OFFSET 0) sorted,
		LATERAL (SELECT id, kind, key, tenant, state, finished_at FROM tock_jobs WHERE id = sorted.id OFFSET 0) job
		WHERE ` + when + ` AND ` + s.conditions + ` LIMIT ` + limit
}

// scanned selects from all jobs, or all of the tenant's, if when holds.
func (s *selection) scanned(when, limit string) string {
	scope, order := s.after, "id"+s.direction
	if s.tenant != "" {
		// With an equality, the primary key would have this order too.
		scope += " AND tenant <> '' AND tenant BETWEEN " + s.tenant + " AND " + s.tenant
		order = "tenant" + s.direction + ", " + order
	}
	return `SELECT id FROM tock_jobs job WHERE ` + when + ` AND ` + scope + ` AND ` + s.conditions + ` ORDER BY ` + order + ` LIMIT ` + limit
}

// ofKey returns a query for the IDs of the key's jobs that may be in the filter's state.
func (s *selection) ofKey() string {
	var ranges []string
	state := s.filter.State
	current := state == store.Waiting || state == store.Running
	if state == "" || current {
		ranges = append(ranges, `finished_at IS NULL`)
	}
	if !current {
		ranges = append(ranges, `state IN ('done', 'dead', 'canceled')`)
	}
	return s.union(ranges, ` AND key <> '' AND key = `+s.key)
}

// ofKindAndState returns a query for the IDs of the jobs of the filter's kind and state.
func (s *selection) ofKindAndState() string {
	const running, finished = `state = 'running'`, `finished_at IS NOT NULL`
	switch s.filter.State {
	case "":
		return s.union([]string{inPlainLane, inTenantedLane, running, finished}, "")
	case store.Waiting:
		return s.union([]string{inPlainLane, inTenantedLane}, "")
	case store.Running:
		return s.union([]string{running}, "")
	}
	return s.union([]string{finished}, ` AND state = `+s.state)
}

// union returns a query for the IDs in ranges of indexes, of the filter's kind.
func (s *selection) union(ranges []string, and string) string {
	if s.kind != "" {
		and += ` AND kind = ` + s.kind
	}
	return strings.Join(column(ranges, func(r string) string { return `SELECT id FROM tock_jobs WHERE ` + r + and }), " UNION ALL ")
}
