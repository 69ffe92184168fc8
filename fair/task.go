package fair

import (
	"context"
	"math"
	"sync/atomic"
	"time"
)

// Values of task.turn for a task without a slot.
const (
	needsSlot   = 0             // its next checkpoint goes to the queue
	unscheduled = math.MaxInt64 // its checkpoints pass
)

// A state is where a task stands with the scheduler.
type state uint8

const (
	outside  state = iota // not yet admitted, or finished
	queued                // in the policy's queue
	running               // holding a slot
	waiting               // inside Wait
	slotless              // carrying on without a slot: stalled, canceled or panicking
	states
)

// A task is one call of Do, and the context that its function receives.
type task struct {
	context.Context
	class *Class
	s     *Scheduler // class.s, off the cache line that other cores write

	// What a checkpoint needs. These are atomic because goroutines that share
	// the context share them; a lost update only moves a check.
	countdown atomic.Int32 // calls of Yield before the next check
	stride    atomic.Int32 // what countdown last started from
	frozen    atomic.Int32 // checks in this turn that saw no time pass
	yielding  atomic.Int32 // goroutines that this package has paused or parked
	waits     atomic.Int32 // calls of Wait in progress; written under Scheduler.mu
	brief     atomic.Bool  // the turn is short, and in return cannot be cut shorter
	express   atomic.Bool  // the turn began ahead of the queue
	turn      atomicTime   // how long the turn lasts
	began     atomicTime   // when it began, moved on by the length of each pause
	checked   atomicTime   // the last check
	paused    atomicTime   // the last pause for other goroutines

	sleeper atomic.Pointer[sleeper] // kept from one Sleep for the next

	// Guarded by Scheduler.mu.
	state     state
	since     time.Duration // when it entered that state
	fresh     bool          // it came to the queue from Do
	woken     bool          // it came to the queue from Wait
	releasing bool          // a goroutine is on its way to Scheduler.release
	wakeup    chan struct{} // closed when it leaves the queue; nil if nobody is parked
	parked    int           // goroutines that wait for wakeup
	holder    int           // its index in Scheduler.holders
	silence   time.Duration // when the watchdog began to see no Yield
	grant     grant         // of its latest turn
	history   history
	place     entry[*task] // in the policy's queue
	share     taskShare

	inScheduler, inClass arrival // its places among their queued tasks, for Stats
}

// history is how a task has spent its time, for policies to judge by.
type history struct {
	ran, waited time.Duration // in all
	burst       time.Duration // running between its last two waits, or since the last
	lastWait    time.Duration
}

type atomicTime struct{ ns atomic.Int64 }

func (a *atomicTime) load() time.Duration   { return time.Duration(a.ns.Load()) }
func (a *atomicTime) store(d time.Duration) { a.ns.Store(int64(d)) }

func newTask(ctx context.Context, c *Class) *task {
	t := &task{Context: ctx, class: c, s: c.s}
	t.place.owner = t
	return t
}

type taskKey struct{}

func checkContext(ctx context.Context) {
	if ctx == nil {
		panic("fair: nil context")
	}
}

func taskOf(ctx context.Context) *task {
	checkContext(ctx)
	t, _ := ctx.Value(taskKey{}).(*task)
	return t
}

// Value implements [context.Context].
func (t *task) Value(key any) any {
	if _, ok := key.(taskKey); ok {
		return t
	}
	return t.Context.Value(key)
}

// String keeps package fmt away from fields that other goroutines write.
func (t *task) String() string { return "fair.Do" }

// scheduled reports whether the task is neither finished nor inside Wait.
func (t *task) scheduled() bool { return t.turn.load() != unscheduled && t.waits.Load() == 0 }
