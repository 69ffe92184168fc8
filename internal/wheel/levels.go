package wheel

import "math/bits"

const (
	levelCount = 13
	slotCount  = 64

	// crowdedPages is the number of pages from which a slot is worth cascading ahead
	// of time. A smaller one cascades in some microseconds when it is due.
	crowdedPages = 64
)

// Span is the width of the slots on spanLevel. Once the whole of such a stretch of time
// has passed, its entries become ready without being sorted.
const (
	Span      = 1 << 19
	spanLevel = 4
)

// shift returns the base-2 logarithm of the width of a level's slots.
func shift(level int) uint { return uint(max(5*level-1, 0)) % 64 }

type slot struct {
	list
	earliest int64 // of the keys filed here since the slot was last empty
}

// A level is a ring of slots that starts at the one the cursor is in.
type level struct {
	occupied uint64
	mixed    uint64 // slots that have been given unequal keys
	crowded  uint64 // mixed slots that have grown to crowdedPages
	slots    [slotCount]slot
}

// catchUp moves the cursor to now, unless that would pass a key.
func (w *Wheel[E]) catchUp(now int64) {
	if now < w.next {
		w.cursor = max(w.cursor, now)
	}
}

// levelFor returns the lowest level that reaches key.
func (w *Wheel[E]) levelFor(key int64) int {
	distance := uint64(key - w.cursor)
	if distance < slotCount {
		return 0
	}
	n := int(uint(bits.Len64(distance)-1) / 5)
	if s := shift(n); key>>s-w.cursor>>s >= slotCount {
		n++
	}
	return n
}

// file puts an entry behind all others of its key, which the cursor must not
// have passed.
func (w *Wheel[E]) file(e E, key int64) Place {
	if key == w.cursor && key < w.next {
		return w.pages.pushBack(&w.ready, readyList, e)
	}
	n := w.levelFor(key)
	l, name := w.slotFor(n, key)
	at := w.pages.pushBack(l, name, e)
	w.last = shortcut{key, key, at.Page()}
	if w.levels[n].mixed>>(name%slotCount)&1 != 0 {
		w.last.to |= 1<<shift(n) - 1
	}
	return at
}

// slotFor returns the slot for key on level n, and notes that key is filed there.
func (w *Wheel[E]) slotFor(n int, key int64) (*list, listID) {
	lv := w.levels[n]
	if lv == nil {
		lv = new(level)
		w.levels[n] = lv
	}
	i := uint(key>>shift(n)) % slotCount
	s, bit := &lv.slots[i], uint64(1)<<i
	switch {
	case s.pages == 0:
		s.earliest = key
		lv.occupied |= bit
		w.inUse |= 1 << (uint(n) % 16)
	case key != s.earliest:
		s.earliest = min(s.earliest, key)
		lv.mixed |= bit
	}
	if s.pages >= crowdedPages && n > spanLevel && lv.mixed&^lv.crowded&bit != 0 {
		lv.crowded |= bit
		w.prepareAt = min(w.prepareAt, reachedFromBelow(n, key))
	}
	w.next = min(w.next, key)
	return &s.list, listID(uint(n)*slotCount + i)
}

// reachedFromBelow returns the time from which level n-1 reaches the whole of
// key's slot on level n.
func reachedFromBelow(n int, key int64) int64 { return (key>>shift(n) - 1) << shift(n) }

// detach takes p, which is page n, out of its list.
func (w *Wheel[E]) detach(n Page, p *page[E]) {
	if n == w.last.page {
		w.last.to = Gone
	}
	if p.list == readyList {
		w.pages.unlink(&w.ready, n, p)
		return
	}
	lv, i := w.levels[p.list/slotCount], p.list%slotCount
	s := &lv.slots[i]
	w.pages.unlink(&s.list, n, p)
	if s.pages > 0 {
		return
	}
	lv.occupied &^= 1 << i
	lv.mixed &^= 1 << i
	lv.crowded &^= 1 << i
	if lv.occupied == 0 {
		w.inUse &^= 1 << (p.list / slotCount % 16)
		if w.inUse == 0 {
			w.next, w.prepareAt = Never, Never
		}
	}
}

// first returns the index of the first of the given slots of level n.
func (w *Wheel[E]) first(n int, slots uint64) int {
	start := int(w.cursor >> shift(n) % slotCount)
	return (start + bits.TrailingZeros64(bits.RotateLeft64(slots, -start))) % slotCount
}

// earliest finds the slot with the earliest key, the highest of equals, and
// brings next up to date. It returns a nil slot if all are empty.
func (w *Wheel[E]) earliest() (n int, s *slot, mixed bool) {
	w.next = Never
	for rest := w.inUse; rest != 0; rest &= rest - 1 {
		m := bits.TrailingZeros(rest)
		lv := w.levels[m]
		if i := w.first(m, lv.occupied); lv.slots[i].earliest <= w.next {
			n, s, mixed = m, &lv.slots[i], lv.mixed>>i&1 != 0
			w.next = s.earliest
		}
	}
	return n, s, mixed
}

// onlyLevelDueBy reports whether no level but n has a key up to end.
func (w *Wheel[E]) onlyLevelDueBy(n int, end int64) bool {
	for rest := w.inUse &^ (1 << n); rest != 0; rest &= rest - 1 {
		m := bits.TrailingZeros(rest)
		if lv := w.levels[m]; lv.slots[w.first(m, lv.occupied)].earliest <= end {
			return false
		}
	}
	return true
}

// nextCrowded finds the lowest crowded slot that may cascade by now, and
// brings prepareAt up to date. It returns a nil slot if there is none.
func (w *Wheel[E]) nextCrowded() (int, *slot) {
	w.prepareAt = Never
	for n, lv := range w.levels {
		if lv == nil || lv.crowded == 0 {
			continue
		}
		s := &lv.slots[w.first(n, lv.crowded)]
		w.prepareAt = min(w.prepareAt, reachedFromBelow(n, s.earliest))
		if w.prepareAt <= w.cursor {
			return n, s
		}
	}
	return 0, nil
}
