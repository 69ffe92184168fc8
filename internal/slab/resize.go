package slab

import "math/bits"

const (
	// A chunk is shrunk when less than one part in sparseRatio of it is in use.
	sparseRatio = 8

	// minShrinkLen is the length of the shortest array that is worth shrinking.
	minShrinkLen = 256

	// shrinkBatch is about how many entries one call of Shrink moves.
	shrinkBatch = 1024
)

// Sparse reports whether Shrink may have memory to free.
func (s *Slab[E]) Sparse() bool { return s.sparse }

// Shrink moves the entries of nearly empty chunks into maps, where they keep their
// numbers, and frees the arrays. It does a bounded amount of work, and the slab
// stays Sparse if there is more.
//
// Free does not do this itself, because most chunks that are nearly empty are about
// to be empty or to fill again.
func (s *Slab[E]) Shrink() {
	s.unreserve()
	budget := shrinkBatch
	for c := range s.usage {
		if u := &s.usage[c]; u.count < u.shrinkAt {
			if budget <= 0 {
				return
			}
			budget -= int(u.count)
			s.dropArray(c)
		}
	}
	s.cache.put(s.spare)
	s.spare, s.sparse = nil, false
}

// dropArray leaves chunk c with a new map of its entries, and no array.
func (s *Slab[E]) dropArray(c int) {
	u := &s.usage[c]
	var rest map[uint32]*E
	if u.count > 0 {
		rest = make(map[uint32]*E, u.count)
	}
	for word, taken := range u.taken {
		for ; taken != 0; taken &= taken - 1 {
			i := uint32(c*chunkLen + word*64 + bits.TrailingZeros64(taken))
			rest[i] = new(*s.At(i))
		}
	}
	s.chunks[c], u.shrinkAt = chunk[E]{rest: rest}, u.count/4 // a map does not shrink either
}

// growArray lengthens the array of chunk c, and moves into it the entries that it
// now reaches. The first chunk, and one that was shrunk, grow by doubling.
func (s *Slab[E]) growArray(c int) {
	ch := &s.chunks[c]
	switch {
	case ch.rest != nil || ch.array != nil || c == 0:
		n := max(firstLen, 2*len(ch.array))
		if c > 0 || ch.rest != nil {
			n = max(n, 64) // so that no reserved word has an entry in the map
		}
		grown := make([]E, n)
		copy(grown, ch.array)
		ch.array = grown
	case s.spare != nil:
		ch.array, s.spare = s.spare, nil
	default:
		ch.array = s.cache.take()
	}
	for i, e := range ch.rest {
		if j := int(i % chunkLen); j < len(ch.array) {
			ch.array[j] = *e
			delete(ch.rest, i)
		}
	}
	if len(ch.rest) == 0 {
		ch.rest = nil
	}
	if len(ch.array) >= minShrinkLen {
		s.usage[c].shrinkAt = uint16(len(ch.array) / sparseRatio)
	}
}
