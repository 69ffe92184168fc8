package durable

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// windDown is how long Run waits, after the grace period, for handlers to heed
// their contexts and for their outcomes to be stored.
const windDown = 4 * time.Second

// A worker is one call of Run: a few loops, each with one duty, around the
// handlers. No loop waits for a call to the store that another duty has made.
//
//	claim    starts due jobs while a pool has room       claim.go
//	record   stores their outcomes, in batches           record.go
//	renew    keeps their leases                          lease.go
//	abort    ends the jobs that have been aborted        abort.go
//	rescue   puts back the jobs of dead workers          rescue.go
//	fire     enqueues the jobs of repeats                fire.go
//	rewind   moves repeats back after a wrong clock      rewind.go
//	sweep    cancels expired jobs, releases blocked ones sweep.go
//	terms    stores its kinds' retention and crash limit terms.go
//	prune    deletes old jobs                            prune.go
//	watch    hears of what other processes have done     watch.go
type worker struct {
	*Queue
	name string
	// stepped means that only the loops which serve running jobs are started, and that
	// the caller takes the steps of the others. See drain.go.
	stepped bool

	// Three contexts end in turn.
	runCtx   context.Context // jobs start until it ends
	jobsCtx  context.Context // of all handlers; ends with the grace period
	storeCtx context.Context // for what must be stored even then

	dutyLoops sync.WaitGroup // those that end with runCtx
	ownClaims chan struct{}  // holds a token for each claim that a kind's own pool is making

	runEnded, renewNow, abortsChanged, repeatsChanged, recheckRepeats, sweepNow, drained signal

	clockOffset atomic.Int64 // the store's clock less this process's, when last seen

	// Guarded by Queue.mu.
	handled              []string         // the kinds that have handlers; sorted, and never changed in place
	pools                map[string]*pool // by kind; the shared pool's is empty
	leases               map[int64]*lease
	runs                 map[int64]*run // those that have not ended, by their jobs' IDs
	suspects             []int          // the crashes of the held jobs that are suspects; see suspect.go
	running              int            // runs that have not ended
	held                 int            // jobs claimed whose outcomes the store has not answered for
	endings              []*ending      // not yet sent to the store
	abortWakeups         uint64         // counts the wake-ups that may have announced an abort
	termsStored          []string       // handled, as it was when the terms were last stored
	heartbeats, outcomes contact
}

// Run runs jobs until ctx ends. It rides out failures of the store, which it
// logs, and may be called again once it has returned.
//
// When ctx ends, no more jobs start, and running ones have the grace period to
// finish. Then their contexts end, and those that return an ordinary error go
// back to waiting without spending an attempt. Run returns nil once all that is
// stored. If that takes 4 s more, it returns an error and leaves the rest to come
// back as a dead worker's jobs do.
//
// Run also fails if the queue is already running, or with [ErrClosed].
func (q *Queue) Run(ctx context.Context) error {
	return wrap("run", q.work(ctx, false, func(w *worker) {
		ctx := w.runCtx
		var loops sync.WaitGroup
		loops.Go(func() { w.loop(ctx, "rescue jobs", nil, w.rescue) })
		loops.Go(func() { w.loop(ctx, "fire repeats", w.repeatsChanged, newRepeatScheduler(w).fire) })
		loops.Go(func() { w.loop(ctx, "check repeats", w.recheckRepeats, newRepeatScheduler(w).rewind) })
		loops.Go(func() { w.loop(ctx, "sweep jobs", w.sweepNow, w.sweep) })
		loops.Go(func() { w.loop(ctx, "store the kinds' terms", nil, w.renewTerms) })
		loops.Go(func() { w.loop(ctx, "prune jobs", nil, w.prune) })
		loops.Wait()
	}))
}

// work makes a worker, and calls duties with it. Once ctx ends or duties returns, it
// winds the worker down.
func (q *Queue) work(ctx context.Context, stepped bool, duties func(*worker)) error {
	if !q.inRun.CompareAndSwap(false, true) {
		return errors.New("the queue is already running")
	}
	defer q.inRun.Store(false)

	storeCtx, quit := context.WithCancelCause(context.WithoutCancel(ctx))
	jobsCtx, cancelJobs := context.WithCancel(storeCtx)
	defer cancelJobs()
	ctx, stop := context.WithCancel(ctx)
	defer context.AfterFunc(storeCtx, stop)()
	w := &worker{
		Queue: q, name: processName(), stepped: stepped, runCtx: ctx, jobsCtx: jobsCtx, storeCtx: storeCtx,
		pools: make(map[string]*pool), leases: make(map[int64]*lease), runs: make(map[int64]*run),
		ownClaims: make(chan struct{}, maxOwnClaims), runEnded: newSignal(), renewNow: newSignal(), abortsChanged: newSignal(),
		repeatsChanged: newSignal(), recheckRepeats: newSignal(), sweepNow: newSignal(), drained: newSignal(),
	}
	q.listeners.Add(w)
	defer q.listeners.Remove(w)
	q.setWorker(w)

	var loops sync.WaitGroup
	loops.Go(func() { w.loop(storeCtx, "store outcomes", w.runEnded, (&recorder{worker: w}).record) })
	loops.Go(func() { w.loop(storeCtx, "renew leases", w.renewNow, w.renew) })
	loops.Go(func() { w.loop(jobsCtx, "look for aborted jobs", w.abortsChanged, w.findAborted) })
	loops.Go(func() { w.watch(storeCtx, quit) })
	w.dutyLoops.Go(func() {
		defer stop()
		duties(w)
	})

	<-ctx.Done()
	q.setWorker(nil)
	idle := make(chan struct{})
	loops.Go(func() {
		w.dutyLoops.Wait()
		w.lapseTerms(storeCtx)
		if w.awaitOutcomes(storeCtx) {
			close(idle)
		}
	})
	if !await(storeCtx, idle, q.grace) {
		cancelJobs()
		await(storeCtx, idle, windDown)
	}
	quit(nil)
	loops.Wait()
	return w.leftOver(context.Cause(storeCtx))
}

// setWorker sets the worker that Handle and Configure pass their changes to.
func (q *Queue) setWorker(w *worker) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.worker = w
	if w != nil {
		w.assignKinds()
	}
}

// processName returns what JobInfo.Worker calls this process.
func processName() string {
	host, err := os.Hostname()
	if err != nil {
		host = "unknown"
	}
	return fmt.Sprintf("%s:%d", strings.ToValidUTF8(host, "?"), os.Getpid())
}

// sawClock notes a reading of the store's clock that has just arrived.
func (w *worker) sawClock(now time.Time) { w.clockOffset.Store(int64(time.Until(now))) }

// storeNow estimates the store's clock, for a time that is only shown.
func (w *worker) storeNow() time.Time { return time.Now().Add(time.Duration(w.clockOffset.Load())) }

// awaitOutcomes waits until no job is held, and reports whether that came before ctx ended.
func (w *worker) awaitOutcomes(ctx context.Context) bool {
	for ctx.Err() == nil {
		w.mu.Lock()
		held := w.held
		w.mu.Unlock()
		if held == 0 {
			return true
		}
		await(ctx, w.drained, forever)
	}
	return false
}

// leftOver drops what the worker still holds, and returns Run's error.
func (w *worker) leftOver(cause error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, l := range w.leases {
		w.removeLease(l)
	}
	switch {
	case errors.Is(cause, store.ErrClosed):
		return cause
	case w.held > 0:
		return fmt.Errorf("left %d jobs to run again when their leases end: %d still running, %d with outcomes that could not be stored",
			w.held, w.running, w.held-w.running)
	}
	return nil
}
