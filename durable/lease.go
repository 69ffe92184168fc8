package durable

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"
)

// A lease is a worker's hold on the jobs of one claim.
//
// The store counts a lease from when it handles a request. The worker counts it
// from before it sent that request, and gives up a tenth early. So it has
// canceled its handlers before anyone else can be given their jobs, whatever
// the two clocks read.
type lease struct {
	id     int64
	ctx    context.Context // of its handlers
	cancel context.CancelCauseFunc
	isLost func() bool // lost, for callers that do not hold Queue.mu

	// Guarded by Queue.mu.
	jobs     int         // whose outcomes the store has not answered for
	deadline time.Time   // once passed, never moved
	expiry   *time.Timer // cancels ctx at the deadline
}

// lost reports whether the lease has run out. It checks the clock too, because the timer
// fires late after the process was stalled.
func (l *lease) lost() bool {
	return time.Until(l.deadline) <= 0 || errors.Is(context.Cause(l.ctx), ErrLeaseLost)
}

func (l *lease) setDeadline(t time.Time) {
	l.deadline = t
	l.expiry.Reset(time.Until(t))
}

func (w *worker) heartbeat() time.Duration { return w.lease / 4 }

func (w *worker) deadline(asked time.Time) time.Time { return asked.Add(w.lease - w.lease/10) }

// addLease takes on a lease that the store was asked for at the given time. The
// caller holds mu.
func (w *worker) addLease(id int64, jobs int, asked time.Time) *lease {
	l := &lease{id: id, jobs: jobs, deadline: w.deadline(asked)}
	l.ctx, l.cancel = context.WithCancelCause(w.jobsCtx)
	l.expiry = time.AfterFunc(time.Until(l.deadline), func() { l.cancel(ErrLeaseLost) })
	l.isLost = func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return l.lost()
	}
	w.leases[id] = l
	if time.Since(asked) > w.heartbeat() {
		w.renewNow.send()
	}
	return l
}

// removeLease forgets a lease, which the store will let run out. The caller holds mu.
func (w *worker) removeLease(l *lease) {
	delete(w.leases, l.id)
	l.expiry.Stop()
	l.cancel(nil)
}

// renew is the heartbeat. It includes the leases that were given up for lost:
// if the store still has one, it keeps others off a job whose handler is slow
// to stop.
func (w *worker) renew(ctx context.Context) (_ time.Duration, err error) {
	defer w.calling(&w.heartbeats)(&err)
	w.mu.Lock()
	ids := slices.Collect(maps.Keys(w.leases))
	w.mu.Unlock()
	if len(ids) == 0 {
		return w.heartbeat(), nil
	}

	// Leave time to try once more, on another connection.
	ctx, cancel := context.WithTimeout(ctx, 2*w.heartbeat())
	defer cancel()
	asked := time.Now()
	renewed, err := w.db.Renew(ctx, ids, w.lease)
	if err != nil {
		return 0, err
	}
	slices.Sort(renewed)

	w.mu.Lock()
	defer w.mu.Unlock()
	for _, id := range ids {
		l := w.leases[id]
		if l == nil || l.lost() {
			continue
		}
		if _, ok := slices.BinarySearch(renewed, id); ok {
			l.setDeadline(w.deadline(asked))
		} else {
			l.setDeadline(asked)
		}
	}
	return w.heartbeat(), nil
}
