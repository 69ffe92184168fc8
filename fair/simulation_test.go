package fair

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

const (
	ms = time.Millisecond
	us = time.Microsecond

	tick = 50 * us // of a simulation; every running task passes a checkpoint at each
)

// A simulation drives an allocator with numbers. It has no goroutines, so a seed decides
// all that happens.
type simulation struct {
	allocator
	now      time.Duration
	random   *rand.Rand
	actors   map[*task]*actor
	sleeping queue[*task]
}

// An actor is the behaviour of a task: it computes for burst and then waits for pause,
// over and over, until it has computed for total. Zero burst or total is without end.
type actor struct {
	burst, pause, total time.Duration
	after               func() // called when it has finished

	inBurst, worked time.Duration
	stopped         time.Duration // when it last computed or woke
	alarm           entry[*task]
	longestQueued   time.Duration
}

func newSimulation(slots int, seed uint64) *simulation {
	s := &simulation{random: rand.New(rand.NewPCG(seed, 0)), actors: map[*task]*actor{}}
	s.init(Fair, defaultSlice, 0)
	s.setSlots(slots)
	return s
}

func (s *simulation) class(weight int) *Class { return newClass(nil, "", weight, s.now) }

func (s *simulation) start(c *Class, a actor) *task {
	t := newTask(nil, c) //nolint:staticcheck // an allocator never uses a task's context
	a.alarm.owner, a.stopped = t, s.now
	s.actors[t] = &a
	s.enqueue(t)
	return t
}

func (s *simulation) enqueue(t *task) {
	s.move(t, queued, s.now)
	s.fill(s.now)
}

func (s *simulation) run(d time.Duration) {
	for end := s.now + d; s.now < end; {
		s.now += tick
		for _, t := range slices.Clone(s.holders) {
			s.step(t, s.actors[t])
		}
		for !s.sleeping.empty() && s.sleeping.headKey() <= int64(s.now) {
			s.enqueue(s.sleeping.pop())
		}
		if len(s.holders) > 2*s.slots || s.anyQueued() && len(s.holders) < s.slots {
			panic(fmt.Sprintf("%d tasks hold %d slots, and %d are queued", len(s.holders), s.slots, s.counters.tasks[queued]))
		}
		if s.now%(50*ms) == 0 {
			s.verifyOverdue()
		}
	}
}

// verifyOverdue compares what Stats would give with a search of all tasks.
func (s *simulation) verifyOverdue() {
	longest := map[*counters]time.Duration{}
	for t := range s.actors {
		var waited time.Duration
		if t.state == queued {
			waited = s.now - t.since
		}
		for _, c := range []*counters{&s.counters, &t.class.counters} {
			longest[c] = max(longest[c], waited)
		}
	}
	for c, want := range longest {
		if got := c.arrivals.longestWait(s.now); got != want {
			panic(fmt.Sprintf("the longest wait is given as %v, but is %v", got, want))
		}
	}
}

func (s *simulation) step(t *task, a *actor) {
	if t.since == s.now-tick { // its turn has just begun
		a.longestQueued = max(a.longestQueued, t.since-a.stopped)
	}
	a.inBurst += tick
	a.worked += tick
	a.stopped = s.now
	switch {
	case a.worked == a.total:
		s.move(t, outside, s.now)
		delete(s.actors, t)
		if a.after != nil {
			a.after()
		}
	case a.inBurst == a.burst:
		a.inBurst, a.stopped = 0, s.now+a.pause
		s.move(t, waiting, s.now)
		s.sleeping.push(&a.alarm, int64(a.stopped))
	case s.turnOver(t, s.now):
		s.move(t, slotless, s.now)
		s.move(t, queued, s.now)
	}
	s.fill(s.now)
}

// heldUp returns the longest that a task has been queued.
func (s *simulation) heldUp(t *task) time.Duration {
	longest := s.actors[t].longestQueued
	if t.state == queued {
		return max(longest, s.now-t.since)
	}
	return longest
}

// ran returns the time that a class has spent in slots.
func (s *simulation) ran(c *Class) time.Duration {
	c.counters.update(s.now)
	return time.Duration(c.counters.spent[running])
}

func (s *simulation) ticks(most time.Duration) time.Duration {
	return tick * (1 + time.Duration(s.random.Int64N(int64(most/tick))))
}

// randomActor returns a task that computes without end, waits much, or waits now and then.
func (s *simulation) randomActor() actor {
	switch s.random.IntN(3) {
	case 0:
		return actor{burst: s.ticks(150 * us), pause: s.ticks(10 * ms)}
	case 1:
		return actor{burst: s.ticks(10 * ms), pause: s.ticks(ms)}
	}
	return actor{}
}

