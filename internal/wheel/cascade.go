package wheel

const (
	// batch is the most pages that Advance moves for each of its two jobs: about
	// 4,000 entries, or some tens of microseconds.
	batch = 320

	// rest is the pause between batches that cascade ahead of time. It is so long that
	// a busy wheel needs no wake-up for them.
	rest = Span
)

// Next returns a time before which Advance has nothing to do.
func (w *Wheel[E]) Next() int64 { return min(w.next, max(w.prepareAt, w.restUntil)) }

// Advance makes ready what is due by now, and cascades crowded slots that nearly
// are. It does a bounded amount of work. If more is due, Next is no later than now.
func (w *Wheel[E]) Advance(now int64) {
	w.expire(now, batch)
	if max(w.prepareAt, w.restUntil) <= now {
		w.prepare(batch)
		w.restUntil = now | (rest - 1) + 1
	}
}

// expire makes ready what is due by now, until it has moved budget pages.
func (w *Wheel[E]) expire(now int64, budget int) {
	for {
		n, s, mixed := w.earliest()
		if s == nil || w.next > now {
			w.catchUp(now)
			return
		}
		if budget <= 0 {
			return
		}
		w.cursor = w.next
		if end := w.next | (1<<shift(n) - 1); n <= spanLevel && end <= now && w.onlyLevelDueBy(n, end) {
			mixed = false // All of the slot is due, and may come out unsorted.
		}
		for ; s.pages > 0 && budget > 0; budget-- {
			if mixed {
				w.cascade(n, s)
			} else {
				w.makeReady(s)
			}
		}
	}
}

// prepare cascades at most budget pages of crowded slots that are nearly due. It is
// never needed for correctness.
func (w *Wheel[E]) prepare(budget int) {
	for {
		n, s := w.nextCrowded()
		if s == nil || budget <= 0 {
			return
		}
		for ; s.pages > 0 && budget > 0; budget-- {
			w.cascade(n, s)
		}
	}
}

// makeReady moves the first page of s to the ready list.
func (w *Wheel[E]) makeReady(s *slot) {
	n := s.first
	p := w.pages.at(n)
	w.detach(n, p)
	w.pages.linkBack(&w.ready, readyList, n, p)
}

// cascade moves the last page of s, a slot of level n, one level down.
func (w *Wheel[E]) cascade(n int, s *slot) {
	lap, last := s.earliest>>shift(n), s.last
	p := w.pages.at(last)
	entries := p.appendLive(w.entries[:0])
	w.owner.Deadlines(last, entries, w.deadlines[:len(entries)])
	w.detach(last, p)
	clear(p.entries[:])
	w.pages.Free(uint32(last))

	for i := len(entries) - 1; i >= 0; i-- {
		switch e, deadline := entries[i], w.deadlines[i]; {
		case deadline == Gone:
			w.len--
		case deadline>>shift(n) == lap:
			l, name := w.slotFor(n-1, deadline)
			w.owner.Moved(e, w.pages.pushFront(l, name, e))
		default: // postponed out of this slot
			w.owner.Moved(e, w.file(e, deadline))
		}
	}
	clear(entries)
}
