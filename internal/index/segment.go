package index

const (
	minCells = 8

	// splitCells is the length from which a full segment is split, not doubled. With
	// the smallest cells it is still a whole number of the Go heap's pages.
	splitCells = 2048

	// maxDepth leaves the low bits of a hash to pick the cell, and bounds the
	// directory however badly hashes collide.
	maxDepth = 20
)

// A segment holds the keys whose hashes begin with the same depth bits, by linear
// probing.
type segment[K comparable] struct {
	cells []Cell[K] // a power of two of them, at most three quarters used
	used  int
	depth uint8
}

func newSegment[K comparable](cells int, depth uint8) *segment[K] {
	return &segment[K]{cells: make([]Cell[K], cells), depth: depth}
}

// first returns where the search for a hash begins.
func (s *segment[K]) first(hash uint32) int { return int(hash) & (len(s.cells) - 1) }
func (s *segment[K]) after(i int) int       { return (i + 1) & (len(s.cells) - 1) }

// locate returns where a number is.
func (s *segment[K]) locate(hash, number uint32) int {
	i := s.first(hash)
	for s.cells[i].number != number+1 {
		i = s.after(i)
	}
	return i
}

func (s *segment[K]) put(c Cell[K]) {
	i := s.first(c.hash)
	for s.cells[i].number != 0 {
		i = s.after(i)
	}
	s.cells[i] = c
	s.used++
}

func (s *segment[K]) putAll(cells []Cell[K]) {
	for _, c := range cells {
		if c.number != 0 {
			s.put(c)
		}
	}
}

// remove empties a cell and returns its key.
func (s *segment[K]) remove(gap int) K {
	key := s.cells[gap].Key
	// Close the gap with each later cell whose search passes through it.
	mask := len(s.cells) - 1
	for i := s.after(gap); s.cells[i].number != 0; i = s.after(i) {
		if (i-s.first(s.cells[i].hash))&mask >= (i-gap)&mask {
			s.cells[gap], gap = s.cells[i], i
		}
	}
	s.cells[gap] = Cell[K]{}
	s.used--
	return key
}

func (s *segment[K]) resize(cells int) {
	old := s.cells
	s.cells, s.used = make([]Cell[K], cells), 0
	s.putAll(old)
}