// Each steady class has tasks enough for any share. Beside them, crowds of classes with
// one task each arrive, compute and are dropped.
func TestSimulatedSharesHoldInEveryWindow(t *testing.T) {
	const window = 100 * ms
	for seed := range uint64(30) {
		s := newSimulation(1<<(seed%4), seed)
		var (
			steady = make([]*Class, 1+s.random.IntN(5))
			due    = make([][]time.Duration, len(steady)) // what each was due less what it got, by the millisecond
			weight int                                    // of the classes that have work
		)
		for i := range steady {
			steady[i] = s.class(1 + s.random.IntN(1<<s.random.IntN(9)))
			weight += steady[i].weight
			for range s.slots + 1 {
				s.start(steady[i], actor{})
			}
			for range s.random.IntN(8) {
				s.start(steady[i], s.randomActor())
			}
		}
		entitled := make([]float64, len(steady))
		for range 1000 {
			if s.random.IntN(100) == 0 {
				for range s.random.IntN(1 << s.random.IntN(11)) {
					weight++
					s.start(s.class(1), actor{total: s.ticks(4 * ms), after: func() { weight-- }})
				}
			}
			for range ms / tick {
				for i, c := range steady {
					entitled[i] += float64(tick) * float64(s.slots*c.weight) / float64(weight)
				}
				s.run(tick)
			}
			for i, c := range steady {
				due[i] = append(due[i], time.Duration(entitled[i])-s.ran(c))
			}
		}

		bound := 4 * time.Duration(s.slots+1) * defaultSlice
		for i, lags := range due {
			var worst time.Duration
			for from, lag := range lags[:len(lags)-int(window/ms)] {
				worst = max(worst, lags[from+int(window/ms)]-lag)
			}
			if worst > bound {
				t.Errorf("seed %d: on %d slots, weight %d fell short by %v within %v", seed, s.slots, steady[i].weight, worst, window)
			}
		}
	}
}

func TestSimulatedTasksNeverStarve(t *testing.T) {
	for seed := range uint64(30) {
		s := newSimulation(1<<(seed%3), seed)
		var (
			tasks  []*task
			sizes  = map[*Class]int{}
			weight = 0
		)
		for range 1 + s.random.IntN(6) {
			c := s.class(1 + s.random.IntN(5))
			weight += c.weight
			sizes[c] = 1 + s.random.IntN(1<<s.random.IntN(7))
			for range sizes[c] {
				tasks = append(tasks, s.start(c, s.randomActor()))
			}
		}
		// Streams of new tasks and of new classes try to get ahead.
		var newTasks, newClasses func()
		newTasks = func() { s.start(tasks[0].class, actor{total: s.ticks(ms), after: newTasks}) }
		newClasses = func() { s.start(s.class(1), actor{total: s.ticks(ms), after: newClasses}) }
		for range 4 {
			newTasks()
			newClasses()
		}
		sizes[tasks[0].class] += 4
		weight += 4
		s.run(3 * time.Second)

		for _, task := range tasks {
			// A turn for each task of the class, at the class's share, with the express lane at its limit.
			c := task.class
			cycle := (1 + expressShare) * defaultSlice * time.Duration((sizes[c]+1)*weight) / time.Duration(c.weight*s.slots)
			if got := s.heldUp(task); got > 2*cycle+100*ms {
				t.Errorf("seed %d: a task was queued for %v, and a cycle of its class takes %v", seed, got, cycle)
			}
		}
	}
}

func TestSimulatedWaitersStartAtOnceAmongManyClasses(t *testing.T) {
	for _, tt := range []struct{ slots, busy, waiting int }{{2, 1, 1}, {2, 64, 16}, {8, 1, 64}, {8, 500, 16}, {32, 2, 1}} {
		s := newSimulation(tt.slots, 1)
		for range tt.busy {
			c := s.class(1)
			for range tt.slots {
				s.start(c, actor{})
			}
		}
		var waiters []*task
		for range tt.waiting {
			waiters = append(waiters, s.start(s.class(1), actor{burst: tick, pause: 10*ms + s.ticks(10*ms)}))
		}
		s.run(500 * ms) // a new task is not known to be short
		for _, w := range waiters {
			s.actors[w].longestQueued = 0
		}
		s.run(500 * ms)
		for _, w := range waiters {
			if got := s.heldUp(w); got > tick {
				t.Errorf("%+v: a waiter was queued for %v", tt, got)
			}
		}
	}
}

func TestSimulatedExpressLaneTakesThreeQuarters(t *testing.T) {
	s := newSimulation(2, 1)
	c := s.class(1)
	hogs := []*task{s.start(c, actor{}), s.start(c, actor{})}
	for range 200 {
		s.start(c, actor{burst: tick, pause: ms})
	}
	s.run(2 * time.Second)
	share := float64(s.actors[hogs[0]].worked+s.actors[hogs[1]].worked) / float64(s.ran(c))
	if math.Abs(share-0.25) > 0.02 {
		t.Errorf("the tasks that only compute had %.0f%% of the time", 100*share)
	}
}

func TestSimulatedHolderGivesWayOnlyAfterTheGrace(t *testing.T) {
	for burst, givesWay := range map[time.Duration]bool{tick: false, 3 * tick: true} {
		s := newSimulation(1, 1)
		c := s.class(1)
		s.start(c, actor{burst: burst, pause: 3 * ms})
		s.run(ms)
		hog := s.start(c, actor{})
		s.run(100 * ms)
		if got := s.heldUp(hog); got > 0 != givesWay {
			t.Errorf("beside bursts of %v, the holder was queued for %v", burst, got)
		}
	}
}
