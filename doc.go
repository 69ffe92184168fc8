// Package tock provides timers shaped like package time's, on a timing wheel:
// starting, stopping and resetting take constant time however many are pending,
// and a million can fire in a second on a handful of goroutines.
//
// [AfterFunc], [NewTimer], [After], [NewTicker], [Tick] and [Sleep] replace their
// namesakes. With [Timer.Init] a timer is a field of your own struct, and never
// allocates. A [Wheel] is a set of timers with its own options and [Stats].
// [Timeouts] keeps deadlines by key, and a [Deadline] is what a net.Conn needs
// behind SetReadDeadline.
//
// # Promises
//
//   - Nothing fires early, counted from the call, on the monotonic clock.
//   - A timer either fires once or is reported as stopped.
//   - A deadline is rounded up by at most a tick (1 ms) or 1/64 of its delay,
//     whichever is less.
//   - Waiting takes no goroutine and no polling. Importing the package starts
//     nothing, and nothing needs closing.
//   - What was stopped or has fired is released within 100 ms.
//   - A callback that blocks holds up others only for moments, and may itself
//     use any timer.
//   - Every duration is valid: zero and below fire at once, and the longest
//     simply stays pending.
//   - Inside a [testing/synctest] bubble, timers run on fake time, unrounded.
//
// # Differences from package time
//
// As in package time, no old value can be received from a channel after Stop or
// Reset has returned. A library cannot match three things that the runtime does:
// a timer's channel has a capacity of 1, not 0; it becomes ready when tock sends
// on it, a moment after the deadline and with that moment's time, rather than
// whenever it is looked at; and an abandoned Timer is not collected before it
// fires, nor a Ticker until it is stopped.
//
// Callbacks share goroutines. So one must not return with its thread locked, and
// the race detector can miss a race between two that ran on the same goroutine.
package tock
