// Package timers is the machinery behind tock.Timer, Wheel and Deadline. All of the
// protocol is told here, and all of the project's use of package unsafe is in this package.
//
// # What a Timer is
//
// A [Timer] is three words: an action, a state and an anchor. It is one of three things.
//
//   - An entry, as AfterFunc makes it. The action is its function, and a shard's wheel
//     points at it. The rest of this page is about entries.
//   - A handle, as Init makes it. The action points at an entry of its own, and the state
//     is the handle's address. The wheel never sees the handle, so the struct that holds it
//     may be overwritten or dropped at any time, and a copy knows that it is one.
//   - A channel timer. The action is a timer of the runtime, and the state names the
//     wake-up that makes it punctual. See package waker.
//
// # The state of an entry
//
// Stop, Reset, the sweep and firing all change the state by compare-and-swap. Whoever
// wins decides the outcome. An entry is in one of three conditions:
//
//	idle      in no page of the wheel
//	pending   filed in a page, and will fire
//	stopped   still filed, but will not fire
//
// These are all the transitions. The first three are made without the shard's lock.
//
//	stop      pending → stopped   and counts one more stop
//	postpone  filed   → pending   with a deadline that is no earlier
//	advance   keyed   → pending   with a deadline no earlier than its page's key
//	file      any     → pending   with any deadline, moving it if it must
//	key       filed   → keyed     after filing under an earlier deadline: its anchor now has the key
//	unkey     keyed   → filed     before the wheel reads the deadline in order to move it
//	settle    pending → pending   with the exact deadline that its stamp stands for
//	unfile    filed   → idle      on firing, or when a stopped one comes due
//	sweep     stopped → idle      and any other stays; the count goes to the shard
//
// A new entry with a long delay may be recent: it waits in a small batch, in place of both
// a page and the stop list. Its state says filed, and counts one stop too many, so Stop and
// postponing treat it like any other. The batch is swept when it is full, at the next cleanup,
// and before anything else is done to one of its entries under the lock. That files those
// that are still pending.
//
// The deadline may be a stamp, which was made without the clock. See package epoch.
//
// # The rules
//
// While a shard's lock is free and no call is under way, these hold of each entry that is not
// recent. [Wheel.Verify] checks them.
//
//  1. An entry is in a page exactly if its state says filed, and its anchor names that page.
//  2. It is filed under a key no later than its deadline. So postponing need not tell the
//     wheel, which finds the new deadline when the key comes.
//  3. If it is keyed, its anchor has a time no earlier than that key.
//  4. If it is stopped, it counts a stop. If it counts any, it is on the shard's stop list.
//     So it is swept soon, and listed only once however often it is stopped meanwhile.
//
// An entry belongs to the shard that its anchor names. That changes only under the lock of
// that shard, and only while the entry is idle and counts no stop.
//
// Under the build tag tock_model, the package's tests run this very code through every
// interleaving of a few calls. Each access to shared memory is preceded by a step; see step.go.
package timers
