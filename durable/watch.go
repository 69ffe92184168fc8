package durable

import (
	"context"
	"errors"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// unannouncedPoll is the longest poll once the store has found that it can announce nothing.
const unannouncedPoll = 250 * time.Millisecond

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
		if errors.Is(err, store.ErrCannotWatch) && !w.listeners.CannotWatch.Swap(true) {
			w.logger.WarnContext(ctx, "durable: polling for other processes' jobs", "every", w.pollInterval(), "reason", err)
			w.listeners.Wake("")
			continue
		}
		failures++
		w.backOff(ctx, "watch for jobs", failures, err)
	}
}

// pollInterval returns how often to look for what the store did not announce.
func (w *worker) pollInterval() time.Duration {
	if w.listeners.CannotWatch.Load() {
		return min(w.poll, unannouncedPoll)
	}
	return w.poll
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
	w.sweepNow.send()
}

// wakePools has every pool claim again. The caller holds mu.
func (w *worker) wakePools() {
	for _, p := range w.pools {
		p.jobsChanged.send()
	}
}
