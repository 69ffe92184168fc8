package wfq

import (
	"fmt"
	"math"
	"testing"
	"time"
)

func TestLagIsBoundedAmongAFixedSet(t *testing.T) {
	for _, servers := range []int{1, 2, 8, 32} {
		var least, most float64
		for seed := range uint64(20) {
			m := newModel(servers, seed)
			m.watch(m.addRandom(2 + m.random.IntN(60))...)
			m.run(3000 * turn / time.Duration(servers))
			for _, c := range m.watched {
				least, most = min(least, c.least), max(most, c.most)
			}
		}
		if bound := float64(servers) + 1e-6; least < -bound || most > bound {
			t.Errorf("on %d servers, lag ranged from %.2f to %.2f turns", servers, least, most)
		}
	}
}

func TestFlowKeepsItsShareWhenACrowdArrives(t *testing.T) {
	const crowd = 1000
	for name, light := range map[string]func(m *model){
		"stays":            func(m *model) { m.add(&client{weight: 1}, 1) },
		"leaves":           func(m *model) { m.add(&client{weight: 1, left: leave}, 1) },
		"leaves at random": func(m *model) { m.add(&client{weight: 1, lengths: m.upTo(turn), left: leave}, 1) },
		"is replaced":      func(m *model) { m.addReplaced(client{weight: 1}) },
		"is urgent":        func(m *model) { m.add(&client{weight: 1, urgent: true, lengths: always(shortTurn)}, 1) },
	} {
		for _, servers := range []int{1, 2, 8} {
			for _, weight := range []int{1, 50, 2500} {
				m := newModel(servers, 1)
				c := m.add(&client{weight: weight}, servers+1)
				m.run(20 * ms)
				for range crowd {
					light(m)
				}
				m.run(turn) // for the turns that began before
				m.watch(c)
				m.run(3 * crowd * turn / time.Duration(servers))

				apart := turn * time.Duration(crowd+weight) / time.Duration(weight*servers)
				bound := inTurns(m.allowance) + 2
				if weight == 1 {
					// As a crowd of equals leaves, the last to be served is due 1/n + … + 1/2 turns.
					bound = max(bound, math.Log(crowd))
				}
				if c.longestStop > 2*apart+m.allowance/time.Duration(servers)+turn || c.shortfall > bound {
					t.Errorf("%d servers, a crowd that %s: weight %d fell short by %.1f turns and stopped for %v; its turns are %v apart",
						servers, name, weight, c.shortfall, c.longestStop, apart)
				}
			}
		}
	}
}

func TestSharesHoldWhileFlowsComeAndGo(t *testing.T) {
	for _, servers := range []int{1, 2, 8} {
		for seed := range uint64(30) {
			m := newModel(servers, seed)
			m.watch(m.addRandom(1 + m.random.IntN(8))...)
			for range 20 {
				weight := m.randomWeight()
				for range m.random.IntN(1 << m.random.IntN(10)) {
					m.add(&client{weight: weight, lengths: m.upTo(turn), left: leave}, 1+m.random.IntN(3))
				}
				m.run(m.upTo(400 * turn / time.Duration(servers))())
			}
			for _, c := range m.watched {
				if c.shortfall > inTurns(m.allowance) {
					t.Errorf("%d servers, seed %d: weight %d fell short by %.1f turns", servers, seed, c.weight, c.shortfall)
				}
			}
		}
	}
}

func wantRatio(t *testing.T, a, b *client, want float64) {
	t.Helper()
	if got := float64(a.served) / float64(b.served); !(math.Abs(got/want-1) < 0.03) {
		t.Errorf("they were served %v and %v, want a ratio of %v", a.served, b.served, want)
	}
}

func TestExtremeWeightsShareInProportion(t *testing.T) {
	m := newModel(2, 1)
	a, b := m.add(&client{weight: math.MaxInt}, 2), m.add(&client{weight: math.MaxInt / 4}, 2)
	for range 5 { // the sum no longer fits in 64 bits
		m.add(&client{weight: math.MaxInt}, 2)
	}
	m.watch(a, b)
	m.run(3000 * turn)
	wantRatio(t, a, b, 4)
	if a.shortfall > 3 {
		t.Errorf("one fell short by %.1f turns", a.shortfall)
	}
}

func TestSharesSurviveTheWrapOfVirtualTime(t *testing.T) {
	m := newModel(2, 1)
	m.now.whole = math.MaxInt64 - int64(50*turn)
	a, b := m.add(&client{weight: 3}, 2), m.add(&client{weight: 1}, 2)
	m.run(300 * turn)
	wantRatio(t, a, b, 3)
}

func TestWhatAFlowCannotUseIsSharedAndNotSavedUp(t *testing.T) {
	m := newModel(4, 1)
	single := m.add(&client{weight: 1000}, 1)
	a, b := m.add(&client{weight: 2}, 4), m.add(&client{weight: 1}, 4)
	m.run(1000 * turn)
	wantRatio(t, single, b, 1)
	wantRatio(t, a, b, 2)

	equal := m.add(&client{weight: 1000}, 4)
	m.give(single, 3)
	m.watch(equal)
	m.run(100 * turn)
	if equal.shortfall > inTurns(m.allowance) {
		t.Errorf("its equal then fell short by %.1f turns", equal.shortfall)
	}
}

