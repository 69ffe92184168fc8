package timers

import (
	"slices"
	"testing"
)

func TestLoopPicksOnlyItsOwnTimersAndAllOfThem(t *testing.T) {
	const from, to, steps = 10, 110, 5000
	for _, inTurn := range []bool{false, true} {
		var picked []int
		s := server{inTurn: inTurn, step: func(ops []Op) {
			for _, op := range ops {
				picked = append(picked, op.Timer)
			}
		}}
		s.loop(from, to)(steps)
		if len(picked) != steps || slices.IsSorted(picked[:to-from]) != inTurn {
			t.Errorf("in turn %v: %d steps, beginning %v", inTurn, len(picked), picked[:5])
		}
		slices.Sort(picked)
		if distinct := slices.Compact(picked); len(distinct) != to-from || distinct[0] != from || slices.Max(distinct) != to-1 {
			t.Errorf("in turn %v: picked %v", inTurn, distinct)
		}
	}
}

func TestEachVisitingOrderHasEveryTimerOnce(t *testing.T) {
	ascending, orders := visitingOrders(1000, true)[0], visitingOrders(1000, false)
	for i, order := range orders {
		if !slices.Equal(slices.Sorted(slices.Values(order)), ascending) || slices.Equal(order, orders[(i+1)%len(orders)]) {
			t.Fatalf("order %d is no permutation, or is the same as the next", i)
		}
	}
}

// A step that left timers in another state than it says would time other work.
func TestStepsLeaveTheSameTimersArmedInBothLibraries(t *testing.T) {
	for _, step := range serveSteps {
		for _, l := range []Library{tockLibrary(), timeLibrary()} {
			p := l.Population(2)
			p.Start(0, RequestTimeout)
			p.Start(1, RequestTimeout)
			step.of(p)([]Op{{0, RequestTimeout}, {1, RequestTimeout}, {1, RequestTimeout}})
			if first, second := p.Stop(0), p.Stop(1); first == step.halfStopped || !second {
				t.Errorf("%s on %s: armed after one step %v, after two %v", step.name, l.Name, first, second)
			}
		}
	}
}
