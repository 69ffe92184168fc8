package tockweb

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestViewersShareOneReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads atomic.Int64
		c := newCache(2, func(context.Context, string) (int64, error) {
			time.Sleep(time.Second)
			return reads.Add(1), nil
		})
		var viewers sync.WaitGroup
		for range 20 {
			viewers.Go(func() {
				if r := c.get(t.Context(), "key", storeWait); r.Value != 1 || r.Err != nil {
					t.Errorf("got %+v, want the first reading", r)
				}
			})
		}
		viewers.Wait()
	})
}

func TestReadingTakesASmallPartOfTheTimeHoweverManyLook(t *testing.T) {
	const cost, watched = 200 * time.Millisecond, 10 * time.Minute
	for _, keys := range []int{1, 5, 20} {
		synctest.Test(t, func(t *testing.T) {
			var costly, cheap, concurrent atomic.Int64
			c := newCache(2, func(_ context.Context, key int) (int, error) {
				if concurrent.Add(1) > 2 {
					t.Error("more than two readings at once")
				}
				defer concurrent.Add(-1)
				if key < 0 {
					cheap.Add(1)
					time.Sleep(time.Millisecond)
				} else {
					costly.Add(1)
					time.Sleep(cost)
				}
				return key, nil
			})
			var tabs sync.WaitGroup
			for tab := -1; tab < 20; tab++ {
				tabs.Go(func() {
					for start := time.Now(); time.Since(start) < watched; time.Sleep(2 * time.Second) {
						c.get(t.Context(), min(tab, tab%keys), storeWait)
					}
				})
			}
			tabs.Wait()
			if busy := float64(costly.Load()) * cost.Seconds() / watched.Seconds(); busy > 0.12 || busy < 0.04 {
				t.Errorf("%d keys: the store was busy for %.0f%% of the time", keys, 100*busy)
			}
			if cheap.Load() < 280 {
				t.Errorf("%d keys: a cheap one was read only %d times in 300", keys, cheap.Load())
			}
		})
	}
}

func TestAReadingFromBeforeAnActionIsNotShownAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stored atomic.Int64
		c := newCache(1, func(context.Context, string) (int64, error) {
			defer time.Sleep(500 * time.Millisecond)
			return stored.Load(), nil
		})
		c.get(t.Context(), "key", 0)
		synctest.Wait()
		stored.Store(1)
		c.invalidate()
		if r := c.get(t.Context(), "key", storeWait); r.Value != 1 {
			t.Errorf("got %+v, want the value after the action", r)
		}
	})
}

func TestAStallIsReportedAndSoonForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads atomic.Int64
		c := newCache(1, func(context.Context, string) (int64, error) {
			n := reads.Add(1)
			if time.Sleep(time.Millisecond); n == 2 {
				time.Sleep(30 * time.Second) // heeding no context
			}
			return n, nil
		})
		getAfter := func(d time.Duration) reading[int64] {
			time.Sleep(d)
			return c.get(t.Context(), "key", storeWait)
		}
		getAfter(0)
		if r := getAfter(2 * time.Second); r.Value != 1 || r.Err != nil {
			t.Errorf("as the stall begins: %+v", r)
		}
		r := getAfter(25 * time.Second)
		if _, slow := errors.AsType[slowError](r.Err); !slow || r.Value != 1 || reads.Load() != 2 {
			t.Errorf("during the stall: %+v, after %d readings", r, reads.Load())
		}
		if r := getAfter(7 * time.Second); r.Value != 3 || r.Err != nil {
			t.Errorf("two seconds after the stall: %+v", r)
		}
	})
}

func TestACacheIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		c := newCache(1, func(_ context.Context, key int) (int, error) { <-release; return key, nil })
		for key := range maxEntries {
			c.get(t.Context(), key, 0)
		}
		if r := c.get(t.Context(), maxEntries, storeWait); !errors.Is(r.Err, errTooManyReadings) {
			t.Errorf("with every entry being read: %+v", r)
		}
		close(release)
		synctest.Wait()
		for key := range 3 * maxEntries {
			if r := c.get(t.Context(), key, storeWait); r.Value != key || r.Err != nil || len(c.entries) > maxEntries {
				t.Fatalf("key %d: %+v, with %d entries", key, r, len(c.entries))
			}
		}
	})
}
