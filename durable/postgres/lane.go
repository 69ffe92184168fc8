package postgres

import (
	"cmp"
	"container/heap"
	"math"
	"time"
)

// A position is a (due, id) cursor in the order of claiming. The zero position
// is before all jobs.
type position struct {
	due time.Time
	id  int64
}

// endOf returns the position after all jobs that are due at t.
func endOf(t time.Time) position { return position{t, math.MaxInt64} }

func (p position) next() position { return position{p.due, p.id + 1} }

func (p position) compare(q position) int {
	return cmp.Or(p.due.Compare(q.due), cmp.Compare(p.id, q.id))
}

func (p position) dueBy(now time.Time) bool { return !p.due.After(now) }

func earlier(p, q position) position {
	if q.compare(p) < 0 {
		return q
	}
	return p
}

// A candidate is a waiting job that a claimer has seen but not locked.
type candidate struct {
	position
	tenant string
}

// A lane is what a claimer knows of one range of an index: a kind's waiting jobs
// that have tenants, or those that have none.
type lane struct {
	kind     *kindState
	tenanted bool

	cursor    position    // where reading goes on; only a rewind looks before it
	ahead     []candidate // the first jobs from the cursor on, due or not
	truncated bool        // more may follow those
	lastShare int         // its jobs in the last claim that had any
}

// at returns the position of the lane's ith job, and whether that is due. Beyond
// the known jobs of a truncated lane it returns the earliest that the next can be.
func (l *lane) at(i int, now time.Time) (p position, due bool) {
	switch {
	case i < len(l.ahead):
		p = l.ahead[i].position
	case !l.truncated:
		return p, false
	case len(l.ahead) > 0:
		p = l.ahead[len(l.ahead)-1].next()
	default:
		p = l.cursor
	}
	return p, p.dueBy(now)
}

// hasDue reports whether the lane has, or may have, a due job.
func (l *lane) hasDue(now time.Time) bool {
	_, due := l.at(0, now)
	return due
}

// mayHideDue reports whether due jobs may follow the known ones.
func (l *lane) mayHideDue(now time.Time) bool {
	_, due := l.at(len(l.ahead), now)
	return due
}

// dueAhead returns the known jobs that are due.
func (l *lane) dueAhead(now time.Time) []candidate {
	n := 0
	for n < len(l.ahead) && l.ahead[n].dueBy(now) {
		n++
	}
	return l.ahead[:n]
}

// set replaces the known jobs with those of a read, and moves the cursor to them.
func (l *lane) set(found []candidate, truncated bool, now time.Time) {
	l.ahead, l.truncated, l.cursor = found, truncated, position{due: now}
	if len(found) > 0 {
		l.cursor = earlier(l.cursor, found[0].position)
	}
}

// advance moves the cursor on to p, and returns how many known jobs it passed.
func (l *lane) advance(p position) (passed int) {
	for passed < len(l.ahead) && l.ahead[passed].compare(p) < 0 {
		passed++
	}
	l.ahead, l.cursor = l.ahead[passed:], p
	return passed
}

// merge returns the lane of each of the earliest due jobs, up to limit and within
// the allowance of each kind. It stops short at a lane whose next job is not
// known, and returns that lane too.
//
// If that lane alone has due jobs, and they have no tenants, it gets the rest.
func merge(kinds []*kindState, limit int, now time.Time) (order []*lane, unknown *lane) {
	var heads laneHeap
	for _, k := range kinds {
		k.share = 0
		for _, l := range k.lanes() {
			if p, due := l.at(0, now); due && k.allowance > 0 {
				heads = append(heads, laneHead{l, 0, p})
			}
		}
	}
	heap.Init(&heads)
	for len(heads) > 0 && len(order) < limit {
		h := &heads[0]
		k, due := h.lane.kind, false
		if k.share < k.allowance {
			if h.index >= len(h.lane.ahead) && (len(heads) > 1 || h.lane.tenanted) {
				return order, h.lane
			}
			order = append(order, h.lane)
			k.share++
			h.index++
			h.position, due = h.lane.at(h.index, now)
		}
		if due {
			heap.Fix(&heads, 0)
		} else {
			heap.Pop(&heads)
		}
	}
	return order, nil
}

// A laneHead is the next job of a lane during a merge.
type laneHead struct {
	lane  *lane
	index int
	position
}

type laneHeap []laneHead

func (h laneHeap) Len() int           { return len(h) }
func (h laneHeap) Less(i, j int) bool { return h[i].compare(h[j].position) < 0 }
func (h laneHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *laneHeap) Push(head any)     { *h = append(*h, head.(laneHead)) }

// Pop returns nil, as merge has no use for the head that it removes.
func (h *laneHeap) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}
