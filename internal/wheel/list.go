package wheel

import (
	"math"
	"math/bits"

	"github.com/tocklib/tock/internal/slab"
)

// PageLen is the most entries in a page. A page of numbers is one cache line.
const PageLen = 13

// A Page is the number of a page.
type Page uint32

// A page is a stretch of a list. Removing an entry leaves a gap, which holds the
// zero value. A page that is all gaps is freed.
type page[E comparable] struct {
	next, prev Page   // meaningless at the ends of the list
	live       uint16 // a bit for each element of entries
	list       listID
	entries    [PageLen]E
}

// A list is a double-ended queue of entries. Its zero value is empty.
type list struct {
	first, last Page
	pages       uint32
}

// A listID names a slot, as level*slotCount + index, or the ready list.
type listID uint16

const readyList listID = math.MaxUint16

// A Place is where an entry stands in a wheel: a page, and a position in it.
type Place uint32

// Nowhere is the Place of no entry.
const Nowhere Place = math.MaxUint32

func placeAt(n Page, i int) Place { return Place(n<<4) | Place(i) }
func (p Place) position() int     { return int(p & 15) }

// Page returns the page that p is in.
func (p Place) Page() Page { return Page(p >> 4) }

// pager keeps the pages of many lists.
type pager[E comparable] struct{ slab.Slab[page[E]] }

func (ps *pager[E]) at(n Page) *page[E] { return ps.At(uint32(n)) }

// append puts e behind the other entries of page n, if there is room.
func (ps *pager[E]) append(n Page, e E) (Place, bool) {
	p := ps.at(n)
	i := bits.Len16(p.live)
	if i >= PageLen {
		return Nowhere, false
	}
	p.entries[i] = e
	p.live |= 1 << i
	return placeAt(n, i), true
}

func (ps *pager[E]) pushBack(l *list, name listID, e E) Place {
	if l.pages > 0 {
		if at, ok := ps.append(l.last, e); ok {
			return at
		}
	}
	n, p := ps.Alloc()
	p.entries[0], p.live = e, 1
	ps.linkBack(l, name, Page(n), p)
	return placeAt(Page(n), 0)
}

func (ps *pager[E]) pushFront(l *list, name listID, e E) Place {
	if l.pages > 0 {
		p := ps.at(l.first)
		if i := bits.TrailingZeros16(p.live) - 1; i >= 0 {
			p.entries[i] = e
			p.live |= 1 << i
			return placeAt(l.first, i)
		}
	}
	const i = PageLen - 1
	n, p := ps.Alloc()
	p.entries[i], p.live = e, 1<<i
	ps.linkFront(l, name, Page(n), p)
	return placeAt(Page(n), i)
}

// linkBack makes p, which is page n, the last of l.
func (ps *pager[E]) linkBack(l *list, name listID, n Page, p *page[E]) {
	p.list, p.prev = name, l.last
	if l.pages == 0 {
		l.first = n
	} else {
		ps.at(l.last).next = n
	}
	l.last = n
	l.pages++
}

// linkFront makes p, which is page n, the first of l.
func (ps *pager[E]) linkFront(l *list, name listID, n Page, p *page[E]) {
	p.list, p.next = name, l.first
	if l.pages == 0 {
		l.last = n
	} else {
		ps.at(l.first).prev = n
	}
	l.first = n
	l.pages++
}

// unlink takes p, which is page n, out of l.
func (ps *pager[E]) unlink(l *list, n Page, p *page[E]) {
	l.pages--
	switch n {
	case l.first:
		l.first = p.next
	case l.last:
		l.last = p.prev
	default:
		ps.at(p.prev).next = p.next
		ps.at(p.next).prev = p.prev
	}
}

// each yields the entries of l in order, and reports whether it came to the end.
func (ps *pager[E]) each(l list, yield func(E, Place) bool) bool {
	for n := l.first; l.pages > 0; l.pages-- {
		p := ps.at(n)
		for live := p.live; live != 0; live &= live - 1 {
			if i := bits.TrailingZeros16(live); !yield(p.entries[i], placeAt(n, i)) {
				return false
			}
		}
		n = p.next
	}
	return true
}

// prefetch reads each cache line of p. The caller must use the result, or the reads are
// compiled away.
func (p *page[E]) prefetch() uint16 {
	if p == nil || p.entries[PageLen/2-1] == p.entries[PageLen-1] {
		return 0
	}
	return p.live
}

// find returns the position of e, which is not the zero value, or -1. It looks at every
// entry, which is quicker than a mispredicted exit from the loop.
func (p *page[E]) find(e E) int {
	at := -1
	if p == nil {
		return at
	}
	for i := range &p.entries {
		if p.entries[i] == e {
			at = i
		}
	}
	return at
}

// appendLive appends the entries of p to dst, in order.
func (p *page[E]) appendLive(dst []E) []E {
	for live := p.live; live != 0; live &= live - 1 {
		dst = append(dst, p.entries[bits.TrailingZeros16(live)])
	}
	return dst
}
