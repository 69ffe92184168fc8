package wheel

import (
	"math"
	"math/bits"
)

const (
	// Never is a deadline that does not come.
	Never = math.MaxInt64

	// Gone is the deadline of an entry that its owner no longer knows.
	Gone = -1
)

// An Owner knows what the entries of a wheel refer to. It is asked about a page of
// them at a time, so that the cache misses overlap. It must not call the wheel.
type Owner[E comparable] interface {
	// Deadlines gives the deadline of each of the entries, which are in page n.
	Deadlines(n Page, entries []E, deadlines []int64)
	// Moved tells of an entry's new place.
	Moved(e E, to Place)
	// Prefetch loads into the cache what the entries refer to. They are about to
	// come out.
	Prefetch(entries []E)
}

// A Wheel holds entries until their deadlines. Times are not negative, and a
// deadline in the past counts as the present. Call Init before anything else.
type Wheel[E comparable] struct {
	cursor    int64 // no later than the present, nor than any key in a slot
	next      int64 // no later than any key in a slot
	prepareAt int64 // no later than a crowded slot may cascade, or than the cursor
	restUntil int64 // before which nothing cascades ahead of time
	len       int
	last      shortcut
	inUse     uint // a bit for each level with an occupied slot
	ready     list // entries whose keys have passed, in order
	pages     pager[E]
	levels    [levelCount]*level // made on first use
	owner     Owner[E]

	// The arguments of calls to the owner are kept here, so as not to be allocated.
	entries   [PageLen]E
	deadlines [PageLen]int64

	prefetched uint16 // keeps the compiler from dropping the loads of RemoveEach
}

// A shortcut is the page that an entry was last filed in, and the keys that may follow it
// there with no change to its slot. Timers of equal delay mostly go that way.
type shortcut struct {
	from, to int64 // to is Gone once the page has left the slot
	page     Page
}

// Init readies a new wheel, or removes every entry of a used one in constant time.
func (w *Wheel[E]) Init(owner Owner[E]) {
	*w = Wheel[E]{owner: owner, cursor: w.cursor, next: Never, prepareAt: Never, last: shortcut{to: Gone}}
}

// Len returns the number of entries.
func (w *Wheel[E]) Len() int { return w.len }

// Add files an entry behind all others with its deadline.
func (w *Wheel[E]) Add(now, deadline int64, e E) Place {
	w.len++
	if w.last.from <= deadline && deadline <= w.last.to {
		if at, ok := w.pages.append(w.last.page, e); ok {
			return at
		}
	}
	w.catchUp(now)
	return w.file(e, max(deadline, w.cursor))
}

// AddReady puts an entry behind those that are ready, and so ahead of all that are in slots.
func (w *Wheel[E]) AddReady(e E) Place {
	w.len++
	return w.pages.pushBack(&w.ready, readyList, e)
}

// DueAt returns a time by which the wheel looks at the entries of page n. The owner may
// give them any deadline from then on without moving them.
func (w *Wheel[E]) DueAt(n Page) int64 {
	list := w.pages.at(n).list
	if list == readyList {
		return 0
	}
	return w.levels[list/slotCount].slots[list%slotCount].earliest
}

// Remove takes out the entry at a place.
func (w *Wheel[E]) Remove(at Place) { w.remove(at.Page(), w.pages.at(at.Page()), at.position()) }

// RemoveAll is Remove for several places. It reads all their pages first, so that the cache
// misses overlap.
func (w *Wheel[E]) RemoveAll(places []Place) {
	var sum uint16
	for _, at := range places {
		sum += w.pages.at(at.Page()).live
	}
	w.prefetched = sum
	for _, at := range places {
		w.Remove(at)
	}
}

// Holds reports whether e is in page n, which may be any number.
func (w *Wheel[E]) Holds(n Page, e E) bool { return w.pages.Find(uint32(n)).find(e) >= 0 }

// RemoveEach takes out entries, given only the page of each. It passes over one that is
// not in its page. It reads all the pages first, so that the cache misses overlap.
func (w *Wheel[E]) RemoveEach(entries []E, pages []Page) {
	var sum uint16
	for k, n := range pages {
		if k == 0 || n != pages[k-1] {
			sum += w.pages.Find(uint32(n)).prefetch()
		}
	}
	w.prefetched = sum
	for k, n := range pages {
		p := w.pages.Find(uint32(n))
		if i := p.find(entries[k]); i >= 0 {
			w.remove(n, p, i)
		}
	}
}

// remove takes out entry i of p, which is page n.
func (w *Wheel[E]) remove(n Page, p *page[E], i int) {
	var zero E
	w.len--
	p.entries[i] = zero
	p.live &^= 1 << i
	if p.live == 0 {
		w.detach(n, p)
		w.pages.Free(uint32(n))
	}
}

// Ready reports whether Pop has an entry.
func (w *Wheel[E]) Ready() bool { return w.ready.pages > 0 }

// EachReady yields the ready entries in order. The loop must not change the wheel.
func (w *Wheel[E]) EachReady(yield func(E) bool) {
	w.pages.each(w.ready, func(e E, _ Place) bool { return yield(e) })
}

// All yields every entry with its place. The loop must not change the wheel.
func (w *Wheel[E]) All(yield func(E, Place) bool) {
	more := w.pages.each(w.ready, yield)
	for _, lv := range w.levels {
		for i := 0; more && lv != nil && i < slotCount; i++ {
			more = w.pages.each(lv.slots[i].list, yield)
		}
	}
}

// Pop takes out the first ready entry, and also returns the page that it was in. The wheel
// must be Ready.
func (w *Wheel[E]) Pop() (e E, from Page) {
	from = w.ready.first
	p := w.pages.at(from)
	i := bits.TrailingZeros16(p.live)
	e = p.entries[i]
	w.remove(from, p, i)
	if w.Ready() && w.ready.first != from {
		entries := w.pages.at(w.ready.first).appendLive(w.entries[:0])
		w.owner.Prefetch(entries)
		clear(entries)
	}
	return e, from
}

// Sparse reports whether Shrink may have memory to free.
func (w *Wheel[E]) Sparse() bool { return w.pages.Sparse() }

// Shrink frees some of the memory that a burst has left. Places stay as they are.
func (w *Wheel[E]) Shrink() { w.pages.Shrink() }
