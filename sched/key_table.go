package sched

import (
	"math/bits"
	"slices"
	"weak"
)

// A keyEntry is the state of a key, with what is needed to find and forget it.
type keyEntry[K comparable] struct {
	next *keyEntry[K] // in its chain
	hash uint64
	key  K
	keyState
	limiter *Limiter[K]
	sweepAt int64 // of the sweep that will look at it; zero if none will
}

// A keyTable holds a Limiter's keys. Its zero value is empty.
//
// It is not a Go map, because a map never gives memory back, and would hash each key
// under the group's lock three times: to find it, to add it and to delete it.
//
// It uses linear hashing, so that no call has to move all the keys. With n chains,
// the low bits of a hash pick the chain: as many bits as n-1 has, or one fewer if that
// gives a chain that does not exist yet. A new chain takes its keys from one other.
type keyTable[K comparable] struct {
	chains []*keyEntry[K]
	len    int

	// In a work queue a key comes and goes with each task, so entries are reused.
	// The pointer is weak so that an idle Limiter loses them at the next collection.
	spares weak.Pointer[[]*keyEntry[K]]
}

const (
	minChains = 8
	maxSpares = 16384

	// The table has between these numbers of chains for each key, once it is large.
	leastChainsPerKey = 2
	mostChainsPerKey  = 16
	shrinkAbove       = 8192 // chains; a smaller table is not worth shrinking
)

// topBit returns the highest power of two that is at most n.
func topBit(n int) int { return 1 << (bits.Len(uint(n)) - 1) }

// chain returns the head of the chain for a hash.
func (t *keyTable[K]) chain(hash uint64) **keyEntry[K] {
	top := topBit(len(t.chains))
	i := int(hash & uint64(2*top-1))
	if i >= len(t.chains) {
		i -= top
	}
	return &t.chains[i]
}

func (t *keyTable[K]) find(key K, hash uint64) *keyEntry[K] {
	if t.len == 0 {
		return nil
	}
	e := *t.chain(hash)
	for e != nil && (e.hash != hash || e.key != key) {
		e = e.next
	}
	return e
}

// add returns a new entry for a key that has none.
func (t *keyTable[K]) add(key K, hash uint64) *keyEntry[K] {
	if t.chains == nil {
		t.chains = make([]*keyEntry[K], minChains)
	}
	t.len++
	for len(t.chains) < t.len*leastChainsPerKey {
		t.addChain()
	}
	e := t.takeSpare()
	e.key, e.hash = key, hash
	t.link(e)
	return e
}

// remove takes e out of the table and clears it.
func (t *keyTable[K]) remove(e *keyEntry[K]) {
	at := t.chain(e.hash)
	for *at != e {
		at = &(*at).next
	}
	*at = e.next
	*e = keyEntry[K]{}
	t.putSpare(e)
	t.len--
	for len(t.chains) > max(shrinkAbove, t.len*mostChainsPerKey) {
		t.removeChain()
	}
}

// takeSpare returns an entry that holds zeros.
func (t *keyTable[K]) takeSpare() *keyEntry[K] {
	spares := t.spares.Value()
	if spares == nil || len(*spares) == 0 {
		return new(keyEntry[K])
	}
	last := len(*spares) - 1
	e := (*spares)[last]
	(*spares)[last], *spares = nil, (*spares)[:last]
	return e
}

func (t *keyTable[K]) putSpare(e *keyEntry[K]) {
	spares := t.spares.Value()
	if spares == nil {
		spares = new([]*keyEntry[K])
		t.spares = weak.Make(spares)
	}
	if len(*spares) < maxSpares {
		*spares = append(*spares, e)
	}
}

func (t *keyTable[K]) addChain() {
	n := len(t.chains)
	t.chains = append(t.chains, nil)
	source := &t.chains[n-topBit(n)]
	first := *source
	*source = nil
	t.linkAll(first)
}

func (t *keyTable[K]) removeChain() {
	n := len(t.chains) - 1
	first := t.chains[n]
	t.chains[n], t.chains = nil, t.chains[:n]
	if n < cap(t.chains)/4 {
		t.chains = slices.Clone(t.chains)
	}
	t.linkAll(first)
}

func (t *keyTable[K]) link(e *keyEntry[K]) {
	head := t.chain(e.hash)
	e.next, *head = *head, e
}

// linkAll links e, and the entries that follow it, each into its own chain.
func (t *keyTable[K]) linkAll(e *keyEntry[K]) {
	for e != nil {
		next := e.next
		t.link(e)
		e = next
	}
}
