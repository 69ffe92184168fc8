// Package slab is storage whose entries are known by small numbers, and whose
// memory follows the number of entries in use.
package slab

import (
	"math"
	"math/bits"
	"slices"
)

// MaxLen is above the number of every entry.
const MaxLen = 1 << 28

const (
	chunkBits = 11
	chunkLen  = 1 << chunkBits // even the smallest entry fills whole pages of the Go heap
	firstLen  = 8              // the first chunk starts this small, and doubles
)

// A Slab is numbered storage for values of E. Its zero value is empty.
//
// It hands out the lowest free numbers first, so that after a burst the higher
// chunks empty and are freed. [Slab.Shrink] deals with those that keep a few
// entries.
//
// It reserves free numbers in its bitmaps a word at a time. Most calls of Alloc,
// and the Free of a short-lived entry, touch only that word.
//
// A pointer into a slab is good until the next Alloc, Free or Shrink.
type Slab[E any] struct {
	freeMask uint64 // free entries from base on, which the bitmaps show as taken
	base     uint32 // a multiple of 64, below which nothing is free
	len      int
	chunks   []chunk[E]
	usage    []usage       // one for each chunk
	full     []uint64      // a bit for each chunk
	low      int           // the lowest chunk that is not full; may be len(chunks)
	sparse   bool          // a chunk may be worth shrinking
	spare    []E           // the last array to empty, so that a length at a boundary does not allocate
	cache    chunkCache[E] // those before it
}

// A chunk holds the entries whose numbers differ only in their low bits.
type chunk[E any] struct {
	array []E           // the first entries, and usually all
	rest  map[uint32]*E // by number, those in use beyond the array
}

// usage records which entries of a chunk are taken.
type usage struct {
	full     uint32 // a bit for each word of taken
	count    uint16
	shrinkAt uint16 // the count below which the chunk is worth shrinking
	taken    [chunkLen / 64]uint64
}

// Len returns the number of entries in use.
func (s *Slab[E]) Len() int { return s.len }

// At returns entry i, which must be in use.
func (s *Slab[E]) At(i uint32) *E {
	c := &s.chunks[i>>chunkBits]
	if j := int(i % chunkLen); j < len(c.array) {
		return &c.array[j]
	}
	return c.rest[i]
}

// Find is At for any number. For a free one it returns nil, or what Free left there.
func (s *Slab[E]) Find(i uint32) *E {
	if int(i>>chunkBits) >= len(s.chunks) {
		return nil
	}
	return s.At(i)
}

// Below returns the highest number under i that is in use.
func (s *Slab[E]) Below(i uint32) (uint32, bool) {
	s.unreserve()
	for i = min(i, uint32(len(s.usage))*chunkLen); i > 0; i &^= 63 {
		i--
		word := s.usage[i>>chunkBits].taken[i%chunkLen/64] << (63 - i%64)
		if word != 0 {
			return i - uint32(bits.LeadingZeros64(word)), true
		}
	}
	return 0, false
}

// Alloc takes an entry. It holds zeros, or what an earlier user left there.
func (s *Slab[E]) Alloc() (uint32, *E) {
	if s.freeMask == 0 {
		s.reserve()
	}
	i := s.base + uint32(bits.TrailingZeros64(s.freeMask))
	s.freeMask &= s.freeMask - 1
	s.len++
	return i, &s.chunks[i>>chunkBits].array[i%chunkLen]
}

// Free gives back entry i, in which the caller must leave no pointer.
func (s *Slab[E]) Free(i uint32) {
	s.len--
	if i-s.base < 64 && s.freeMask != 0 {
		s.freeMask |= 1 << (i % 64)
		return
	}
	if i < s.base {
		s.unreserve()
	}
	if rest := s.chunks[i>>chunkBits].rest; rest != nil {
		delete(rest, i)
	}
	s.markFree(i, 1<<(i%64))
}

// reserve fills an empty freeMask from the lowest word that has a free entry.
func (s *Slab[E]) reserve() {
	c := s.low
	if c == len(s.usage) {
		s.addChunk()
	}
	u := &s.usage[c]
	word := bits.TrailingZeros32(^u.full)
	free := ^u.taken[word]
	for word*64+bits.TrailingZeros64(free) >= len(s.chunks[c].array) {
		s.growArray(c)
	}
	if n := len(s.chunks[c].array); n < 64 {
		free &= 1<<n - 1
	}
	s.freeMask, s.base = free, uint32(c*chunkLen+word*64)
	u.count += uint16(bits.OnesCount64(free))
	u.taken[word] |= free
	if u.taken[word] == math.MaxUint64 {
		u.full |= 1 << word
		if u.full == math.MaxUint32 {
			s.markFull(c)
		}
	}
}

// unreserve empties freeMask into the bitmaps.
func (s *Slab[E]) unreserve() {
	if s.freeMask != 0 {
		s.markFree(s.base, s.freeMask)
	}
	s.freeMask, s.base = 0, 0
}

// markFree marks some entries as free, in the word that has entry i.
func (s *Slab[E]) markFree(i uint32, entries uint64) {
	c, word := int(i>>chunkBits), i%chunkLen/64
	u := &s.usage[c]
	if u.count == chunkLen {
		s.full[c/64] &^= 1 << (c % 64)
		s.low = min(s.low, c)
	}
	u.taken[word] &^= entries
	u.full &^= 1 << word
	u.count -= uint16(bits.OnesCount64(entries))
	if u.count < u.shrinkAt {
		s.sparse = true
	}
	if u.count == 0 && c > 0 {
		s.dropChunk(c)
	}
}

// markFull notes that chunk c, the lowest with room, has filled.
func (s *Slab[E]) markFull(c int) {
	s.full[c/64] |= 1 << (c % 64)
	for word := c / 64; word < len(s.full); word++ {
		if open := ^s.full[word]; open != 0 {
			s.low = word*64 + bits.TrailingZeros64(open)
			return
		}
	}
	s.low = len(s.chunks)
}

func (s *Slab[E]) addChunk() {
	if len(s.chunks) == MaxLen/chunkLen {
		panic("tock: too many timers or tasks pending")
	}
	if len(s.chunks) == len(s.full)*64 {
		s.full = append(s.full, 0)
	}
	s.chunks = append(s.chunks, chunk[E]{})
	s.usage = append(s.usage, usage{})
}

// dropChunk frees the memory of chunk c, which is empty and not the first.
func (s *Slab[E]) dropChunk(c int) {
	if array := s.chunks[c].array; len(array) == chunkLen {
		s.cache.put(s.spare)
		s.spare = array
	}
	s.chunks[c], s.usage[c].shrinkAt = chunk[E]{}, 0
	n := len(s.chunks)
	for n > 1 && s.usage[n-1].count == 0 {
		n--
	}
	s.chunks, s.usage = s.chunks[:n], s.usage[:n]
	if cap(s.usage) > 4*n+16 {
		s.chunks, s.usage = slices.Clone(s.chunks), slices.Clone(s.usage)
	}
}
