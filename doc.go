// Package tock provides timers shaped like package time's, on a timing wheel:
// starting, stopping and resetting take constant time however many are pending,
// and a million can fire in a second on a handful of goroutines.
//
// [AfterFunc], [NewTimer], [After], [NewTicker], [Tick] and [Sleep] replace their
// namesakes. With [Timer.Init] a timer is a field of your own struct, and moving it
// never allocates. A [Wheel] is a set of timers with its own options and [Stats].
// [Timeouts] keeps deadlines by key, and a [Deadline] is what a net.Conn needs
// behind SetReadDeadline.
//
// # Promises
//
//   - Nothing fires early, counted from the call, on the monotonic clock.
//   - A timer either fires once or is reported as stopped.
//   - A deadline with no other near it is exact. To share a wake-up it may wait for a
//     tick (about 1 ms), and never for more than half its delay.
//   - Waiting takes no goroutine and no polling. Importing the package starts
//     nothing, and nothing needs closing.
//   - What was stopped or has fired is released within 100 ms. A channel timer or
//     ticker that is dropped is collected.
//   - A callback that blocks holds up others for about a tick at most, and may
//     itself use any timer.
//   - Every duration is valid: zero and below fire at once, and the longest
//     simply stays pending.
//   - Inside a [testing/synctest] bubble, timers run on fake time, exactly.
//
// # Differences from package time
//
// Sleeps, channel timers and tickers are the runtime's own, and behave as in package
// time. On Linux, tock wakes an idle process for the short ones on time, where the
// runtime alone is up to a millisecond late.
//
// While long deadlines are moved some 500,000 times a second, Reset does not read the
// clock. A stall of the process can then make a deadline late by the stall's length.
//
// Callbacks share goroutines. So one must not return with its thread locked, and
// the race detector can miss a race between two that ran on the same goroutine.
package tock
