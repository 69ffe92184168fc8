package wheel

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// A node is an entry that keeps its own deadline and place.
type node struct {
	deadline  int64
	age       int // how many went in before it
	place     Place
	postponed bool
	gone      bool
}

// nodes is the owner of a wheel of nodes.
type nodes struct {
	Wheel[*node]
	added int
}

func newWheel() *nodes {
	w := new(nodes)
	w.Init(w)
	return w
}

func (*nodes) Deadlines(n Page, entries []*node, deadlines []int64) {
	for i, e := range entries {
		if e.place.Page() != n {
			panic("an entry does not know its page")
		}
		deadlines[i] = e.deadline
		if e.gone {
			deadlines[i] = Gone
		}
	}
}

func (*nodes) Moved(e *node, to Place) { e.place = to }
func (*nodes) Prefetch([]*node)        {}

func (w *nodes) add(now, deadline int64) *node {
	e := &node{deadline: deadline, age: w.added}
	w.added++
	e.place = w.Add(now, deadline, e)
	return e
}

// due returns the nodes that are due by now, in the order they come out.
func (w *nodes) due(now int64, budget int) []*node {
	var due []*node
	for {
		w.expire(now, budget)
		for w.Ready() {
			switch e, _ := w.Pop(); {
			case e.gone:
			case e.deadline > now:
				e.place = w.Add(now, e.deadline, e)
			default:
				due = append(due, e)
			}
		}
		if w.next > now {
			return due
		}
	}
}

// checkInvariants walks the whole wheel.
func checkInvariants(t *testing.T, w *nodes) {
	t.Helper()
	filed, pages := 0, 0
	walk := func(l list, name listID, earliest int64) {
		for n, i := l.first, uint32(0); i < l.pages; i++ {
			p := w.pages.at(n)
			if last := n == l.last; p.list != name || p.live == 0 || last != (i == l.pages-1) || !last && w.pages.at(p.next).prev != n {
				t.Fatalf("page %d of list %d is broken: %+v", n, name, *p)
			}
			for j, e := range p.entries {
				switch {
				case (e != nil) != (p.live>>j&1 != 0):
					t.Fatalf("live is wrong about position %d of page %d", j, n)
				case e == nil:
				case e.place != placeAt(n, j):
					t.Fatalf("node %+v does not know its place, page %d position %d", *e, n, j)
				case e.deadline < earliest:
					t.Fatalf("deadline %d is filed under the later key %d", e.deadline, earliest)
				default:
					filed++
				}
			}
			n = p.next
			pages++
		}
	}
	walk(w.ready, readyList, 0)
	for n, lv := range w.levels {
		if (lv != nil && lv.occupied != 0) != (w.inUse>>n&1 != 0) {
			t.Fatalf("inUse is wrong about level %d", n)
		}
		if lv == nil {
			continue
		}
		if lv.crowded&^lv.mixed != 0 || lv.mixed&^lv.occupied != 0 {
			t.Fatalf("level %d: crowded, mixed and occupied do not nest", n)
		}
		for i, s := range lv.slots {
			if (s.pages > 0) != (lv.occupied>>i&1 != 0) {
				t.Fatalf("occupied is wrong about slot %d of level %d", i, n)
			}
			if s.pages == 0 {
				continue
			}
			lap := s.earliest >> shift(n)
			if s.earliest < w.cursor || s.earliest < w.next || lap%slotCount != int64(i) || lap-w.cursor>>shift(n) >= slotCount {
				t.Fatalf("slot %d of level %d has key %d; cursor %d, next %d", i, n, s.earliest, w.cursor, w.next)
			}
			if lv.crowded>>i&1 != 0 && max(reachedFromBelow(n, s.earliest), w.cursor) < w.prepareAt {
				t.Fatalf("prepareAt overlooks slot %d of level %d", i, n)
			}
			walk(s.list, listID(n*slotCount+i), s.earliest)
		}
	}
	if filed != w.Len() || pages != w.pages.Len() {
		t.Fatalf("%d nodes of %d found, and %d pages of %d", filed, w.Len(), pages, w.pages.Len())
	}
}

// model is a wheel made of a sorted slice.
type model []*node

func (m *model) insert(e *node) {
	i, _ := slices.BinarySearchFunc(*m, e.deadline, func(e *node, d int64) int {
		return cmp.Or(cmp.Compare(e.deadline, d), -1) // after its equals
	})
	*m = slices.Insert(*m, i, e)
}

func (m *model) take(r *rand.Rand) *node {
	i := r.IntN(len(*m))
	e := (*m)[i]
	*m = slices.Delete(*m, i, i+1)
	return e
}

// span draws a length of time of any magnitude, often at the edge of a level.
func span(r *rand.Rand, maxBits int) int64 {
	power := int64(1) << r.IntN(maxBits+1)
	if r.IntN(2) == 0 {
		return power + r.Int64N(3) - 1
	}
	return r.Int64N(power + 1)
}

