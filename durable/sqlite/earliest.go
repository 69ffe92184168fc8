package sqlite

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// A position is a job's place in the order of claiming.
type position struct{ due, id int64 }

func (p position) compare(q position) int {
	return cmp.Or(cmp.Compare(p.due, q.due), cmp.Compare(p.id, q.id))
}

// A candidate is a due job that a claim could take.
type candidate struct {
	position
	kind          *dueKind
	tenant        string
	crashes, size int
}

// A dueKind is a wanted kind that may have due jobs.
type dueKind struct {
	name     string
	head     position
	tenanted bool // some of its waiting jobs have tenants
	limit    store.Limit
	full     time.Time // see [store.Limit]
	running  int       // counted only under a Limit.Running

	started int      // by this claim
	idle    []string // tenants whose turn it was, but that had no job to take
}

// fewKinds is how many kinds are looked up by name. For more it is cheaper to go
// through the heads of all kinds in order, and stop early.
const fewKinds = 16

const (
	headColumns = `SELECT k.kind, head_due_at, head_id, EXISTS (SELECT 1 ` + tenantedOfKind + `), max_running, every, burst, full_at,
		iif(max_running > 0, (SELECT count(*) ` + runningOfKind + `), 0)`
	hasHead      = ` head_due_at IS NOT NULL AND NOT paused`
	allHeads     = headColumns + ` FROM tock_kinds k INDEXED BY tock_kinds_head WHERE` + hasHead + ` ORDER BY head_due_at, head_id`
	headsOfKinds = headColumns + ` FROM json_each(?) CROSS JOIN tock_kinds k ON k.kind = value WHERE` + hasHead + ` ORDER BY +head_due_at, head_id`
)

// eachDueKind visits the wanted kinds that may start a job now, in the order of
// their heads, until visit returns false. For those that may not, it notes when
// that will change.
func (c *claim) eachDueKind(visit func(*dueKind) (bool, error)) error {
	query, args := allHeads, []any(nil)
	if len(c.want.Kinds) <= fewKinds {
		query, args = headsOfKinds, []any{list(c.want.Kinds)}
	}
	var (
		k        dueKind
		visitErr error
	)
	fields := []any{
		&k.name, &k.head.due, &k.head.id, &k.tenanted,
		&k.limit.Running, (*microseconds)(&k.limit.Every), &k.limit.Burst, instant(&k.full), &k.running,
	}
	err := c.each(query, args, fields, func() (more bool) {
		due := time.UnixMicro(k.head.due).UTC()
		if next := c.result.Next; k.head.due > c.now && !next.IsZero() && !due.Before(next) {
			return false // no later head can bring Next forward
		}
		if _, wanted := slices.BinarySearch(c.want.Kinds, k.name); !wanted {
			return true
		}
		if k.head.due > c.now || c.allowance(&k) == 0 {
			c.expect(&k, due)
			return true
		}
		visited := k
		more, visitErr = visit(&visited)
		return more && visitErr == nil
	})
	return cmp.Or(visitErr, err)
}

// allowance returns how many jobs of a kind the claim may take.
func (c *claim) allowance(k *dueKind) int {
	return min(k.limit.Allow(k.running, k.full, c.result.Now), c.want.Limit)
}

// findEarliest picks the earliest due jobs. The first n of them are in the kinds
// with the first n heads, unless some of those heads are too early or their jobs
// are barred. Then it goes on to the next n kinds.
func (c *claim) findEarliest() error {
	var group []*dueKind
	err := c.eachDueKind(func(k *dueKind) (bool, error) {
		if len(group) == c.want.Limit {
			if err := c.searchFullGroup(group); err != nil {
				return false, err
			}
			group = nil
		}
		if k.head.compare(c.cutoff()) > 0 {
			return false, nil
		}
		group, c.kinds = append(group, k), append(c.kinds, k)
		return true, nil
	})
	if err != nil {
		return err
	}
	found, err := c.search(group, c.cutoff().due)
	c.picks = first(c.want.Limit, c.picks, found)
	return err
}

