package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"strconv"
	"strings"

	"github.com/tocklib/tock/durable/internal/store"
)

// The queries for the jobs whose IDs are in a list, in its order.
var (
	wholeRecords = records(payloadOf, `j.error`, `j.meta`, `j.failures`)
	briefRecords = records(`NULL`, `substr(j.error, 1, `+strconv.Itoa(store.BriefError)+`)`, `NULL`, `NULL`)
)

func records(payload, err, meta, failures string) string {
	return `SELECT j.kind, j.key, ` + payload + `, j.due_at, j.max_attempts, j.id, j.state, j.attempts, j.crashes, ` + err + `,
		j.created_at, j.started_at, j.finished_at, j.tenant, ` + meta + `, ` + payloadSizeOf + `, j.worker, ` + failures + `, j.repeat
		FROM json_each(?) ids CROSS JOIN tock_jobs j NOT INDEXED ON j.id = ids.value`
}

func recordFields(r *store.Record) []any { return r.Fields(instant) }

func (b *backend) List(ctx context.Context, filter store.Filter) (jobs []store.Record, err error) {
	readers, query := b.scans, wholeRecords
	if filter.Key != "" || filter.Limit == 1 && filter.Kind+filter.Tenant+filter.State == "" {
		readers = b.lookups
	}
	if filter.Brief {
		query = briefRecords
	}
	err = readers.snapshot(ctx, func(s *session) error {
		ids, err := s.search(filter, "")
		if err == nil {
			jobs, err = collect(s, recordFields, query, list(ids))
		}
		return err
	})
	return jobs, err
}

// search returns the IDs of the jobs j that a filter selects and that meet a
// condition, if there is one.
//
// An index in the order of IDs for every filter would slow down every job. Where
// there is none, the matches are either common, and a page of them is among the
// next rows of the table, or they are not, and it is cheaper to sort them.
func (s *session) search(filter store.Filter, condition string) ([]int64, error) {
	q := newSearch(filter, condition)
	if _, ok := q.index(); !ok {
		ids, err := collect(s, idField, q.page(q.nextRows()), q.args()...)
		if err != nil || len(ids) == filter.Limit {
			return ids, err
		}
	}
	return collect(s, idField, q.page(q.matches()), q.args()...)
}

// searchWindow is how many IDs a search looks through before it turns to an index.
const searchWindow = 10_000

// A search builds the queries for a filter.
type search struct {
	store.Filter
	where         string // the filter's terms for a job j, but for its state
	beyond, order string // how IDs compare and sort
	windowEnd     string // the term that ends nextRows
}

func newSearch(filter store.Filter, condition string) search {
	q := search{Filter: filter, beyond: `>`, order: `ASC`, windowEnd: `j.id < (SELECT min(id) FROM tock_jobs WHERE id > :after) + :window`}
	if filter.Descending {
		q.beyond, q.order, q.windowEnd = `<`, `DESC`, `j.id > (SELECT max(id) FROM tock_jobs WHERE id < :after) - :window`
		if q.After == 0 {
			q.After = math.MaxInt64
		}
	}
	terms := []string{`j.id ` + q.beyond + ` :after`}
	if filter.Kind != "" {
		terms = append(terms, `j.kind = :kind`)
	}
	if filter.Key != "" {
		terms = append(terms, `j.key = :key AND j.key <> ''`)
	}
	if filter.Tenant != "" {
		terms = append(terms, `j.tenant = :tenant AND j.tenant <> ''`)
	}
	if condition != "" {
		terms = append(terms, condition)
	}
	q.where = strings.Join(terms, ` AND `)
	return q
}

func (q search) args() []any {
	return []any{
		sql.Named("kind", q.Kind), sql.Named("key", q.Key), sql.Named("tenant", q.Tenant), sql.Named("state", q.State),
		sql.Named("after", q.After), sql.Named("limit", q.Limit), sql.Named("window", searchWindow),
	}
}

// inState has each state in the terms of the indexes that hold its jobs.
var inState = map[string]string{
	"":             `TRUE`,
	store.Waiting:  `j.state = 'waiting'`,
	store.Running:  `j.state = 'running'`,
	store.Done:     `j.state = 'done'`,
	store.Dead:     `j.state = 'dead'`,
	store.Canceled: `j.state = 'canceled'`,
}

// index returns the clause for the one index that serves the filter, and whether
// there is one that costs about as much as the page that it finds.
func (q search) index() (clause string, ok bool) {
	switch {
	case q.State == store.Running:
		return `INDEXED BY tock_jobs_running WHERE`, true
	case q.Key != "" && q.Kind != "" && q.State == store.Waiting:
		return `INDEXED BY tock_jobs_key WHERE j.finished_at IS NULL AND`, true
	case q.Key != "":
		return `INDEXED BY tock_jobs_by_key WHERE`, true
	case q.State == store.Dead || q.State == store.Canceled:
		return `INDEXED BY tock_jobs_failed WHERE`, true
	case q.Tenant != "" && q.State != store.Waiting:
		return `INDEXED BY tock_jobs_by_tenant WHERE`, true
	}
	return `NOT INDEXED WHERE`, q.Kind == "" && q.State == ""
}

// selectIDs selects the matches in a state, through an index.
func (q search) selectIDs(index, state string) string {
	return `SELECT j.id FROM tock_jobs j ` + index + ` ` + cmp.Or(inState[state], `FALSE`) + ` AND ` + q.where
}

// nextRows selects the matches among the next rows of the table.
func (q search) nextRows() string {
	return q.selectIDs(`NOT INDEXED WHERE`, q.State) + ` AND ` + q.windowEnd
}

// matches selects all of the matches, in any order.
func (q search) matches() string {
	if index, ok := q.index(); ok {
		return q.selectIDs(index, q.State)
	}
	var parts []string
	// IDs mostly rise with these columns, and a sort for the first few is cheapest
	// when they come first. The LIMIT keeps SQLite from dropping the order.
	add := func(index, state string, columns ...string) {
		order := strings.Join(columns, ` `+q.order+`, `) + ` ` + q.order
		parts = append(parts, `SELECT id FROM (`+q.selectIDs(index, state)+` ORDER BY `+order+` LIMIT -1)`)
	}
	switch {
	case q.Tenant != "":
		add(`INDEXED BY tock_jobs_turn WHERE`, store.Waiting, `j.kind`, `j.tenant`, `j.due_at`)
	case q.State != store.Done:
		add(`INDEXED BY tock_jobs_plain WHERE j.tenant = '' AND`, store.Waiting, `j.kind`, `j.due_at`)
		add(`INDEXED BY tock_jobs_tenanted WHERE j.tenant <> '' AND`, store.Waiting, `j.kind`, `j.due_at`)
	}
	if q.State != store.Waiting {
		add(`INDEXED BY tock_jobs_finished WHERE j.finished_at IS NOT NULL AND`, q.State, `j.state`, `j.finished_at`)
	}
	if q.State == "" {
		parts = append(parts, q.selectIDs(`INDEXED BY tock_jobs_running WHERE`, store.Running))
	}
	return `SELECT id FROM (` + strings.Join(parts, ` UNION ALL `) + ` LIMIT -1)`
}

// page orders and limits a query for IDs.
func (q search) page(query string) string {
	return query + ` ORDER BY 1 ` + q.order + ` LIMIT :limit+0`
}