// checkOrder fails if a node has overtaken one that it must not.
func checkOrder(t *testing.T, got []*node) {
	for i, first := range got {
		for _, second := range got[i+1 : min(i+200, len(got))] {
			unsorted := first.deadline/Span == second.deadline/Span
			if second.deadline <= first.deadline && second.age < first.age || second.deadline < first.deadline && !unsorted {
				t.Fatalf("%+v came before %+v", *first, *second)
			}
		}
	}
}

func TestWheelMatchesSortedSlice(t *testing.T) {
	for seed := range uint64(100) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { compareWithSortedSlice(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

func compareWithSortedSlice(t *testing.T, r *rand.Rand) {
	w, now := newWheel(), span(r, 60)
	var m model
	add := func(deadline int64) { m.insert(w.add(now, deadline)) }
	expireAll := func() {
		got := w.due(now, 1+r.IntN(100))
		var want []*node
		for ; len(m) > 0 && m[0].deadline <= now; m = m[1:] {
			want = append(want, m[0])
		}
		byAge := func(a, b *node) int { return a.age - b.age }
		if !slices.Equal(slices.SortedFunc(slices.Values(got), byAge), slices.SortedFunc(slices.Values(want), byAge)) {
			t.Fatalf("at %d got %d nodes, want %d, or others", now, len(got), len(want))
		}
		checkOrder(t, slices.DeleteFunc(got, func(e *node) bool { return e.postponed }))
	}
	actions := []func(){
		func() { add(now + span(r, 61)) },
		func() { // a crowd
			from, step := now+span(r, 40), span(r, 20)
			for range min(crowdedPages*PageLen+100, 3000-len(m)) {
				add(from + step*r.Int64N(50))
			}
		},
		func() { now += span(r, 42) },
		func() { // wait for an event
			if at := w.Next(); at < now+1<<50 {
				now = max(now, at)
			}
			w.expire(now, r.IntN(21))
			w.prepare(r.IntN(101))
		},
		func() { w.Shrink() },
		expireAll,
	}
	onANode := []func(){
		func() { add(max(now, m[r.IntN(len(m))].deadline)) },
		func() { w.Remove(m.take(r).place) },
		func() {
			e := m.take(r)
			w.RemoveEach([]*node{e}, []Page{e.place.Page()})
		},
		func() { // remove from the wrong page
			e, n := m[r.IntN(len(m))], Page(span(r, 12))
			if w.Holds(n, e) != (n == e.place.Page()) {
				t.Fatalf("Holds is wrong about page %d", n)
			}
			if n != e.place.Page() {
				w.RemoveEach([]*node{e}, []Page{n})
			}
		},
		func() { m.take(r).gone = true },
		func() {
			e := m.take(r)
			e.deadline, e.postponed = max(e.deadline, now+span(r, 61)), true
			m.insert(e)
		},
	}
	for range 1 + r.IntN(100) {
		if i := r.IntN(len(actions) + len(onANode)); i < len(actions) {
			actions[i]()
		} else if len(m) > 0 {
			onANode[i-len(actions)]()
		}
		checkInvariants(t, w)
		if len(m) > 0 && !w.Ready() && w.Next() > m[0].deadline {
			t.Fatalf("Next is %d, after the deadline %d", w.Next(), m[0].deadline)
		}
	}
	now = Never - 1
	expireAll()
	if w.Len() != 0 {
		t.Fatalf("%d nodes are left", w.Len())
	}
}

func TestLevelEdgesAreNeitherEarlyNorALapLate(t *testing.T) {
	for n := range levelCount - 1 {
		width := int64(1) << shift(n)
		for position := range int64(slotCount) {
			for _, start := range []int64{position * width, position*width + width - 1} {
				for _, reach := range []int64{width, slotCount / 2 * width, slotCount * width} {
					for delay := max(1, reach-1); delay <= reach+1; delay++ {
						w := newWheel()
						first := w.add(start, start+delay)
						w.add(start, start+delay+1) // so that the slot must cascade
						if got := w.due(start+delay-1, 1); got != nil {
							t.Fatalf("delay %d from %d: %v came early", delay, start, got)
						}
						if got := w.due(start+delay, 1); !slices.Equal(got, []*node{first}) {
							t.Fatalf("delay %d from %d: got %v, want only the first", delay, start, got)
						}
					}
				}
			}
		}
	}
}

func TestPrepareLeavesNothingToCascadeWhenDue(t *testing.T) {
	const count, start = 100_000, 100 << 30
	w, rng := newWheel(), rand.New(rand.NewPCG(1, 2))
	for range count {
		w.add(0, start+rng.Int64N(200*Span))
	}
	for fired := 0; fired < count; {
		now := w.Next() | (Span - 1)
		if n, s, _ := w.earliest(); n > spanLevel && s.pages >= crowdedPages && s.earliest <= now {
			t.Fatalf("a slot of %d pages must cascade at its deadline", s.pages)
		}
		fired += len(w.due(now, 1000))
		w.Advance(now)
	}
}
