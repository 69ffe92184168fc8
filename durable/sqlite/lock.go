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
	claiming                  // starts jobs
	worker                    // stores results, fires repeats, rescues or prunes
	caller                    // everything else
	priorities
)

// claimStreak is how many claims may go ahead of the others that wait. With no
// bound, pools that claim without pause could shut out Enqueue.
const claimStreak = 4

// priorityLock is a lock that serves heartbeats, then claims, and then workers and
// callers alternately, each class in order. So however many callers wait, a claim
// waits for one of them, and a worker's other duties for one each.
type priorityLock struct {
	mu      sync.Mutex
	held    bool
	waiting [priorities][]chan struct{}
	streak  int      // claims that have gone ahead of the others
	last    priority // of workers and callers, who had the latest turn
}

// acquire waits for a turn, which the caller must release unless there is an error.
func (t *priorityLock) acquire(ctx context.Context, p priority) error {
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
		t.grantNext() // the turn came at the same moment
	}
	return ctx.Err()
}

func (t *priorityLock) release() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.grantNext()
}

// grantNext gives the turn to the next waiter, if any. The caller holds mu.
func (t *priorityLock) grantNext() {
	waits := func(p priority) bool { return len(t.waiting[p]) > 0 }
	var next priority
	switch others := waits(worker) || waits(caller); {
	case waits(heartbeat):
		next = heartbeat
	case waits(claiming) && !others:
		next = claiming
	case waits(claiming) && t.streak < claimStreak:
		next = claiming
		t.streak++
	case waits(worker) && (!waits(caller) || t.last != worker):
		next, t.last, t.streak = worker, worker, 0
	case waits(caller):
		next, t.last, t.streak = caller, caller, 0
	default:
		t.held = false
		return
	}
	close(t.waiting[next][0])
	t.waiting[next] = t.waiting[next][1:]
}
