package fair_test

import (
	"context"
	"fmt"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/tocklib/tock/fair"
)

// A trace records the order in which tasks have their turns.
type trace struct {
	mu    sync.Mutex
	turns string
}

func (tr *trace) note(name string) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.turns += name
}

// slices returns a task that computes for n slices of 2 ms.
func (tr *trace) slices(name string, n int) func(context.Context) error {
	return func(ctx context.Context) error {
		for range n {
			tr.note(name)
			if err := compute(ctx, 2*ms); err != nil {
				return err
			}
		}
		return nil
	}
}

// wakes returns a task that computes, sleeps and is noted when it is back.
func (tr *trace) wakes(name string, run, sleep time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		_ = compute(ctx, run)
		defer tr.note(name)
		return fair.Sleep(ctx, sleep)
	}
}

func TestOrderOfTurns(t *testing.T) {
	// x and y wake in that order during a's first slice; y has run less.
	for policy, want := range map[fair.Policy]string{
		fair.FIFO:     "abcxyabc",
		fair.Waitness: "ayxbcabc",
		fair.Fair:     "axybcabc",
	} {
		t.Run(policy.String(), func(t *testing.T) {
			simulate(t, func(t *testing.T, s *sim) {
				var tr trace
				s.start(s, tr.wakes("x", 150*us, ms))
				s.start(s, tr.wakes("y", 50*us, 1500*us))
				for _, name := range []string{"a", "b", "c"} {
					s.start(s, tr.slices(name, 2))
				}
				s.wg.Wait()
				if tr.turns != want {
					t.Errorf("turns were %s, want %s", tr.turns, want)
				}
			}, fair.WithSlots(1), fair.WithPolicy(policy))
		})
	}
}

func TestWaitnessPrefersAWaiterToEarlierHogs(t *testing.T) {
	for policy, want := range map[fair.Policy]time.Duration{fair.Waitness: 2 * ms, fair.FIFO: 16 * ms} {
		simulate(t, func(t *testing.T, s *sim) {
			var waiter meter
			s.start(s, waiter.waiter(20*ms+step/2, 20*us))
			for range 8 {
				s.start(s, forever)
			}
			time.Sleep(200 * ms)
			s.stop()
			if waiter.longest > want || waiter.longest < want-2*ms {
				t.Errorf("%v: the waiter was held up %v, want up to a slice less than %v", policy, waiter.longest, want)
			}
		}, fair.WithSlots(1), fair.WithPolicy(policy))
	}
}

func TestSliceSetsTheLengthOfATurn(t *testing.T) {
	eachPolicy(t, func(t *testing.T, policy fair.Option) {
		simulate(t, func(t *testing.T, s *sim) {
			var hogs meter
			s.start(s, hogs.hog)
			s.start(s, hogs.hog)
			time.Sleep(50 * ms)
			s.stop()
			if hogs.longest != 7*ms {
				t.Errorf("a task was held up %v by one other, want 7ms", hogs.longest)
			}
		}, policy, fair.WithSlots(1), fair.WithSlice(7*ms))
	})
}

func TestWaitersAreNotHeldUpByACrowd(t *testing.T) {
	for _, classes := range []int{1, 2, 50} {
		simulate(t, func(t *testing.T, s *sim) {
			var all []*fair.Class
			for range classes {
				all = append(all, s.NewClass("", 1))
			}
			var waiters meter
			for i := range 4 {
				s.start(all[0], waiters.waiter(5*ms+time.Duration(i)*77*us, 20*us))
			}
			time.Sleep(ms)
			for i := range 500 {
				s.start(all[i%classes], forever)
			}
			time.Sleep(300 * ms)
			s.stop()
			if waiters.longest > 20*us || waiters.worked == 0 {
				t.Errorf("%d classes: waiters worked %v and were held up %v", classes, waiters.worked, waiters.longest)
			}
		}, fair.WithSlots(2))
	}
}

func TestLongTasksNeverStall(t *testing.T) {
	short := func(ctx context.Context) error { return compute(ctx, 60*us) }
	flood := func(s *sim, class func() doer) {
		for range 64 {
			s.wg.Go(func() {
				for class().Do(s.ctx, short) == nil {
					continue
				}
			})
		}
	}
	waiters := func(s *sim, d doer, n int, burst time.Duration) {
		for i := range n {
			s.start(d, new(meter).waiter(time.Duration(1+i%10)*ms, burst))
		}
	}
	for name, others := range map[string]func(*sim){
		"new tasks":                func(s *sim) { flood(s, func() doer { return s }) },
		"new classes":              func(s *sim) { flood(s, func() doer { return s.NewClass("", 1) }) },
		"waiters":                  func(s *sim) { waiters(s, s, 1024, 20*us) },
		"waiters of another class": func(s *sim) { waiters(s, s.NewClass("", 1), 1024, 20*us) },
		"waiters that run long":    func(s *sim) { waiters(s, s, 64, 300*us) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *sim) {
				var long meter
				s.start(s, long.hog)
				s.start(s, long.hog)
				others(s)
				time.Sleep(400 * ms)
				s.stop()
				if long.longest > 150*ms {
					t.Errorf("a long task stalled for %v", long.longest)
				}
			}, fair.WithSlots(2))
		})
	}
}

