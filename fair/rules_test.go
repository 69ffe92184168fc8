package fair

import (
	"context"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/tocklib/tock/internal/cpuyield"
)

func TestStrideAimsAtTheCheckInterval(t *testing.T) {
	for _, tt := range []struct {
		calls   int32
		elapsed time.Duration
		want    int32
	}{
		{1, 0, 2},
		{8, us, 16},
		{8, 8 * us, 10},
		{64, 1, 64},
		{64, 64 * us, 10},
		{64, time.Hour, 1},
		{1, 15 * us, 1},
	} {
		if got := nextStride(tt.calls, tt.elapsed); got != tt.want {
			t.Errorf("after %d calls in %v the stride is %d, want %d", tt.calls, tt.elapsed, got, tt.want)
		}
	}
}

func TestChainOfShortOvercommitsRunsOut(t *testing.T) {
	for gap, want := range map[time.Duration]time.Duration{10 * us: 40 * us, 50 * us: overcommitGrace} {
		var (
			o   overcommit
			now time.Duration
		)
		o.deadline.store(never)
		for range 2 {
			o.set(true, now)
			o.set(false, now+40*us)
			now += 40*us + gap
		}
		o.set(true, now)
		if left := o.deadline.load() - now; left != want {
			t.Errorf("with gaps of %v, %v of grace is left, want %v", gap, left, want)
		}
	}
}

func TestPausesAreFrequentOnlyWhileWaitsKeepEnding(t *testing.T) {
	var r pauseRate
	r.procs.Store(2)
	check := func(when string, now time.Duration, want cpuyield.Rate) {
		if got := r.at(now); got != want {
			t.Errorf("%s the rate is %+v, want %+v", when, got, want)
		}
	}
	r.noteWait(0, us)
	check("after a Wait that did not block", 1, cpuyield.Normal())
	for now := ms; now < time.Second; now += 9 * ms {
		r.noteWait(now, ms)
		check("between Waits", now+9*ms, cpuyield.Frequent(2))
	}
	check("long after the last", time.Second+2*frequentPausesFor, cpuyield.Normal())
}

func TestOnlyWaitMakesPausesFrequent(t *testing.T) {
	s := New()
	_ = s.Do(t.Context(), func(ctx context.Context) error {
		_ = Sleep(ctx, ms)
		afterSleep := s.pauseRate.frequentUntil.load()
		_ = Wait(ctx, func() error { time.Sleep(ms); return nil })
		if afterWait := s.pauseRate.frequentUntil.load(); afterSleep != 0 || afterWait == 0 {
			t.Errorf("pauses are frequent until %v after Sleep, and until %v after Wait", afterSleep, afterWait)
		}
		return nil
	})
}

func TestWatchdogTellsBlockedTasksFromThoseThatCompute(t *testing.T) {
	for _, tt := range []struct {
		name     string
		runnable int
		silence  time.Duration
		want     [3]state // the first has been silent longest, and the last is not silent
	}{
		{"all compute", 3, longestSilence - 2*ms, [3]state{running, running, running}},
		{"one is blocked", 2, ms, [3]state{slotless, running, running}},
		{"all are blocked", 0, ms, [3]state{slotless, slotless, running}},
		{"others hide it", 9, longestSilence - ms, [3]state{slotless, running, running}},
	} {
		s := newSimulation(3, 1)
		c := s.class(1)
		tasks := []*task{s.start(c, actor{}), s.start(c, actor{}), s.start(c, actor{})}
		yield := func(tasks ...*task) {
			for _, t := range tasks {
				t.countdown.Store(0)
			}
		}
		s.silent(0)
		yield(tasks[1:]...)
		s.silent(ms)
		yield(tasks[2])
		s.reclaim(s.silent(ms+tt.silence), tt.runnable, ms+tt.silence)
		if got := [3]state{tasks[0].state, tasks[1].state, tasks[2].state}; got != tt.want {
			t.Errorf("if %s, the states are %v, want %v", tt.name, got, tt.want)
		}
	}
}

func TestWaitKeepsTheSlotOnlyIfItMayNotBlockAndOthersWantIt(t *testing.T) {
	for _, tt := range []struct {
		others int
		hint   blockHint
		want   bool
	}{{1, mayBlock, true}, {1, willBlock, false}, {0, mayBlock, false}} {
		s := newSimulation(1, 1)
		c := s.class(1)
		holder := s.start(c, actor{})
		for range tt.others {
			s.start(c, actor{})
		}
		if got := s.keepsSlotInWait(holder, tt.hint); got != tt.want {
			t.Errorf("%+v: got %v", tt, got)
		}
	}
}

// The watchdog would free the slot too, so it is kept from running.
func TestWaitThatBlocksPassesTheSlotOn(t *testing.T) {
	s := New(WithSlots(1))
	s.watchdog = time.NewTimer(time.Hour)
	err := s.Do(t.Context(), func(ctx context.Context) error {
		ran := make(chan error)
		go func() { ran <- s.Do(t.Context(), func(context.Context) error { return nil }) }()
		for s.Stats().Pending == 0 {
			runtime.Gosched()
		}
		return Wait(ctx, func() error { return <-ran })
	})
	if st := s.Stats(); err != nil || st.Done != 2 {
		t.Errorf("Do returned %v, with %d done", err, st.Done)
	}
}

func TestTaskThatEntersWaitMakesRoomForOneThatWakes(t *testing.T) {
	s := newSimulation(1, 1)
	c := s.class(1)
	a, b := s.start(c, actor{burst: tick, pause: time.Hour}), s.start(c, actor{burst: tick, pause: time.Hour})
	s.run(ms)
	s.start(c, actor{})
	s.enqueue(a)
	s.enqueue(b)
	if a.state != running || b.state != queued {
		t.Errorf("of two that woke, the states are %v and %v", a.state, b.state)
	}
	a.waits.Add(1)
	s.fill(s.now)
	if b.state != running {
		t.Error("the second is still queued")
	}
}

func TestOneLongBurstDoesNotCostTheExpressLane(t *testing.T) {
	var s taskShare
	for i, tt := range []struct {
		burst, wait time.Duration
		want        bool
	}{{20 * us, ms, true}, {ms, ms, true}, {ms, ms, false}, {20 * us, ms, true}, {20 * us, us, false}} {
		s.chooseLane(history{burst: tt.burst, lastWait: tt.wait})
		if s.express != tt.want {
			t.Errorf("step %d, %+v: got %v", i, tt, s.express)
		}
	}
}

func TestQueueAgreesWithASortedList(t *testing.T) {
	type keyed struct{ id, key int }
	var (
		random  = rand.New(rand.NewPCG(1, 2))
		q       queue[int]
		entries [100]entry[int]
		list    []keyed
	)
	for range 10_000 {
		id := random.IntN(len(entries))
		e := &entries[id]
		if q.holds(e) {
			q.remove(e)
			list = slices.DeleteFunc(list, func(k keyed) bool { return k.id == id })
		} else {
			e.owner = id
			list = append(list, keyed{id, random.IntN(30)})
			q.push(e, int64(list[len(list)-1].key))
			slices.SortStableFunc(list, func(a, b keyed) int { return a.key - b.key })
		}
		if len(list) > 0 && random.IntN(4) == 0 {
			if got := q.pop(); got != list[0].id {
				t.Fatalf("popped %d, want %d", got, list[0].id)
			}
			list = list[1:]
		}
	}
}
