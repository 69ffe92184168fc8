package slab

import "weak"

const cacheLen = 64

// A chunkCache holds emptied arrays until the next garbage collection. A backlog
// that swells and drains reuses them, and one that is over keeps none.
type chunkCache[E any] []weak.Pointer[[chunkLen]E]

// put stores array, if it is not nil and there is room.
func (c *chunkCache[E]) put(array []E) {
	if array != nil && len(*c) < cacheLen {
		*c = append(*c, weak.Make((*[chunkLen]E)(array)))
	}
}

// take returns a stored array, or else a new one.
func (c *chunkCache[E]) take() []E {
	for len(*c) > 0 {
		last := len(*c) - 1
		array := (*c)[last].Value()
		*c = (*c)[:last]
		if array != nil {
			return array[:]
		}
	}
	return make([]E, chunkLen)
}
