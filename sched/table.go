package sched

import (
	"hash/maphash"

	"github.com/tocklib/tock/internal/index"
	"github.com/tocklib/tock/internal/slab"
)

// A table maps keys to pointers. Its zero value is empty. Unlike a map it gives memory
// back, and takes a hash that was computed outside the group's lock.
type table[K comparable, V any] struct {
	index  index.Table[K]
	values slab.Slab[*V]
}

// A slot names an entry of a table, for code that does not have its key.
type slot struct{ hash, number uint32 }

var hashSeed = maphash.MakeSeed()

// hashOf panics over a key that could never be found again. It needs no lock.
func hashOf[K comparable](key K) uint32 {
	require(key == key, "key is not equal to itself") //nolint:gocritic // false for NaN
	return uint32(maphash.Comparable(hashSeed, key))
}

// find returns the value of key, or nil.
func (t *table[K, V]) find(key K, hash uint32) *V {
	if cell := t.index.Find(key, hash); cell != nil {
		return *t.values.At(cell.Number())
	}
	return nil
}

// add gives a value to a key that has none.
func (t *table[K, V]) add(key K, hash uint32, v *V) slot {
	number, value := t.values.Alloc()
	*value = v
	t.index.Insert(key, hash, number, 0)
	return slot{hash, number}
}

func (t *table[K, V]) remove(s slot) {
	t.index.Delete(s.hash, s.number)
	*t.values.At(s.number) = nil
	t.values.Free(s.number)
	if t.values.Sparse() && t.values.Len()%lockedBatch == 0 {
		t.values.Shrink()
	}
}

// keyAt returns the key of an entry, for code that does not know its type.
func (t *table[K, V]) keyAt(s slot) any { return t.index.ByNumber(s.hash, s.number).Key }

// visit calls f for each value, and pause now and then. The table may change during a pause.
func (t *table[K, V]) visit(pause func(), f func(*V)) {
	for n, number := 1, uint32(slab.MaxLen); ; n++ {
		var ok bool
		if number, ok = t.values.Below(number); !ok {
			return
		}
		f(*t.values.At(number))
		if n%lockedBatch == 0 {
			pause()
		}
	}
}
