// Package stoplist is a list of pointers that any goroutine may add to without a
// lock, and that one at a time takes from in blocks.
package stoplist

import (
	"sync"
	"sync/atomic"
)

// BlockLen is the most pointers in a block, which is then 512 bytes.
const BlockLen = 62

// A List is a stack of blocks. Its zero value is empty. Push may be called at any time;
// the caller serialises the other methods.
type List[T any] struct {
	top    atomic.Pointer[block[T]]
	frozen []*block[T] // stacks that Freeze has set aside
	unused sync.Pool   // of blocks
	closed T           // its address fills a slot that Take found claimed but still empty
}

type block[T any] struct {
	below   *block[T]
	claimed atomic.Int32 // BlockLen or more once the block is full or taken
	slots   [BlockLen]atomic.Pointer[T]
}

// Push adds p, which must not be nil. It never waits for another goroutine.
//
// It may find a block that is being taken, or that has been taken and is in use again.
// Either way, a slot that it fills is one that Take has yet to read.
func (l *List[T]) Push(p *T) {
	if b := l.top.Load(); b != nil {
		if i := b.claimed.Add(1) - 1; i < BlockLen && b.slots[i].CompareAndSwap(nil, p) {
			return
		}
	}
	b, _ := l.unused.Get().(*block[T])
	if b == nil {
		b = new(block[T])
	}
	b.slots[0].Store(p)
	b.claimed.Store(1)
	for {
		b.below = l.top.Load()
		if l.top.CompareAndSwap(b.below, b) {
			return
		}
	}
}

// Freeze sets aside all that is in the list, to be taken before anything pushed later.
func (l *List[T]) Freeze() {
	if b := l.top.Swap(nil); b != nil {
		l.frozen = append(l.frozen, b)
	}
}

// Frozen reports whether some of what Freeze set aside has not been taken.
func (l *List[T]) Frozen() bool { return len(l.frozen) > 0 }

// Take removes a block, and returns its pointers in buffer. It returns none if the list
// is empty.
func (l *List[T]) Take(buffer *[BlockLen]*T) []*T {
	b := l.pop()
	if b == nil {
		return nil
	}
	claimed := int(min(b.claimed.Swap(BlockLen), BlockLen))
	taken := buffer[:0]
	for i := range claimed {
		// Rather than wait for a Push that has claimed a slot, make it try elsewhere.
		if b.slots[i].Load() != nil || !b.slots[i].CompareAndSwap(nil, &l.closed) {
			taken = append(taken, b.slots[i].Load())
		}
	}
	if len(taken) == claimed { // no Push will write to it
		b.below = nil
		clear(b.slots[:claimed])
		l.unused.Put(b)
	}
	return taken
}

// All yields the pointers in the list. No Push may be under way.
func (l *List[T]) All(yield func(*T) bool) {
	for _, b := range append([]*block[T]{l.top.Load()}, l.frozen...) {
		for ; b != nil; b = b.below {
			for i := range b.slots {
				if p := b.slots[i].Load(); p != nil && !yield(p) {
					return
				}
			}
		}
	}
}

func (l *List[T]) pop() *block[T] {
	if last := len(l.frozen) - 1; last >= 0 {
		b := l.frozen[last]
		l.frozen[last] = b.below
		if b.below == nil {
			l.frozen = l.frozen[:last]
		}
		return b
	}
	for {
		if b := l.top.Load(); b == nil || l.top.CompareAndSwap(b, b.below) {
			return b
		}
	}
}
