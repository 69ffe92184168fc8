package engine

import (
	"time"

	"github.com/tocklib/tock/internal/histogram"
	"github.com/tocklib/tock/internal/slab"
	"github.com/tocklib/tock/internal/wheel"
)

// An ID is the number of an item. Once the item is removed, another will get it.
type ID uint32

// Never is a deadline that does not come.
const Never = wheel.Never

// MaxID is above the ID of every item.
const MaxID ID = slab.MaxLen

// A Handle names an item, and is safe to keep after the item is removed. The
// zero Handle names none.
//
// An item is told from others of its ID by a serial number, so a stale Handle could
// be taken for a live one only if its ID came up again an exact multiple of 2³²-1
// additions later.
type Handle struct {
	id     ID
	serial uint32
}

// ID returns the number of the item, which must be live for it to mean anything.
func (h Handle) ID() ID { return h.id }

// Pack returns h as a number, which is zero only for the zero Handle, and small if the ID is.
func (h Handle) Pack() uint64 { return uint64(h.id)<<32 | uint64(h.serial) }

// Unpack is the inverse of [Handle.Pack].
func Unpack(n uint64) Handle { return Handle{ID(n >> 32), uint32(n)} }

type item[V any] struct {
	deadline int64
	place    wheel.Place
	serial   uint32 // zero while free
	value    V
}

// A Queue is a shard of values with deadlines. They fire in order of deadline, except
// that those due within the same half millisecond may fire in the order of their filing.
//
// An item is live from Add until Remove. It is filed from Add or Move until it
// fires or Park sets it aside.
type Queue[V any] struct {
	Lateness histogram.Counts // from an item's deadline to its firing

	// OwnerCounts, if set, keeps the queue from adding each firing to Lateness. The owner then
	// calls CountFiring for those that start a task.
	OwnerCounts bool

	// PrefetchValue, if set, reads a word of what a value refers to. It is called for
	// several items at a time, shortly before they fire.
	PrefetchValue func(V) uintptr

	// Postponed, if set, is asked when an item comes due. If it returns a deadline
	// after now, the item is filed under that instead of firing.
	Postponed func(id ID, now int64) int64

	shard      Shard[ID]
	items      slab.Slab[item[V]]
	serial     uint32 // counted here, not in the items, so as to outlive their chunks
	earlierLen int    // of items, at the last cleanup or when they became sparse
	fire       func(ID)
	prefetched uintptr // keeps the compiler from dropping the loads of Prefetch
}

// Init readies a queue. fire is called on a worker, with the lock held, for each
// item that is due. It must remove the item or move it, now or later, and run
// anything that may block through Call.
func (q *Queue[V]) Init(config *Config, fire func(ID)) {
	q.fire = fire
	q.shard.Init(config, (*queueOwner[V])(q), &q.Lateness)
}

// OnRing has f called, with the lock held, before the alarm makes any item ready. f may
// file items. It must be set before the queue is used.
func (q *Queue[V]) OnRing(f func()) { q.shard.onRing = f }

func (q *Queue[V]) item(id ID) *item[V] { return q.items.At(uint32(id)) }

// Len returns the number of live items.
func (q *Queue[V]) Len() int { return q.items.Len() }

// Add files a new item, whose delay counts from since. That is usually the present. An
// earlier time, such as LongAgo, lets the item wait longer for company.
func (q *Queue[V]) Add(since, deadline int64, v V) Handle {
	id, it := q.items.Alloc()
	q.serial = max(q.serial+1, 1)
	it.deadline, it.serial, it.value = deadline, q.serial, v
	it.place = q.shard.Add(since, deadline, ID(id))
	return Handle{ID(id), q.serial}
}

// AddParked makes a new item that is not filed.
func (q *Queue[V]) AddParked(v V) Handle {
	id, it := q.items.Alloc()
	q.serial = max(q.serial+1, 1)
	*it = item[V]{deadline: Never, place: wheel.Nowhere, serial: q.serial, value: v}
	return Handle{ID(id), q.serial}
}

// Ready reports whether an item is due and waits for a worker.
func (q *Queue[V]) Ready() bool { return q.shard.wheel.Ready() }

// Handle returns the handle of a live item.
func (q *Queue[V]) Handle(id ID) Handle { return Handle{id, q.item(id).serial} }

// Live reports whether the item of h has not been removed.
func (q *Queue[V]) Live(h Handle) bool {
	it := q.items.Find(uint32(h.id))
	return it != nil && it.serial == h.serial && h.serial != 0
}

// LiveBelow returns the live item with the highest ID under the given one.
func (q *Queue[V]) LiveBelow(id ID) (ID, bool) {
	i, ok := q.items.Below(uint32(id))
	return ID(i), ok
}

// Filed reports whether a live item waits for its deadline or for a worker.
func (q *Queue[V]) Filed(id ID) bool { return q.item(id).place != wheel.Nowhere }

// Deadline returns the deadline that a live item was last filed under.
func (q *Queue[V]) Deadline(id ID) int64 { return q.item(id).deadline }

