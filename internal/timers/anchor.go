package timers

import (
	"sync/atomic"
	"unsafe"

	"github.com/tocklib/tock/internal/wheel"
)

// An anchor is what a Timer points at to say where it is. A Timer has one word for
// both its binding and its page, so there is an anchor for each page of each shard.
//
// Stop follows this pointer, and among a million timers must not wait for another cache
// miss. So an anchor is a single byte: its own position in an anchorBlock, which has
// the rest.
type anchor uint8

const anchorBlockLen = 44 // which makes a block one cache line

type anchorBlock struct {
	anchors [anchorBlockLen]anchor
	first   wheel.Page
	binding *binding
	keys    atomic.Pointer[[anchorBlockLen]atomic.Int64] // of the pages of keyed entries; made for the first
}

// newAnchor returns an anchor for timers that are in no page.
func newAnchor(b *binding) *anchor { return &(&anchorBlock{binding: b}).anchors[0] }

func (a *anchor) block() *anchorBlock { return (*anchorBlock)(unsafe.Add(unsafe.Pointer(a), -int(*a))) }
func (a *anchor) binding() *binding   { return a.block().binding }
func (a *anchor) page() wheel.Page    { return a.block().first + wheel.Page(*a) }

// key returns a time by which the page is looked at. It is true only for a keyed entry.
func (a *anchor) key() int64 {
	stepAtKey(a)
	if keys := a.block().keys.Load(); keys != nil {
		return keys[*a].Load()
	}
	return wheel.Never
}

// setKey needs the lock of the anchor's shard.
func (a *anchor) setKey(key int64) {
	step()
	b := a.block()
	if b.keys.Load() == nil {
		b.keys.Store(new([anchorBlockLen]atomic.Int64))
	}
	b.keys.Load()[*a].Store(key)
}

// An anchorTable has the anchors of a shard's pages, which it makes as they are needed.
type anchorTable struct {
	binding binding
	unfiled *anchor // for timers that have not been in a page of this shard
	blocks  []*anchorBlock
}

func (at *anchorTable) of(n wheel.Page) *anchor {
	b := int(n / anchorBlockLen)
	if b >= len(at.blocks) || at.blocks[b] == nil {
		at.makeBlock(b)
	}
	return &at.blocks[b].anchors[n%anchorBlockLen]
}

func (at *anchorTable) makeBlock(b int) {
	for len(at.blocks) <= b {
		at.blocks = append(at.blocks, nil)
	}
	block := &anchorBlock{binding: &at.binding, first: wheel.Page(b * anchorBlockLen)}
	for i := range block.anchors {
		block.anchors[i] = anchor(i)
	}
	at.blocks[b] = block
}

// shrink leaves to the collector the blocks that no timer points at, if there are more
// anchors than timers.
func (at *anchorTable) shrink(timers int) {
	if len(at.blocks) > 16+timers/anchorBlockLen {
		at.blocks = nil
	}
}

func (t *Timer) loadAnchor() *anchor {
	stepAtAnchor(t)
	return (*anchor)(atomic.LoadPointer(&t.anchor))
}

func (t *Timer) storeAnchor(a *anchor) {
	step()
	atomic.StorePointer(&t.anchor, unsafe.Pointer(a))
}
