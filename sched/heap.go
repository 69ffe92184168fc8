package sched

import "slices"

// A rank orders what waits: by higher priority, then lower time, then lower serial.
type rank struct {
	priority int
	at       int64
	serial   uint64
}

func (r *rank) before(other *rank) bool {
	if r.priority != other.priority {
		return r.priority > other.priority
	}
	if r.at != other.at {
		return r.at < other.at
	}
	return r.serial < other.serial
}

// newRank returns a rank behind all earlier ones of the same priority and time.
func (g *Group) newRank(priority int, at int64) rank {
	g.serial++
	return rank{priority, at, g.serial}
}

// A heap keeps the entry of the best rank first. Unlike package container/heap it
// does not allocate for each entry, and it shrinks as it empties.
type heap[T any] []heapEntry[T]

type heapEntry[T any] struct {
	rank
	value *T
	place *heapPlace
}

// A heapPlace is where a value is in a heap: its index plus one, or zero if it is in none.
type heapPlace int32

// first returns the value of the best rank, or nil if there is none.
func (h heap[T]) first() *T {
	if len(h) == 0 {
		return nil
	}
	return h[0].value
}

// push adds value, and keeps *place up to date until it is removed.
func (h *heap[T]) push(r rank, value *T, place *heapPlace) {
	*h = append(*h, heapEntry[T]{})
	h.siftUp(len(*h)-1, heapEntry[T]{r, value, place})
}

func (h *heap[T]) remove(place *heapPlace) {
	gap, n := int(*place-1), len(*h)-1
	last := (*h)[n]
	(*h)[n], *h, *place = heapEntry[T]{}, (*h)[:n], 0
	if gap < n {
		h.siftUp(h.sinkGap(gap), last)
	}
	if cap(*h) > 4*n+4 {
		*h = slices.Clone(*h)
	}
}

// sinkGap moves a gap down to a leaf, along the better children, and returns where that is.
func (h heap[T]) sinkGap(gap int) int {
	for child := 2*gap + 1; child < len(h); child = 2*gap + 1 {
		if child+1 < len(h) && h[child+1].before(&h[child].rank) {
			child++
		}
		h.set(gap, h[child])
		gap = child
	}
	return gap
}

// siftUp puts e in the gap, or as far above it as it belongs.
func (h heap[T]) siftUp(gap int, e heapEntry[T]) {
	for ; gap > 0 && e.before(&h[(gap-1)/2].rank); gap = (gap - 1) / 2 {
		h.set(gap, h[(gap-1)/2])
	}
	h.set(gap, e)
}

func (h heap[T]) set(i int, e heapEntry[T]) { h[i], *e.place = e, heapPlace(i+1) }