func TestFlowThatReturnsKeepsItsDebtAndOnlyAMomentsSavings(t *testing.T) {
	m := newModel(1, 1)
	c := m.add(&client{weight: 1, left: leave}, 1)
	m.add(&client{weight: 1}, 1)
	m.run(turn)
	m.Join(&c.flow, false)
	if m.Lag(&c.flow) != -turn/2 {
		t.Errorf("straight after its turn its lag is %v, want %v", m.Lag(&c.flow), -turn/2)
	}
	m.run(100 * turn)
	for _, tt := range []struct {
		resumes bool
		want    time.Duration
	}{{true, m.allowance}, {false, 0}} {
		m.Join(&c.flow, tt.resumes)
		if got := m.Lag(&c.flow); got != tt.want {
			t.Errorf("with resumes %v its lag is %v, want %v", tt.resumes, got, tt.want)
		}
	}
}

func TestSetWeightKeepsTheLag(t *testing.T) {
	m := newModel(1, 1)
	a, b := m.add(&client{weight: 1}, 1), m.add(&client{weight: 1}, 1)
	m.run(turn)
	m.SetWeight(&a.flow, 3000)
	m.SetWeight(&b.flow, 1000)
	if la, lb := m.Lag(&a.flow), m.Lag(&b.flow); la != -turn/2 || lb != turn/2 {
		t.Errorf("the lags are %v and %v, want half a turn each way", la, lb)
	}
	m.run(1000 * turn)
	wantRatio(t, a, b, 3)
}

func TestOneOverrunIsPaidInParts(t *testing.T) {
	m := newModel(1, 1)
	turns := 0
	c := m.add(&client{weight: 1, lengths: func() time.Duration {
		if turns++; turns == 3 {
			return 6 * turn
		}
		return turn
	}}, 1)
	other := m.add(&client{weight: 19}, 1)
	m.watch(c, other)
	m.run(2000 * turn)
	if apart := 20 * turn; c.longestStop > 2*apart || math.Abs(c.lag) > 1 {
		t.Errorf("it stopped for %v, with turns %v apart, and ended with a lag of %.1f turns", c.longestStop, apart, c.lag)
	}
}

func TestSteadyOverrunsGainNoShare(t *testing.T) {
	m := newModel(1, 1)
	a, b := m.add(&client{weight: 1, lengths: always(5 * turn)}, 1), m.add(&client{weight: 1}, 1)
	m.run(2000 * turn)
	wantRatio(t, a, b, 1)
}

func TestHeavierFlowsThatOverrunAndLeaveStarveNobody(t *testing.T) {
	for _, servers := range []int{1, 2, 8} {
		const others, length = 50, 3 * turn
		m := newModel(servers, 1)
		c := m.add(&client{weight: 1}, 1)
		for range others {
			m.addReplaced(client{weight: 2, lengths: always(length)})
		}
		m.watch(c)
		apart := 2 * others * length / time.Duration(servers)
		m.run(20 * apart)
		if c.longestStop > 2*apart {
			t.Errorf("on %d servers it stopped for %v; its turns are %v apart", servers, c.longestStop, apart)
		}
	}
}

func TestUrgentFlowGoesEarlyButGainsNoShare(t *testing.T) {
	m := newModel(1, 1)
	others := m.addRandom(20)
	m.run(100 * turn)
	c := m.add(&client{weight: others[0].weight, urgent: true, lengths: always(shortTurn)}, 1)
	if next, early := m.Next(); next != c || !early {
		t.Error("it is not next")
	}
	m.watch(c, others[0])
	m.run(2000 * turn)
	if c.least < -leadTurns-1 || c.most > 1 {
		t.Errorf("its lag ranged from %.1f to %.1f turns", c.least, c.most)
	}
}

func TestManyOccasionalUrgentFlowsDistortNoShare(t *testing.T) {
	m := newModel(1, 1)
	a, b := m.add(&client{weight: 3}, 1), m.add(&client{weight: 1}, 1)
	urgent := make([]*client, 40)
	for i := range urgent {
		urgent[i] = m.add(&client{weight: 1, urgent: true, lengths: always(40 * us), left: leave}, 1)
	}
	for range 500 {
		for _, c := range urgent {
			m.give(c, 1)
			if next, early := m.Next(); !next.urgent || !early {
				t.Fatalf("at %v, a flow that uses little is not early", m.clock)
			}
		}
		for m.urgent.root != nil {
			m.run(1)
		}
		m.run(turn)
	}
	wantRatio(t, a, b, 3)
}

func TestLightFlowsCannotUseUpTheCreditOfAHeavyOne(t *testing.T) {
	m := newModel(1, 1)
	m.add(&client{weight: 1e6}, 1)
	for range 100 {
		m.add(&client{weight: 1, urgent: true, lengths: always(shortTurn)}, 1)
	}
	m.run(100 * turn)
	if _, early := m.Next(); early {
		t.Error("the light flows still go early")
	}
	c := m.add(&client{weight: 1e6, urgent: true, lengths: always(shortTurn)}, 1)
	if next, early := m.Next(); next != c || !early {
		t.Error("the heavy flow does not go early")
	}
	m.watch(c)
	m.run(3 * turn)
	if c.served > 2*turn {
		t.Errorf("it had %v of %v", c.served, 3*turn)
	}
}

func BenchmarkTurn(b *testing.B) {
	for _, flows := range []int{1, 100, 100_000} {
		b.Run(fmt.Sprint(flows, " flows"), func(b *testing.B) {
			var q Queue[*client]
			q.Configure(turn, shortTurn, 2*turn)
			for i := range flows {
				c := new(client)
				c.flow.Init(c, 1+i%10)
				q.Join(&c.flow, false)
				q.SetDemand(&c.flow, Ordinary)
			}
			for i := time.Duration(0); b.Loop(); i++ {
				c, early := q.Next()
				q.End(&c.flow, q.Begin(&c.flow, turn, early, None), turn+i%64*us, Ordinary)
			}
		})
	}
}
