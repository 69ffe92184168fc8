package engine

import (
	"iter"
	"maps"
)

const (
	blockLen = 127 // with its count and the allocator's header, 127 interfaces fill 2 KiB

	// A block that is left with this many values gives them to the map.
	sparseBlockLen = 4
)

// A Column gives some of a queue's items a second value, so that the others
// need not pay for it. Its zero value is empty.
type Column[V comparable] struct {
	blocks []*block[V]
	spare  *block[V]

	rest      map[ID]V // the last values of blocks that were freed
	restPeak  int
	iterating int // loops over All, during which values stay where they are
}

type block[V comparable] struct {
	count  int
	values [blockLen]V
}

// Put gives a value other than zero to an item that has none.
func (c *Column[V]) Put(id ID, v V) {
	b := int(id / blockLen)
	for len(c.blocks) <= b {
		c.blocks = append(c.blocks, nil)
	}
	if c.blocks[b] == nil {
		if c.spare == nil {
			c.spare = new(block[V])
		}
		c.blocks[b], c.spare = c.spare, nil
	}
	c.blocks[b].values[id%blockLen] = v
	c.blocks[b].count++
}

// Get returns the value of an item, or zero if it has none.
func (c *Column[V]) Get(id ID) V {
	var zero V
	if int(id/blockLen) >= len(c.blocks) {
		return zero
	}
	if b := c.blocks[id/blockLen]; b != nil && b.values[id%blockLen] != zero {
		return b.values[id%blockLen]
	}
	return c.rest[id]
}

// Delete takes away the value of an item that has one.
func (c *Column[V]) Delete(id ID) {
	var zero V
	n := id / blockLen
	b := c.blocks[n]
	if b == nil || b.values[id%blockLen] == zero {
		c.deleteFromRest(id)
		return
	}
	b.values[id%blockLen] = zero
	b.count--
	if b.count == sparseBlockLen && n > 0 && c.iterating == 0 {
		c.moveToRest(b, n*blockLen)
	}
	if b.count == 0 {
		c.blocks[n], c.spare = nil, b
	}
}

// moveToRest empties b, whose first value is that of the given item.
func (c *Column[V]) moveToRest(b *block[V], first ID) {
	if c.rest == nil {
		c.rest = map[ID]V{}
	}
	var zero V
	for i, v := range &b.values {
		if v != zero {
			c.rest[first+ID(i)], b.values[i] = v, zero
		}
	}
	b.count, c.restPeak = 0, max(c.restPeak, len(c.rest))
}

func (c *Column[V]) deleteFromRest(id ID) {
	delete(c.rest, id)
	if c.restPeak > 64 && len(c.rest) < c.restPeak/4 && c.iterating == 0 { // a map does not shrink
		c.rest, c.restPeak = maps.Collect(maps.All(c.rest)), len(c.rest)
	}
}

// Shrink frees what an empty column has left from a burst.
func (c *Column[V]) Shrink() {
	if len(c.blocks) > 16 {
		c.blocks, c.rest, c.restPeak = nil, nil, 0
	}
}

// All yields every value. The loop may Delete.
func (c *Column[V]) All() iter.Seq[V] {
	return func(yield func(V) bool) {
		c.iterating++
		defer func() { c.iterating = max(c.iterating-1, 0) }() // the loop may have zeroed c
		var zero V
		for _, b := range c.blocks {
			for i := 0; b != nil && i < blockLen; i++ {
				if v := b.values[i]; v != zero && !yield(v) {
					return
				}
			}
		}
		for _, v := range c.rest {
			if !yield(v) {
				return
			}
		}
	}
}
