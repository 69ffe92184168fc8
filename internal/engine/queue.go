package engine

import (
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

type item[V any] struct {
	deadline int64
	place    wheel.Place
	serial   uint32 // zero while free
	value    V
}

// A Queue is a shard of values with deadlines. They fire in order of deadline, and
// those with equal deadlines in the order in which they were filed.
//
// An item is live from Add until Remove. It is filed from Add or Move until it
// fires or Park sets it aside.
type Queue[V any] struct {
	Shard[ID]

	// PrefetchValue, if set, reads a word of what a value refers to. It is called for
	// several items at a time, shortly before they fire.
	PrefetchValue func(V) uintptr

	// Postponed, if set, is asked when an item comes due. If it returns a deadline
	// after now, the item is filed under that instead of firing.
	Postponed func(id ID, now int64) int64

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
	q.Shard.Init(config, (*queueOwner[V])(q))
}

func (q *Queue[V]) item(id ID) *item[V] { return q.items.At(uint32(id)) }

// Len returns the number of live items.
func (q *Queue[V]) Len() int { return q.items.Len() }

// Add files a new item.
func (q *Queue[V]) Add(now, deadline int64, v V) Handle {
	id, it := q.items.Alloc()
	q.serial = max(q.serial+1, 1)
	it.deadline, it.serial, it.value = deadline, q.serial, v
	it.place = q.Shard.Add(now, deadline, ID(id))
	return Handle{ID(id), q.serial}
}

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
func (q *Queue[V]) Move(id ID, now, deadline int64) {
	it := q.item(id)
	q.unfile(it)
	it.deadline, it.place = deadline, q.Shard.Add(now, deadline, id)
}

// Park keeps a live item from firing until it is moved.
func (q *Queue[V]) Park(id ID) { q.unfile(q.item(id)) }

func (q *Queue[V]) unfile(it *item[V]) {
	if it.place != wheel.Nowhere {
		q.Shard.Remove(it.place)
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
		q.RequestCleanup()
	}
	return v
}

// Clear removes every item, in constant time.
func (q *Queue[V]) Clear() {
	q.items = slab.Slab[item[V]]{}
	q.Shard.Clear()
}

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
			it.place = q.Add(now, it.deadline, id)
			return
		}
	}
	q.CountFiring(it.deadline)
	q.fire(id)
}

// Cleanup waits while the queue is emptying fast. Moving items that are about to go would
// only make them late.
func (q *queueOwner[V]) Cleanup() {
	emptying := q.items.Len() < q.earlierLen-q.earlierLen/8
	q.earlierLen = q.items.Len()
	if emptying && q.items.Sparse() {
		q.RequestCleanup()
		return
	}
	for q.items.Sparse() {
		q.items.Shrink()
		q.Yield()
	}
}
