package tasks

import (
	"container/heap"
	"time"

	"github.com/tocklib/tock/bench/internal/load"
)

// never is the wait of an empty queue.
const never = 24 * time.Hour

// A queue orders tasks by deadline. It has no lock.
type queue interface {
	// add reports whether t is now the first.
	add(d time.Duration, t func()) (first bool)
	// takeDue appends the tasks that are due to due, and returns the time until the next.
	takeDue(due []func()) ([]func(), time.Duration)
}

// plainQueue uses container/heap the way its documentation shows.
type plainQueue []plainEntry

type plainEntry struct {
	at   time.Time
	task func()
}

func (q plainQueue) Len() int           { return len(q) }
func (q plainQueue) Less(i, j int) bool { return q[i].at.Before(q[j].at) }
func (q plainQueue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *plainQueue) Push(e any)        { *q = append(*q, e.(plainEntry)) }

func (q *plainQueue) Pop() any {
	last := len(*q) - 1
	e := (*q)[last]
	(*q)[last], *q = plainEntry{}, (*q)[:last]
	return e
}

func (q *plainQueue) add(d time.Duration, t func()) bool {
	at := time.Now().Add(d)
	heap.Push(q, plainEntry{at, t})
	return (*q)[0].at.Equal(at)
}

func (q *plainQueue) takeDue(due []func()) ([]func(), time.Duration) {
	for now := time.Now(); len(*q) > 0; {
		if next := (*q)[0].at; next.After(now) {
			return due, time.Until(next)
		}
		due = append(due, heap.Pop(q).(plainEntry).task)
	}
	return due, never
}

// leanQueue is the same heap tuned by someone with a profiler: a deadline takes
// 8 bytes and one clock read, and no entry is boxed.
type leanQueue []leanEntry

type leanEntry struct {
	at   time.Duration
	task func()
}

func (q leanQueue) Len() int           { return len(q) }
func (q leanQueue) Less(i, j int) bool { return q[i].at < q[j].at }
func (q leanQueue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }

// Push leaves it to add to append the entry.
func (q *leanQueue) Push(any) {}

// Pop leaves it to takeDue to read the entry first.
func (q *leanQueue) Pop() any {
	last := len(*q) - 1
	(*q)[last], *q = leanEntry{}, (*q)[:last]
	return nil
}

func (q *leanQueue) add(d time.Duration, t func()) bool {
	at := load.Now() + d
	*q = append(*q, leanEntry{at, t})
	heap.Push(q, nil)
	return (*q)[0].at == at
}

func (q *leanQueue) takeDue(due []func()) ([]func(), time.Duration) {
	for now := load.Now(); len(*q) > 0; heap.Pop(q) {
		first := (*q)[0]
		if first.at > now {
			return due, first.at - load.Now()
		}
		due = append(due, first.task)
	}
	return due, never
}
