package sched

import (
	"cmp"
	"fmt"
	"slices"
	"time"
	"weak"
)

// A HeldKey is a key whose limit or hold keeps tasks that are due from starting.
type HeldKey struct {
	Limiter string // from [Limiter.SetName], or else the type of its keys
	Key     string // as package fmt prints it
	Held    int    // tasks that wait for this key, and not for another of theirs
	Running int
	Wait    time.Duration // since the first of those that are held was due
	Limit   Limit
}

// MostHeld returns the n keys of the group's limiters that hold back the most tasks,
// worst first. It looks at every key, so it is for a screen or a scrape, not for a loop.
func (g *Group) MostHeld(n int) []HeldKey {
	top := topKeys[HeldKey]{most: n}
	g.lockToRead()
	now := g.now()
	for _, l := range g.limiters.live() {
		l.table.visit(g.queue.Yield, func(k *keyState) {
			held := HeldKey{Limiter: l.name, Running: int(k.running), Limit: *k.limit}
			for lane := range k.waitingLanes {
				held.Held += int(lane.held)
				held.Wait = max(held.Wait, time.Duration(now-lane.first.due))
			}
			if top.wants(held.Held) {
				top.add(held.Held, l.table.keyAt(k.slot), held)
			}
		})
	}
	g.queue.Unlock()
	return top.sorted(func(held *HeldKey, key string) { held.Key = key })
}

// waitingLanes yields the lanes whose blocker is k.
func (k *keyState) waitingLanes(yield func(*lane) bool) {
	if k.shared == nil {
		_ = k.lane.waitsFor(k) && yield(&k.lane)
		return
	}
	for _, e := range k.shared.line {
		if e.value.waitsFor(k) && !yield(e.value) {
			return
		}
	}
}

// WorkQueueStats describes a [WorkQueue].
type WorkQueueStats struct {
	Name        string // from the option [Name]
	Pending     int    // as from [WorkQueue.Len]
	Running     int
	Failing     int          // keys whose latest attempt failed, and that will have another
	MostFailing []FailingKey // the worst ten of those, worst first
	LastFailure Failure      // kept after a success
}

// A FailingKey is a key of a [WorkQueue] whose latest attempt failed.
type FailingKey struct {
	Key      string    // as package fmt prints it
	Failures int       // in a row
	Err      error     // of the latest
	Next     time.Time // when its next attempt is due; zero while that runs
}

const mostFailing = 10

// WorkQueues describes the group's work queues, oldest first. It looks at every key, so
// it is for a screen or a scrape, not for a loop.
func (g *Group) WorkQueues() []WorkQueueStats {
	g.lockToRead()
	queues := g.workQueues.live()
	g.queue.Unlock()
	var all []WorkQueueStats
	for _, q := range queues {
		all = append(all, (*q).stats())
	}
	return all
}

// A workQueueReporter is a WorkQueue, as code that does not know its keys' type sees it.
type workQueueReporter interface{ stats() WorkQueueStats }

// stats takes the lock itself.
func (q *WorkQueue[K]) stats() WorkQueueStats {
	top := topKeys[FailingKey]{most: mostFailing}
	q.g.queue.Lock()
	stats := WorkQueueStats{Name: q.settings.name(), Pending: q.tasks - q.running, Running: q.running, LastFailure: q.health.lastFailure}
	q.keys.visit(q.g.queue.Yield, func(item *workItem[K]) {
		failing := FailingKey{Failures: int(item.failures), Err: item.lastErr}
		stats.Failing += min(failing.Failures, 1)
		if top.wants(failing.Failures) {
			if item.current.state.pending() {
				failing.Next = q.g.timeOf(item.current.due)
			}
			top.add(failing.Failures, item.key, failing)
		}
	})
	q.g.queue.Unlock()
	stats.MostFailing = top.sorted(func(failing *FailingKey, key string) { failing.Key = key })
	return stats
}

// topKeys keeps the descriptions of the keys with the highest positive scores.
type topKeys[T any] struct {
	most int
	kept heap[topKey[T]] // lowest score first
}

type topKey[T any] struct {
	score       int
	key         any // printed only once the lock is released, as its String is the user's
	description T
	place       heapPlace
}

func (top *topKeys[T]) wants(score int) bool {
	return score > 0 && top.most > 0 && (len(top.kept) < top.most || score > top.kept.first().score)
}

func (top *topKeys[T]) add(score int, key any, description T) {
	if len(top.kept) == top.most {
		top.kept.remove(&top.kept.first().place)
	}
	k := &topKey[T]{score: score, key: key, description: description}
	top.kept.push(rank{at: int64(score)}, k, &k.place)
}

// sorted returns the descriptions, highest score first, each with its key set.
func (top *topKeys[T]) sorted(setKey func(*T, string)) (descriptions []T) {
	text := map[*topKey[T]]string{}
	for _, e := range top.kept {
		text[e.value] = fmt.Sprint(e.value.key)
	}
	slices.SortFunc(top.kept, func(a, b heapEntry[topKey[T]]) int {
		return cmp.Or(cmp.Compare(b.at, a.at), cmp.Compare(text[a.value], text[b.value]))
	})
	for _, e := range top.kept {
		setKey(&e.value.description, text[e.value])
		descriptions = append(descriptions, e.value.description)
	}
	return descriptions
}

// A weakList lists values without keeping them from being collected.
type weakList[T any] []weak.Pointer[T]

func (l *weakList[T]) add(v *T) {
	if len(*l) == cap(*l) {
		*l = slices.DeleteFunc(*l, func(p weak.Pointer[T]) bool { return p.Value() == nil })
		*l = slices.Grow(*l, len(*l))
	}
	*l = append(*l, weak.Make(v))
}

func (l weakList[T]) live() (values []*T) {
	for _, p := range l {
		if v := p.Value(); v != nil {
			values = append(values, v)
		}
	}
	return values
}
