// Package index is a hash table from keys to numbered deadlines.
//
// Unlike a map it takes a hash that its caller has already, finds a key with one
// cache miss, deletes by number, and shrinks as it empties.
package index

import "slices"

// A Table holds keys, each with a number under MaxUint32 and a deadline. Its zero
// value is empty.
//
// It grows and shrinks by extendible hashing: the high bits of a hash pick a segment
// from a directory. A segment that fills is split in two, and two that empty are
// merged, so no call moves more than some 1,500 keys.
type Table[K comparable] struct {
	// KeepsSegment stops the shrinking at one full-sized segment, for keys that come and
	// go in waves.
	KeepsSegment bool

	directory []*segment[K] // 1<<depth of them; a shallower segment stands in several places
	depth     uint8
	deepest   int // segments of that depth
}

// A Cell is a key's place in a Table. It is good until the next Insert or Delete.
type Cell[K comparable] struct {
	Key      K
	Deadline int64
	hash     uint32
	number   uint32 // plus one; zero in an empty cell
}

// Number returns the number that the key was inserted with.
func (c *Cell[K]) Number() uint32 { return c.number - 1 }

// slot returns the place in the directory for a hash.
func (t *Table[K]) slot(hash uint32) int { return int(uint64(hash) << (t.depth % 64) >> 32) }

// Find returns the cell of key, or nil.
func (t *Table[K]) Find(key K, hash uint32) *Cell[K] {
	if t.directory == nil {
		return nil
	}
	s := t.directory[t.slot(hash)]
	for i := s.first(hash); s.cells[i].number != 0; i = s.after(i) {
		if c := &s.cells[i]; c.hash == hash && c.Key == key {
			return c
		}
	}
	return nil
}

// ByNumber returns the cell of a number that was inserted under hash.
func (t *Table[K]) ByNumber(hash, number uint32) *Cell[K] {
	s := t.directory[t.slot(hash)]
	return &s.cells[s.locate(hash, number)]
}

// Insert adds a key and a number that are not in the table.
func (t *Table[K]) Insert(key K, hash, number uint32, deadline int64) {
	if t.directory == nil {
		t.directory, t.deepest = []*segment[K]{newSegment[K](minCells, 0)}, 1
	}
	s := t.directory[t.slot(hash)]
	for s.used >= len(s.cells)/4*3 {
		if len(s.cells) < splitCells || s.depth == maxDepth {
			s.resize(2 * len(s.cells))
		} else {
			t.split(s, hash)
			s = t.directory[t.slot(hash)]
		}
	}
	s.put(Cell[K]{key, deadline, hash, number + 1})
}

// Delete removes a number that was inserted under hash, and returns its key.
func (t *Table[K]) Delete(hash, number uint32) K {
	s := t.directory[t.slot(hash)]
	key := s.remove(s.locate(hash, number))
	for merged := true; merged && s.used < splitCells/8; {
		merged = t.merge(s, hash)
	}
	if s.used < len(s.cells)/16 && len(s.cells) > minCells && (s.depth > 0 || !t.KeepsSegment) {
		s.resize(max(minCells, len(s.cells)/4))
	}
	return key
}

// span returns the places in the directory of the segment of a depth that hash is in.
func (t *Table[K]) span(hash uint32, depth uint8) []*segment[K] {
	n := 1 << (t.depth - depth)
	return t.directory[t.slot(hash)&^(n-1):][:n]
}

// split replaces s, the segment of hash, with two.
func (t *Table[K]) split(s *segment[K], hash uint32) {
	if s.depth == t.depth {
		doubled := make([]*segment[K], 2*len(t.directory))
		for i := range doubled {
			doubled[i] = t.directory[i/2]
		}
		t.directory, t.depth, t.deepest = doubled, t.depth+1, 0
	}
	halves := [2]*segment[K]{newSegment[K](len(s.cells), s.depth+1), newSegment[K](len(s.cells), s.depth+1)}
	for _, c := range s.cells {
		if c.number != 0 {
			halves[c.hash>>(31-s.depth)&1].put(c)
		}
	}
	span := t.span(hash, s.depth)
	for i := range span {
		span[i] = halves[2*i/len(span)]
	}
	if s.depth+1 == t.depth {
		t.deepest += 2
	}
}

// merge moves into s, the segment of hash, the keys of its other half, if that has
// not been split and both are nearly empty. It reports whether it did.
func (t *Table[K]) merge(s *segment[K], hash uint32) bool {
	if s.depth == 0 {
		return false
	}
	other := t.directory[t.slot(hash^1<<(32-s.depth))]
	if other.depth != s.depth || s.used+other.used > splitCells/4 {
		return false
	}
	for s.used+other.used > len(s.cells)/2 {
		s.resize(2 * len(s.cells))
	}
	s.putAll(other.cells)
	s.depth--
	span := t.span(hash, s.depth)
	for i := range span {
		span[i] = s
	}
	if other.depth == t.depth {
		t.deepest -= 2
	}
	if t.deepest == 0 {
		t.halveDirectory()
	}
	return true
}

func (t *Table[K]) halveDirectory() {
	n := len(t.directory) / 2
	t.depth--
	for i := range n {
		t.directory[i] = t.directory[2*i]
		if t.directory[i].depth == t.depth {
			t.deepest++
		}
	}
	t.directory = slices.Clone(t.directory[:n])
}