func TestLastOfABurstStartsWithinTwoRounds(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		const tasks = 200
		for range tasks {
			s.start(s, forever)
		}
		start := time.Now()
		if err := s.Do(s.ctx, nothing); err != nil || time.Since(start) > 2*tasks*2*ms {
			t.Errorf("Do returned %v after %v", err, time.Since(start))
		}
	}, fair.WithSlots(1))
}

// streamer computes with a Wait that does not block between steps, as a task that
// copies from a Reader does.
func (m *meter) streamer(ctx context.Context) error {
	return repeat(func(ctx context.Context) error {
		time.Sleep(step)
		m.add(step, 0)
		return fair.Wait(ctx, func() error { return nil })
	})(ctx)
}

func wantShare(t *testing.T, part, rest *meter, want, within float64) {
	t.Helper()
	if got := 100 * float64(part.worked) / float64(part.worked+rest.worked); !(math.Abs(got-want) <= within) {
		t.Errorf("share is %.1f%%, want %v%% ± %v", got, want, within)
	}
}

func TestClassesShareByWeight(t *testing.T) {
	type body func(*meter) func(context.Context) error
	hog := func(m *meter) func(context.Context) error { return m.hog }
	streamer := func(m *meter) func(context.Context) error { return m.streamer }
	waiter := func(m *meter) func(context.Context) error { return m.waiter(ms, step) }
	for _, tt := range []struct {
		name                   string
		slots, scale           int
		heavy, light           body
		heavyTasks, lightTasks int
	}{
		{"hogs", 2, 1, hog, hog, 4, 64},
		{"one hog each", 1, 1, hog, hog, 1, 1},
		{"large weights", 2, 100_000, hog, hog, 4, 64},
		{"many slots", 8, 1, hog, hog, 8, 64},
		{"one streamer", 1, 1, streamer, hog, 1, 8},
		{"streamers", 2, 1, streamer, streamer, 4, 16},
		{"light waiters", 2, 1, hog, waiter, 2, 200},
		{"heavy waiters", 2, 1, waiter, hog, 200, 2},
	} {
		t.Run(tt.name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *sim) {
				var heavy, light meter
				a, b := s.NewClass("heavy", 3*tt.scale), s.NewClass("light", tt.scale)
				for range tt.lightTasks {
					s.start(b, tt.light(&light))
				}
				for range tt.heavyTasks {
					s.start(a, tt.heavy(&heavy))
				}
				time.Sleep(600 * ms)
				s.stop()
				wantShare(t, &heavy, &light, 75, 2)
			}, fair.WithSlots(tt.slots))
		})
	}
}

func TestShortWaitsDoNotCostATaskItsShare(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		var streamer, hogs meter
		s.start(s, streamer.streamer)
		for range 3 {
			s.start(s, hogs.hog)
		}
		time.Sleep(400 * ms)
		s.stop()
		wantShare(t, &streamer, &hogs, 25, 5)
	}, fair.WithSlots(1))
}

func TestShortWaitsDoNotCostAHeavyClassItsShare(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		var heavy, light meter
		s.start(s.NewClass("", 99), heavy.streamer)
		// Each Wait hands this task the slot. Whether it gets a step in before the slot
		// is taken back is a race, which tiny steps keep out of the result.
		s.start(s, repeat(func(ctx context.Context) error {
			light.add(step/500, 0)
			return compute(ctx, step/500)
		}))
		time.Sleep(400 * ms)
		s.stop()
		wantShare(t, &heavy, &light, 99, 1)
	}, fair.WithSlots(1))
}

