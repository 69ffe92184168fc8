package durable

import (
	"context"
	"errors"

	"github.com/tocklib/tock/durable/internal/store"
)

// watch passes on the store's wake-ups until ctx ends. It calls quit if the store
// is closed.
func (w *worker) watch(ctx context.Context, quit context.CancelCauseFunc) {
	for failures := 0; ctx.Err() == nil; {
		err := w.db.Watch(ctx, func(kind string) {
			failures = 0
			w.Wake(kind)
		})
		if errors.Is(err, store.ErrClosed) {
			quit(err)
			return
		}
		failures++
		w.backOff(ctx, "watch for jobs", failures, err)
	}
}

// Wake tells the worker that a job of some kind may be able to start sooner than
// it thought. The empty kind means that anything may have changed.
func (w *worker) Wake(kind string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if kind == "" {
		w.wakeAll()
	} else if p := w.poolOf(kind); p != nil {
		p.jobsChanged.send()
	}
}

// JobEnded wakes the kind's pool if that is held back by a limit.
func (w *worker) JobEnded(kind string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if p := w.poolOf(kind); p != nil {
		p.jobsEnded++
		if p.atLimit {
			p.jobsChanged.send()
		}
	}
}

// wakeAll has every loop look at the store again. The caller holds mu.
func (w *worker) wakeAll() {
	w.wakePools()
	w.abortWakeups++
	w.abortsChanged.send()
	w.repeatsChanged.send()
	w.recheckRepeats.send()
}

// wakePools has every pool claim again. The caller holds mu.
func (w *worker) wakePools() {
	for _, p := range w.pools {
		p.jobsChanged.send()
	}
}
