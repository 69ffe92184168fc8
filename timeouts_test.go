package tock_test

import (
	"maps"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tocklib/tock"
)

// expiries records when keys expire, in seconds of fake time.
type expiries struct {
	mu    sync.Mutex
	start time.Time
	log   []string
}

func newExpiries() *expiries { return &expiries{start: time.Now()} }

func (e *expiries) record(key, value string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.log = append(e.log, key+"="+value+"@"+time.Since(e.start).String())
}

func (e *expiries) want(t *testing.T, log ...string) {
	t.Helper()
	e.mu.Lock()
	defer e.mu.Unlock()
	if !slices.Equal(e.log, log) {
		t.Errorf("expiries are %v, want %v", e.log, log)
	}
}

func TestMovedKeyCanBeDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newExpiries()
		ts := tock.NewTimeouts(e.record)
		ts.Set("k", "v", 8*time.Second)
		pass(6 * time.Second)
		equal(t, "Reset", ts.Reset("k", 8*time.Second), true)
		pass(3 * time.Second)
		v, ok := ts.Delete("k")
		equal(t, "Delete", v == "v" && ok, true)
		pass(time.Hour)
		e.want(t)
		equal(t, "Len", ts.Len(), 0)
		equal(t, "stopped", ts.Stats().Stopped, 1)
	})
}

func TestKeySetAgainExpiresOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newExpiries()
		ts := tock.NewTimeouts(e.record)
		ts.Set("k", "old", 5*time.Hour)
		ts.Set("k", "new", 0)
		pass(6 * time.Hour)
		e.want(t, "k=new@0s")
	})
}

func TestExpiredKeyIsGoneBeforeItsCallback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ts *tock.Timeouts[string, int]
		ts = tock.NewTimeouts(func(key string, left int) {
			_, got := ts.Get(key)
			_, deleted := ts.Delete(key)
			equal(t, "Get, Delete or Reset", got || deleted || ts.Reset(key, time.Second), false)
			if left > 0 {
				ts.Set(key, left-1, time.Second)
			}
		})
		ts.Set("k", 2, time.Second)
		pass(time.Hour)
		equal(t, "fired", ts.Stats().Fired, 3)
	})
}

func TestRepeatKeepsPhaseAndDoesNotOverlap(t *testing.T) {
	const s = time.Second
	tests := map[string]struct {
		during func(*tock.Timeouts[string, string]) // at 20 s, in a run from 10 s to 35 s
		want   []string
	}{
		"left alone": {func(*tock.Timeouts[string, string]) {}, []string{"k=a@10s", "k=a@40s", "k=a@1m10s"}},
		"deleted":    {func(ts *tock.Timeouts[string, string]) { ts.Delete("k") }, []string{"k=a@10s"}},
		"set":        {func(ts *tock.Timeouts[string, string]) { ts.Set("k", "b", s) }, []string{"k=a@10s", "k=b@21s"}},
		"reset": {
			func(ts *tock.Timeouts[string, string]) { ts.Reset("k", 23*s) },
			[]string{"k=a@10s", "k=a@43s", "k=a@1m13s"},
		},
		"repeated anew": {
			func(ts *tock.Timeouts[string, string]) { ts.Repeat("k", "b", 7*s) },
			[]string{"k=a@10s", "k=b@35s", "k=b@1m2s"},
		},
		"set if sooner, but later": {
			func(ts *tock.Timeouts[string, string]) { ts.SetIfSooner("k", "b", time.Hour) },
			[]string{"k=a@10s", "k=a@40s", "k=a@1m10s"},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				e := newExpiries()
				ts := tock.NewTimeouts(func(k, v string) {
					e.record(k, v)
					time.Sleep(25 * s)
					runtime.Goexit()
				})
				ts.Repeat("k", "a", 10*s)
				pass(20 * s)
				test.during(ts)
				pass(60 * s)
				ts.Delete("k")
				pass(time.Hour)
				e.want(t, test.want...)
			})
		})
	}
}

func TestTimeoutsMatchAMap(t *testing.T) {
	type state struct {
		value int
		due   time.Time
	}
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		model := map[int]state{}
		ts := tock.NewTimeouts(func(key, value int) {
			mu.Lock()
			defer mu.Unlock()
			equal(t, "expired", state{value, time.Now()}, model[key])
			delete(model, key)
		})
		rng := rand.New(rand.NewPCG(7, 7))
		for i := range 50_000 {
			mu.Lock()
			key, d := rng.IntN(3000), time.Duration(1+rng.IntN(5000))*time.Millisecond
			old, present := model[key]
			next := state{i, time.Now().Add(d)}
			switch rng.IntN(5) {
			case 0:
				ts.Set(key, i, d)
				model[key] = next
			case 1:
				sooner := !present || next.due.Before(old.due)
				equal(t, "SetIfSooner", ts.SetIfSooner(key, i, d), sooner)
				if sooner {
					model[key] = next
				}
			case 2:
				equal(t, "Reset", ts.Reset(key, d), present)
				if present {
					model[key] = state{old.value, next.due}
				}
			case 3:
				v, ok := ts.Delete(key)
				equal(t, "Delete", ok == present && v == old.value, true)
				delete(model, key)
			case 4:
				v, ok := ts.Get(key)
				equal(t, "Get", ok == present && v == old.value, true)
			}
			equal(t, "Len", ts.Len(), len(model))
			mu.Unlock()
			if i%100 == 0 {
				pass(time.Duration(rng.IntN(20)*rng.IntN(20)) * time.Millisecond)
			}
		}
		pass(time.Hour)
		equal(t, "keys never expired", len(model), 0)
	})
}

