package sqlite

import (
	"cmp"
	"math"
	"strings"

	"github.com/tocklib/tock/durable/internal/store"
)

// searchWindow is how many IDs a search looks through before it turns to an index.
const searchWindow = 10_000

// A search builds the queries for a filter. They are the only ones that are put together
// at run time, as each combination of a filter's fields needs its own index.
type search struct {
	store.Filter
	where     string // the filter's terms for a job j, but for its state
	order     string // of IDs
	windowEnd string // the term that ends nextRows
}

// newSearch returns a search for the jobs j that a filter selects, and that meet those of
// the conditions that are not empty.
func newSearch(filter store.Filter, conditions ...string) search {
	q := search{Filter: filter, order: `ASC`, windowEnd: `j.id < (SELECT min(id) FROM tock_jobs WHERE id > :after) + :window`}
	beyond := `j.id > :after`
	if filter.Descending {
		q.order, q.windowEnd = `DESC`, `j.id > (SELECT max(id) FROM tock_jobs WHERE id < :after) - :window`
		q.After, beyond = cmp.Or(q.After, math.MaxInt64), `j.id < :after`
	}
	var terms []string
	add := func(given bool, term string) {
		if given {
			terms = append(terms, term)
		}
	}
	add(filter.Kind != "", `j.kind = :kind`)
	add(filter.Key != "", `j.key = :key AND j.key <> ''`)
	add(filter.Tenant != "", `j.tenant = :tenant AND j.tenant <> ''`)
	add(filter.Batch != "", `j.batch = :batch AND j.batch <> ''`)
	add(filter.Retrying, `j.attempts > 0`)
	terms = append(terms, beyond) // after those, which are cheaper to test in an index
	for _, condition := range conditions {
		add(condition != "", condition)
	}
	q.where = strings.Join(terms, ` AND `)
	return q
}

func (q search) args() args {
	return args{
		"kind": q.Kind, "key": q.Key, "tenant": q.Tenant, "batch": q.Batch, "after": q.After, "limit": q.Limit, "window": searchWindow,
	}
}

// page returns the IDs of the first matches.
//
// An index in the order of IDs for every filter would slow down every job. Where
// there is none, the matches are either common, and a page of them is among the
// next rows of the table, or they are not, and it is cheaper to sort them.
func (q search) page(s *session) ([]int64, error) {
	if _, direct := q.index(); !direct {
		ids, err := collect(s, q.limited(q.nextRows()), q.args(), column[int64])
		if err != nil || len(ids) == q.Limit {
			return ids, err
		}
	}
	return collect(s, q.limited(q.matches()), q.args(), column[int64])
}

// limited orders and limits a query for IDs.
func (q search) limited(query string) string {
	return query + ` ORDER BY 1 ` + q.order + ` LIMIT :limit+0`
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
func (q search) index() (clause string, direct bool) {
	failed := q.State == store.Dead || q.State == store.Canceled
	switch {
	case q.State == store.Running:
		return `INDEXED BY tock_jobs_running WHERE`, true
	case q.Key != "" && q.Kind != "" && q.State == store.Waiting:
		return `INDEXED BY tock_jobs_current WHERE j.ended_at IS NULL AND`, true
	case q.Key != "":
		return `INDEXED BY tock_jobs_by_key WHERE`, true
	case failed:
		return `INDEXED BY tock_jobs_failed WHERE`, true
	case q.Batch != "" && q.State != store.Waiting:
		return `INDEXED BY tock_jobs_by_batch WHERE`, true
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

// A part selects some of the matches, through an index with those columns if it matters.
type part struct {
	query   string
	columns []string
	most    string // how many it can select at most, or -1
}

// parts returns queries that together select each match once.
func (q search) parts() (parts []part) {
	add := func(index, state string, columns ...string) {
		parts = append(parts, part{q.selectIDs(index, state), columns, `-1`})
	}
	if index, direct := q.index(); direct {
		add(index, q.State)
		return parts
	}
	switch {
	case q.Batch != "":
		// The index has no state, and running members are few.
		add(`INDEXED BY tock_jobs_members WHERE j.ended_at IS NULL AND
			+j.id NOT IN (SELECT id FROM tock_jobs INDEXED BY tock_jobs_running WHERE state = 'running') AND`, "")
	case q.Retrying:
		add(`INDEXED BY tock_jobs_retrying WHERE`, store.Waiting, `j.kind`, `j.tenant`, `j.id`)
	case q.Tenant != "" && q.Kind == "":
		add(`INDEXED BY tock_jobs_queued WHERE j.kind IN (SELECT kind FROM tock_kinds) AND `+anyBlock, store.Waiting)
	case q.Tenant != "":
		add(`INDEXED BY tock_jobs_queued WHERE `+anyBlock, store.Waiting)
	case q.State != store.Done:
		add(`INDEXED BY tock_jobs_queued WHERE`, store.Waiting, `j.kind`, `j.blocked`, `j.tenant`, `j.due_at`)
	}
	if q.State != store.Waiting {
		add(`INDEXED BY tock_jobs_ended WHERE j.ended_at IS NOT NULL AND j.spared = 0 AND`, q.State, `j.state`, `j.ended_at`)
		if q.Kind != "" { // that index has all kinds together, so stop at the kind's last job
			parts[len(parts)-1].most = `(SELECT coalesce(sum(jobs), 0) FROM tock_counts WHERE kind = :kind AND ` +
				strings.TrimPrefix(cmp.Or(inState[q.State], `FALSE`), `j.`) + `)`
		}
		add(`INDEXED BY tock_jobs_spared WHERE j.spared AND`, q.State, `j.kind`, `j.state`, `j.spared`, `j.ended_at`)
	}
	if q.State == "" {
		add(`INDEXED BY tock_jobs_running WHERE`, store.Running)
	}
	return parts
}

// anyBlock lets a search by tenant use the index of waiting jobs.
const anyBlock = `j.blocked IN (0, 1, 2, 3, 4, 5, 6, 7) AND`

// matches selects all of the matches, in any order.
func (q search) matches() string {
	if index, direct := q.index(); direct {
		return q.selectIDs(index, q.State)
	}
	var queries []string
	for _, p := range q.parts() {
		// IDs mostly rise with the columns of an index, and a sort for the first few is
		// cheapest when they come first. The LIMIT keeps SQLite from dropping the order.
		if p.columns != nil {
			p.query = `SELECT id FROM (` + p.query + ` ORDER BY ` + strings.Join(p.columns, ` `+q.order+`, `) + ` ` + q.order + ` LIMIT ` + p.most + `)`
		}
		queries = append(queries, p.query)
	}
	return `SELECT id FROM (` + strings.Join(queries, ` UNION ALL `) + ` LIMIT -1)`
}

// count returns the number of matches.
func (q search) count(s *session) (total int, err error) {
	for _, p := range q.parts() {
		var n int
		if err := s.get(`SELECT count(*) FROM (`+p.query+`)`, q.args(), &n); err != nil {
			return 0, err
		}
		total += n
	}
	return total, nil
}
