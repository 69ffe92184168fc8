// Package fair runs CPU-heavy work on every core without making the rest of the
// program late.
//
// Go's runtime gives each computing goroutine 10 ms at a time, so with a few
// dozen of them a timer or a network request waits for hundreds of
// milliseconds. A [Scheduler] has one slot for each core. A task, started with
// [Scheduler.Do], computes only while it holds a slot, and calls [Yield] every
// few tens of microseconds. There it lets timers, network handlers and other
// goroutines run, and in time passes the slot on. To block, a task calls [Wait]
// or [Sleep], which free the slot meanwhile. [Reader] and [Writer] do all of
// this for code that streams. A [Class] gives a group of tasks, such as a
// tenant's, a weighted share of the CPU.
//
// # Slots are not locks
//
// More tasks than slots can be running for a moment: a task that wakes may start
// before the one that it displaces has reached its next Yield, a canceled task
// unwinds without a slot, and a task that goes too long without a checkpoint
// loses its slot to one that is queued. So a task that blocks without Wait, or on
// a mutex held across Yield, costs time but hangs nothing.
//
// # Tasks and contexts
//
// A task is found through the context that Do passes to it, or any context
// derived from that. Outside a task, after its Do has returned and inside a Wait,
// Yield, Wait and Sleep do their work without scheduling, so library code may
// call them whoever its caller is.
//
// Goroutines that share a task's context share its slot. That is safe, but they
// count as one: all pause while the task is queued, and all go unscheduled while
// any of them is in Wait. To give each a slot of its own, start them inside a Wait
// and let each call Do.
package fair

// How the package is laid out. There is no dispatcher: every decision is made under
// Scheduler.mu by the goroutine that changes something, and slots go straight to their
// next holders. Between decisions a running task reads only atomics.
//
// The decisions are made by code that is told the time and never blocks: who holds a
// slot (allocator.go), in what order (policy.go, fairshare.go and package wfq), and when
// a task stops or pauses (turn.go). The rest reads the clock, takes the lock and parks
// goroutines: acquire.go, yield.go, wait.go, sleep.go and watchdog.go.
