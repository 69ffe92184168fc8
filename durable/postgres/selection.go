package postgres

import (
	"fmt"
	"math"
	"strings"

	"github.com/tocklib/tock/durable/internal/store"
)

// fewJobs is the most matches that are sorted to find a page. If there are more,
// they are common enough to come upon in the order of their IDs.
const fewJobs = 20_000

// A selection writes the query for the jobs of a filter. It is the one statement that
// is put together from parts, as a filter has too many forms to write each. The text
// depends only on which fields are set, and the values are arguments.
type selection struct {
	store.Filter
	args args

	conditions []string // on job
	after      string   // the condition on id
	direction  string
}

func newSelection(f store.Filter) *selection {
	s := &selection{Filter: f, args: args{"limit": f.Limit, "after": f.After}, after: `id > @after`}
	if f.Descending {
		s.after, s.direction = `id < @after`, ` DESC`
		if f.After == 0 {
			s.args["after"] = int64(math.MaxInt64)
		}
	}
	match := func(name, value, condition string) {
		if value != "" {
			s.args[name], s.conditions = value, append(s.conditions, condition)
		}
	}
	// Appending '' keeps a condition from choosing an index.
	match("kind", f.Kind, `job.kind || '' = @kind::text`)
	match("key", f.Key, `job.key || '' = @key::text`)
	match("tenant", f.Tenant, `job.tenant || '' = @tenant::text`)
	match("batch", f.Batch, `job.batch || '' = @batch::text`)
	match("state", f.State, `CASE job.state WHEN 'blocked' THEN 'waiting' ELSE job.state END = @state::text`)
	if f.Retrying {
		s.conditions = append(s.conditions, `job.attempts > 0`)
	}
	return s
}

// retryable leaves out an ended job whose key has a newer job, or a current one.
const retryable = `(job.key = '' OR job.ended_at IS NULL OR job.id = (
	SELECT id FROM tock_jobs
	WHERE key BETWEEN job.key AND job.key AND kind = job.kind AND tenant = job.tenant AND key <> '' AND state IN ('done', 'dead', 'canceled')
	ORDER BY key DESC, id DESC LIMIT 1
) AND NOT EXISTS (
	SELECT FROM tock_jobs
	WHERE (key, kind, tenant) = (job.key, job.kind, job.tenant) AND key <> '' AND ended_at IS NULL AND (NOT superseded OR id > job.id) OFFSET 0))`

// narrowTo leaves out the jobs that an action does not apply to.
func (s *selection) narrowTo(action store.Action) *selection {
	s.args["states"] = action.States()
	s.conditions = append(s.conditions, `CASE job.state WHEN 'blocked' THEN 'waiting' ELSE job.state END = ANY (@states::text[])`)
	if action == store.Retry {
		s.conditions = append(s.conditions, retryable)
	}
	return s
}

// ids returns a query for the IDs of the selected jobs, in order.
//
// Only two indexes have jobs in the order of their IDs: the primary key, and that
// of tenants. More would slow every job down. But the indexes that workers use
// have the jobs of each key, batch, state and kind, in other orders.
func (s *selection) ids() string {
	switch {
	case s.Key != "":
		return s.sorted(`(`+s.candidates()+` OFFSET 0)`, `true`)
	case s.Kind == "" && s.State == "" && s.Batch == "":
		return s.scanned(`true`)
	}
	few := fmt.Sprintf(`(SELECT count(*) FROM matches) <= %d`, fewJobs)
	return fmt.Sprintf(`WITH matches AS MATERIALIZED (%s LIMIT %d) (%s) UNION ALL (%s)`,
		s.candidates(), fewJobs+1, s.sorted(`matches`, few), s.scanned(`NOT `+few))
}

// sorted selects from a set of IDs, if when holds.
func (s *selection) sorted(set, when string) string {
	return `SELECT job.id FROM (SELECT id FROM ` + set + ` unsorted WHERE ` + s.after + ` ORDER BY id` + s.direction + ` OFFSET 0) sorted,
		LATERAL (SELECT id, kind, key, tenant, batch, state, attempts, ended_at FROM tock_jobs WHERE id = sorted.id OFFSET 0) job
		WHERE ` + strings.Join(append([]string{when}, s.conditions...), ` AND `) + ` LIMIT @limit`
}

// scanned selects from all jobs, or all of the tenant's, if when holds.
func (s *selection) scanned(when string) string {
	conditions, order := append([]string{when, s.after}, s.conditions...), `id`+s.direction
	if s.Tenant != "" {
		// With an equality, the primary key would have this order too.
		conditions = append(conditions, `tenant <> '' AND tenant BETWEEN @tenant::text AND @tenant::text`)
		order = `tenant` + s.direction + `, ` + order
	}
	return `SELECT id FROM tock_jobs job WHERE ` + strings.Join(conditions, ` AND `) + ` ORDER BY ` + order + ` LIMIT @limit`
}

// candidates returns a query for the IDs in those ranges of indexes that have the selected
// jobs. Each range is in the terms of one index.
func (s *selection) candidates() string {
	var (
		waiting, running = s.State == "" || s.State == store.Waiting, s.State == "" || s.State == store.Running
		ended            = s.State != store.Waiting && s.State != store.Running
		ranges           []string
	)
	and := func(value, condition string) string {
		if value == "" {
			return ""
		}
		return ` AND ` + condition
	}
	add := func(wanted bool, conditions string) {
		if wanted {
			ranges = append(ranges, `(SELECT id FROM tock_jobs WHERE `+conditions+`)`)
		}
	}
	ofKind, ofTenant := and(s.Kind, `kind = @kind::text`), and(s.Tenant, `tenant = @tenant::text`)
	switch {
	case s.Key != "":
		add(waiting || running, `key = @key::text AND key <> '' AND ended_at IS NULL`+ofKind+ofTenant)
		add(ended, `key = @key::text AND key <> '' AND state IN ('done', 'dead', 'canceled')`+ofKind+ofTenant)
	case s.Batch != "" && s.State != store.Running && !s.Retrying:
		add(waiting, `batch = @batch::text AND batch <> '' AND ended_at IS NULL`+ofTenant)
		add(ended, `batch = @batch::text AND batch <> '' AND state IN ('done', 'dead', 'canceled')`+ofTenant+and(s.State, `state = @state::text`))
	default:
		add(waiting && !s.Retrying, `state = 'waiting'`+ofKind+ofTenant)
		add(waiting && s.Retrying, `state = 'waiting' AND instant IS NOT NULL`+ofKind+ofTenant+` ORDER BY kind, tenant, instant`)
		add(waiting, `state = 'blocked' AND after_batch <> '' AND ended_at IS NULL`+ofKind+ofTenant)
		add(running, `state = 'running'`+ofKind)
		add(ended, `ended_at IS NOT NULL`+ofKind+and(s.State, `state = @state::text`))
	}
	return `SELECT id FROM (` + strings.Join(ranges, ` UNION ALL `) + `) ranges`
}