func TestHeavyClassKeepsItsShareWhenThousandsArrive(t *testing.T) {
	const crowd = 2000
	for name, light := range map[string]func(context.Context) error{
		"and stay":  forever,
		"and leave": func(ctx context.Context) error { return compute(ctx, 1500*us) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, s *sim) {
				var m meter
				heavy := s.NewClass("", 100)
				s.start(heavy, m.hog)
				time.Sleep(10 * ms)
				for range crowd {
					s.start(s.NewClass("", 1), light)
				}
				const due = 2 * 100 * ms * 100 / (100 + crowd) // at least
				for i := range 22 {
					before := heavy.Stats().RunningSeconds
					time.Sleep(100 * ms)
					if ran := heavy.Stats().RunningSeconds - before; ran < (due - 2*2*ms).Seconds() {
						t.Errorf("in window %d it ran for %.4f s, want within two slices of %v", i, ran, due)
					}
				}
				s.stop()
				if m.longest > 42*ms {
					t.Errorf("it stopped for %v; its turns are 21 ms apart", m.longest)
				}
			}, fair.WithSlots(2))
		})
	}
}

func TestSetWeightMovesTheShare(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		var a, b meter
		class := s.NewClass("", 1)
		s.start(class, a.hog)
		s.start(s, b.hog)
		time.Sleep(200 * ms)
		class.SetWeight(9)
		if got := class.Weight(); got != 9 {
			t.Errorf("the weight is %d after SetWeight(9)", got)
		}
		time.Sleep(200 * ms)
		s.stop()
		wantShare(t, &a, &b, (50+90)/2, 2)
	}, fair.WithSlots(1))
}

func TestIdleClassSavesNothingUp(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		var steady meter
		late := s.NewClass("", 1)
		s.start(late, nothing)
		s.start(s, steady.hog)
		time.Sleep(300 * ms)
		s.start(late, forever)
		time.Sleep(100 * ms)
		s.stop()
		if steady.longest > 4*ms {
			t.Errorf("the steady class stalled for %v", steady.longest)
		}
	}, fair.WithSlots(1))
}

// A class with one task falls behind a far lighter one that has the other slot. It
// must not make that up at the expense of its equal.
func TestHeavyClassSavesLittleUpBesideALightOne(t *testing.T) {
	for lead := 20 * ms; lead < 30*ms; lead += 2 * ms {
		simulate(t, func(t *testing.T, s *sim) {
			var first, second meter
			a, b := s.NewClass("", 1000), s.NewClass("", 1000)
			s.start(a, forever)
			s.start(s, forever)
			time.Sleep(lead)
			for range 2 {
				s.start(b, second.hog)
			}
			for range 2 {
				s.start(a, first.hog)
			}
			time.Sleep(60 * ms)
			s.stop()
			if first.worked == 0 || second.worked == 0 {
				t.Errorf("after %v, equal classes worked %v and %v", lead, first.worked, second.worked)
			}
		}, fair.WithSlots(2))
	}
}

func TestOldWeightIsNotHeldAgainstAClass(t *testing.T) {
	for _, tt := range []struct{ old, weight, rival int }{{1, 1000, 1000}, {1e9, 1, 1}} {
		simulate(t, func(t *testing.T, s *sim) {
			var m meter
			class := s.NewClass("", tt.old)
			s.start(class, m.hog)
			time.Sleep(200 * ms)
			s.start(s.NewClass("", tt.rival), forever)
			time.Sleep(3 * ms)
			class.SetWeight(tt.weight)
			time.Sleep(200 * ms)
			s.stop()
			if m.longest > 60*ms {
				t.Errorf("from weight %d to %d, the class stalled for %v", tt.old, tt.weight, m.longest)
			}
		}, fair.WithSlots(1))
	}
}

func TestTimeAloneIsNotHeldAgainstAClass(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		class := s.NewClass("", 1)
		s.start(class, func(context.Context) error { time.Sleep(time.Hour); return nil })
		s.wg.Wait()
		s.start(s, forever)
		start := time.Now()
		if err := class.Do(s.ctx, nothing); err != nil || time.Since(start) > 60*ms {
			t.Errorf("Do returned %v after %v", err, time.Since(start))
		}
	}, fair.WithSlots(1))
}

func TestExtremeSettingsStillRunEveryTask(t *testing.T) {
	for _, slice := range []time.Duration{1, math.MaxInt64} {
		for _, slots := range []int{1, math.MaxInt} {
			t.Run(fmt.Sprint(slice, slots), func(t *testing.T) {
				simulate(t, func(t *testing.T, s *sim) {
					for _, weight := range []int{1, math.MaxInt, 1, math.MaxInt} {
						s.start(s.NewClass("", weight), func(ctx context.Context) error {
							_ = compute(ctx, ms)
							_ = fair.Sleep(ctx, ms)
							return compute(ctx, ms)
						})
					}
					s.wg.Wait()
					if done := s.Stats().Done; done != 4 {
						t.Errorf("%d tasks are done, want 4", done)
					}
				}, fair.WithSlice(slice), fair.WithSlots(slots))
			})
		}
	}
}
