package wfq

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTreeAgreesWithASortedList(t *testing.T) {
	for _, origin := range []int64{0, math.MaxInt64 - 20} { // the second wraps around
		random := rand.New(rand.NewPCG(1, 2))
		at := func() vtime { return vtime{origin + random.Int64N(40), random.Uint64N(2) << 63} }
		var (
			tr    tree[int]
			nodes [200]node[int]
			list  []*node[int]
		)
		for range 10_000 {
			n := &nodes[random.IntN(len(nodes))]
			if i := slices.Index(list, n); i >= 0 {
				tr.remove(n)
				list = slices.Delete(list, i, i+1)
			} else {
				n.eligible, n.deadline, n.weight = at(), at(), 1+random.Uint64N(30)
				tr.insert(n)
				i := slices.IndexFunc(list, func(m *node[int]) bool { return n.deadline.before(m.deadline) })
				if i < 0 {
					i = len(list)
				}
				list = slices.Insert(list, i, n)
			}

			now := at()
			var first, eligible, overdue *node[int]
			for _, m := range list {
				first = cmp.Or(first, m)
				if eligible == nil && !now.before(m.eligible) {
					eligible = m
				}
				if !now.before(m.deadline) && (overdue == nil || m.weight > overdue.weight) {
					overdue = m
				}
			}
			if tr.first() != first || tr.firstEligible(now) != eligible || tr.heaviestOverdue(now) != overdue {
				t.Fatalf("the tree and the list of %d nodes disagree at %v", len(list), now)
			}
		}
	}
}

// Every operation follows a path or two from the root, so the height bounds its cost.
func TestTreeStaysShallow(t *testing.T) {
	const size = 100_000
	for name, deadline := range map[string]func(i int) int{
		"rising":  func(i int) int { return i },
		"falling": func(i int) int { return -i },
		"equal":   func(int) int { return 0 },
		"closing": func(i int) int { return (size - i) * (1 - i%2*2) },
	} {
		var tr tree[int]
		nodes := make([]node[int], size)
		for i := range nodes {
			nodes[i].deadline.whole = int64(deadline(i))
			tr.insert(&nodes[i])
			if i%4 == 3 {
				tr.remove(&nodes[i/2])
			}
		}
		if most := int(1.45 * math.Log2(size)); tr.root.height > most {
			t.Errorf("with %s deadlines the height is %d, want at most %d", name, tr.root.height, most)
		}
	}
}