// Value returns the value of a live item.
func (q *Queue[V]) Value(id ID) V { return q.item(id).value }

// SetValue replaces the value of a live item.
func (q *Queue[V]) SetValue(id ID, v V) { q.item(id).value = v }

// Move files a live item under a new deadline, as if it had just been added.
func (q *Queue[V]) Move(id ID, since, deadline int64) {
	it := q.item(id)
	q.unfile(it)
	it.deadline, it.place = deadline, q.shard.Add(since, deadline, id)
}

// Park keeps a live item from firing until it is moved.
func (q *Queue[V]) Park(id ID) { q.unfile(q.item(id)) }

func (q *Queue[V]) unfile(it *item[V]) {
	if it.place != wheel.Nowhere {
		q.shard.Remove(it.place, it.deadline)
		it.place = wheel.Nowhere
	}
}

// Remove frees a live item and returns its value.
func (q *Queue[V]) Remove(id ID) V {
	it := q.item(id)
	v := it.value
	q.unfile(it)
	*it = item[V]{}
	q.items.Free(uint32(id))
	if q.items.Sparse() {
		q.earlierLen = max(q.earlierLen, q.items.Len())
		q.shard.RequestCleanup()
	}
	return v
}

// Clear removes every item, in constant time.
func (q *Queue[V]) Clear() {
	q.items = slab.Slab[item[V]]{}
	q.shard.Clear()
}

// Overdue returns how long the first item that waits for a worker has been due.
func (q *Queue[V]) Overdue(now int64) time.Duration {
	return q.shard.Overdue(now, func(id ID) int64 {
		if q.Postponed != nil {
			return q.Postponed(id, now)
		}
		return q.item(id).deadline
	})
}

// CountFiring notes the lateness of a live item that has fired. Only fire may use it.
func (q *Queue[V]) CountFiring(id ID) { q.shard.CountFiring(q.item(id).deadline) }

// Lock takes the lock that guards the queue, and whatever its owner keeps about the items.
func (q *Queue[V]) Lock() { q.shard.Lock() }

// Unlock releases the lock.
func (q *Queue[V]) Unlock() { q.shard.Unlock() }

// Yield is [Shard.Yield].
func (q *Queue[V]) Yield() { q.shard.Yield() }

// Call is [Shard.Call].
func (q *Queue[V]) Call(f func()) { q.shard.Call(f) }

// Release is [Shard.Release].
func (q *Queue[V]) Release() { q.shard.Release() }

// Resume is [Shard.Resume].
func (q *Queue[V]) Resume() { q.shard.Resume() }

// Disarm is [Shard.Disarm].
func (q *Queue[V]) Disarm() { q.shard.Disarm() }

// DisarmLater stops the alarm soon, if the queue is empty by then.
func (q *Queue[V]) DisarmLater() { q.shard.RequestCleanup() }

// ArmedBy is [Shard.ArmedBy].
func (q *Queue[V]) ArmedBy(at int64) bool { return q.shard.ArmedBy(at) }

// IsShort is [Shard.IsShort].
func (q *Queue[V]) IsShort(delay time.Duration) bool { return q.shard.IsShort(delay) }

// queueOwner is a queue as its shard sees it.
type queueOwner[V any] Queue[V]

func (q *queueOwner[V]) Deadlines(_ wheel.Page, ids []ID, deadlines []int64) {
	for i, id := range ids {
		deadlines[i] = q.items.At(uint32(id)).deadline
	}
}

func (q *queueOwner[V]) Moved(id ID, to wheel.Place) { q.items.At(uint32(id)).place = to }

func (q *queueOwner[V]) Prefetch(ids []ID) {
	var sum uintptr
	for _, id := range ids {
		sum += uintptr(q.items.At(uint32(id)).serial)
	}
	if q.PrefetchValue != nil {
		for _, id := range ids {
			sum += q.PrefetchValue(q.items.At(uint32(id)).value)
		}
	}
	q.prefetched = sum
}

func (q *queueOwner[V]) Expire(id ID, _ wheel.Page, now int64) {
	it := q.items.At(uint32(id))
	it.place = wheel.Nowhere
	if q.Postponed != nil {
		it.deadline = max(it.deadline, q.Postponed(id, now))
		if it.deadline > now {
			it.place = q.shard.Add(LongAgo, it.deadline, id)
			return
		}
	}
	if !q.OwnerCounts {
		q.shard.CountFiring(it.deadline)
	}
	q.fire(id)
}

// Cleanup waits while the queue is emptying fast. Moving items that are about to go would
// only make them late.
func (q *queueOwner[V]) Cleanup() {
	emptying := q.items.Len() < q.earlierLen-q.earlierLen/8
	q.earlierLen = q.items.Len()
	if emptying && q.items.Sparse() {
		q.shard.RequestCleanup()
		return
	}
	for q.items.Sparse() {
		q.items.Shrink()
		q.shard.Yield()
	}
}