func TestDrainRemovesWhatItYields(t *testing.T) {
	const n = 10_000
	ts := tock.NewTimeouts(func(int, int) { t.Error("a key expired") })
	for i := range n {
		ts.Set(i, -i, time.Hour)
	}
	seen := map[int]int{}
	for k, v := range ts.Drain() {
		seen[k] = v
		if len(seen) == 100 {
			break
		}
	}
	equal(t, "left after a break", ts.Len(), n-100)
	maps.Insert(seen, ts.Drain())
	equal(t, "left in the end", ts.Len(), 0)
	for i := range n {
		v, ok := seen[i]
		equal(t, "yielded", ok && v == -i, true)
	}

	ts.Set(1, 1, time.Hour)
	for k, v := range ts.Drain() {
		ts.Set(k, v, time.Hour) // must not keep the loop going
	}
	_, ok := ts.Delete(1)
	equal(t, "key set in the loop", ok, true)
}

func TestKeyThatIsNotEqualToItselfStillExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ts := tock.NewTimeouts(func(float64, struct{}) {})
		ts.Set(math.NaN(), struct{}{}, time.Second)
		ts.Set(math.NaN(), struct{}{}, time.Second)
		pass(time.Second)
		equal(t, "fired", ts.Stats().Fired, 2)
		equal(t, "Len", ts.Len(), 0)
	})
}

func TestDeleteRacesExpiryToOneOutcome(t *testing.T) {
	const n = 20_000
	var outcomes [n]atomic.Int32
	var wg sync.WaitGroup
	settle := func(key int, start time.Time) {
		if time.Since(start) < 0 {
			t.Error("expired early")
		}
		outcomes[key].Add(1)
		wg.Done()
	}
	ts := tock.NewTimeouts(settle)
	for key := range n {
		d := time.Duration(key%100) * time.Microsecond
		wg.Add(1)
		ts.Set(key, time.Now().Add(d), d)
		wg.Go(func() {
			ts.Reset(key, d)
			if _, ok := ts.Delete(key); ok {
				settle(key, time.Time{})
			}
		})
	}
	wg.Wait()
	for key := range outcomes {
		equal(t, "outcomes", outcomes[key].Load(), 1)
	}
}

func TestUpdateIsAtomic(t *testing.T) {
	const goroutines, each = 8, 2000
	var total atomic.Int64
	ts := tock.NewTimeouts(func(_ string, n int) { total.Add(int64(n)) })
	var wg sync.WaitGroup
	for range goroutines {
		wg.Go(func() {
			for i := range time.Duration(each) {
				ts.Update("hits", i%3*time.Microsecond, func(n int, present bool) int {
					equal(t, "present", present, n > 0)
					return n + 1
				})
			}
		})
	}
	wg.Wait()
	for total.Load() < goroutines*each { // every hit is in exactly one expiry
		time.Sleep(time.Millisecond)
	}
	equal(t, "hits", total.Load(), goroutines*each)
	equal(t, "Len", ts.Len(), 0)
}

func TestUpdateThatPanicsChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newExpiries()
		ts := tock.NewTimeouts(e.record)
		equal(t, "Update", ts.Update("k", time.Second, func(string, bool) string { return "v" }), "v")
		panics(t, "mine", func() { ts.Update("k", time.Hour, func(string, bool) string { panic("tock: mine") }) })
		pass(2 * time.Hour)
		e.want(t, "k=v@1s")
	})
}

func TestRemaining(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ts := tock.NewTimeouts(func(string, int) { time.Sleep(25 * time.Second) }, tock.WithWorkers(1))
		remaining := func(key string) time.Duration {
			d, ok := ts.Remaining(key)
			if !ok {
				return -1
			}
			return d
		}
		equal(t, "absent", remaining("postponed"), -1)
		ts.Set("postponed", 0, time.Second)
		ts.Reset("postponed", time.Minute)
		ts.Repeat("repeating", 0, 10*time.Second)
		ts.Set("waiting", 0, 11*time.Second)
		pass(22 * time.Second)
		equal(t, "postponed", remaining("postponed"), 38*time.Second)
		equal(t, "repeating, while it runs", remaining("repeating"), 8*time.Second)
		equal(t, "waiting for a worker", remaining("waiting"), 0)
		ts.Delete("repeating")
		pass(time.Hour)
		equal(t, "expired", remaining("postponed"), -1)
	})
	ts := tock.NewTimeouts(func(int, int) {})
	ts.Set(1, 1, time.Hour)
	d, _ := ts.Remaining(1)
	equal(t, "more remains than was set", d > time.Hour, false)
	ts.Delete(1)
}

func TestAllYieldsEachKeyOnceWhileTheLoopChangesThem(t *testing.T) {
	const n = 10_000
	ts := tock.NewTimeouts(func(int, int) { t.Error("a key expired") })
	for i := range n {
		ts.Set(i, -i, time.Hour)
	}
	seen := map[int]int{}
	for k, v := range ts.All() {
		if k < n {
			equal(t, "value", v, -k)
			seen[k]++
			ts.Set(k, v, time.Minute)
			ts.Set(n+k, 0, time.Hour)
		}
	}
	equal(t, "keys yielded", len(seen), n)
	equal(t, "most yields of a key", slices.Max(slices.Collect(maps.Values(seen))), 1)
	for range ts.All() {
		break
	}
	equal(t, "keys left", len(maps.Collect(ts.Drain())), 2*n)
}