// searchFullGroup adds to the picks from as many kinds as the claim wants jobs.
// Their heads alone should be enough jobs, so at first it looks no further than
// the last of those.
func (c *claim) searchFullGroup(kinds []*dueKind) error {
	found, err := c.search(kinds, kinds[len(kinds)-1].head.due)
	if err == nil && len(found) < c.want.Limit {
		found, err = c.search(kinds, c.cutoff().due)
	}
	c.picks = first(c.want.Limit, c.picks, found)
	return err
}

// cutoff returns the position after which jobs are of no use to the claim.
func (c *claim) cutoff() position {
	if len(c.picks) < c.want.Limit {
		return position{c.now, math.MaxInt64}
	}
	return c.picks[len(c.picks)-1].position
}

// search returns the earliest jobs of some kinds that are due by a time, within
// each kind's allowance. It may return more than the claim wants.
func (c *claim) search(kinds []*dueKind, by int64) (found []candidate, err error) {
	var unlimited []*dueKind
	for _, k := range kinds {
		n := c.allowance(k)
		if n == c.want.Limit {
			unlimited = append(unlimited, k)
			continue
		}
		some, err := c.earliest([]*dueKind{k}, by, n)
		if err != nil {
			return nil, err
		}
		found = append(found, some...)
	}
	some, err := c.earliest(unlimited, by, c.want.Limit)
	return append(found, some...), err
}

// candidateColumns are those that [candidate.fields] scans.
const candidateColumns = `j.due_at, j.id, j.tenant, j.crashes, ` + sizeOf

func (j *candidate) fields() []any { return []any{&j.due, &j.id, &j.tenant, &j.crashes, &j.size} }

// These find the first ?4 jobs that are due by ?2 and have under ?3 crashes,
// among the kinds in the list ?1. SQLite leaves a kind at its first job that is
// too late to be among them.
const (
	earliestFrom     = `SELECT ` + candidateColumns + `, k.key FROM json_each(?1) k CROSS JOIN tock_jobs j`
	earliestWhere    = ` AND j.kind = k.value AND j.state = 'waiting' AND j.due_at <= +?2 AND j.crashes < ?3 AND ` + keyIsFree
	earliestOrder    = ` ORDER BY j.due_at, j.id LIMIT ?4+0`
	earliestPlain    = earliestFrom + ` INDEXED BY tock_jobs_plain WHERE j.tenant = ''` + earliestWhere + earliestOrder
	earliestTenanted = earliestFrom + ` INDEXED BY tock_jobs_tenanted WHERE j.tenant <> ''` + earliestWhere + earliestOrder
)

// earliest returns the first n jobs of some kinds that are due by a time.
func (c *claim) earliest(kinds []*dueKind, by int64, n int) ([]candidate, error) {
	plain, err := c.candidates(earliestPlain, kinds, by, n)
	if err != nil {
		return nil, err
	}
	kinds = slices.DeleteFunc(slices.Clone(kinds), func(k *dueKind) bool { return !k.tenanted })
	tenanted, err := c.candidates(earliestTenanted, kinds, by, n)
	return first(n, plain, tenanted), err
}

func (c *claim) candidates(query string, kinds []*dueKind, by int64, n int) (found []candidate, err error) {
	if len(kinds) == 0 {
		return nil, nil
	}
	var (
		job   candidate
		index int
	)
	err = c.each(query, []any{namesOf(kinds), by, c.want.BarredAt, n}, append(job.fields(), &index), func() bool {
		job.kind = kinds[index]
		found = append(found, job)
		return true
	})
	return found, err
}

// first returns the first n candidates of two lists.
func first(n int, a, b []candidate) []candidate {
	all := slices.Concat(a, b)
	slices.SortFunc(all, func(a, b candidate) int { return a.compare(b.position) })
	return all[:min(n, len(all))]
}

// namesOf returns the names of kinds as a [list].
func namesOf(kinds []*dueKind) string {
	names := make([]string, len(kinds))
	for i, k := range kinds {
		names[i] = k.name
	}
	return list(names)
}
