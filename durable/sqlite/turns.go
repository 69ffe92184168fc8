package sqlite

import (
	"context"
	"slices"
	"sync"
)

// A priority decides which of the waiting transactions goes next.
type priority int

const (
	heartbeat priority = iota // renews leases; always first
	worker                    // claims jobs, stores results or fires repeats
	caller                    // everything else
	priorities
)

// workerStreak is how many workers' transactions may overtake a caller's. With
// no bound, a worker that drains a backlog could shut out Enqueue.
const workerStreak = 3

// turns is a lock that serves waiters by priority, and in order within one. So
// however many callers wait, a worker waits for at most one of them.
type turns struct {
	mu        sync.Mutex
	held      bool
	waiting   [priorities][]chan struct{}
	overtaken int // workers that have gone ahead of the first caller
}

// acquire waits for a turn, which the caller must release unless there is an error.
func (t *turns) acquire(ctx context.Context, p priority) error {
	t.mu.Lock()
	if !t.held {
		t.held = true
		t.mu.Unlock()
		return nil
	}
	granted := make(chan struct{})
	t.waiting[p] = append(t.waiting[p], granted)
	t.mu.Unlock()

	select {
	case <-granted:
		return nil
	case <-ctx.Done():
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.Index(t.waiting[p], granted); i >= 0 {
		t.waiting[p] = slices.Delete(t.waiting[p], i, i+1)
	} else {
		t.passOn() // the turn came at the same moment
	}
	return ctx.Err()
}

func (t *turns) release() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.passOn()
}

// passOn gives the turn to the next waiter, if any. The caller holds mu.
func (t *turns) passOn() {
	var next priority
	switch workers, callers := len(t.waiting[worker]) > 0, len(t.waiting[caller]) > 0; {
	case len(t.waiting[heartbeat]) > 0:
		next = heartbeat
	case workers && !callers:
		next = worker
	case workers && t.overtaken < workerStreak:
		next = worker
		t.overtaken++
	case callers:
		next, t.overtaken = caller, 0
	default:
		t.held = false
		return
	}
	close(t.waiting[next][0])
	t.waiting[next] = t.waiting[next][1:]
}
