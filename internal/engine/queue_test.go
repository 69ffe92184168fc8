package engine

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tocklib/tock/internal/clock"
)

func newConfig() *Config {
	c := new(Config)
	c.Init(4)
	return c
}

// newQueue returns a queue on the caller's clock, which calls fire with the value
// of each item that is due, under its lock.
func newQueue[T any](fire func(T)) *Queue[T] {
	s := new(Queue[T])
	s.Init(newConfig(), func(id ID) { fire(s.Remove(id)) })
	return s
}

func TestEveryItemFiresOnceAtItsLastDeadline(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { explore(t, rand.New(rand.NewPCG(seed, 0))) })
		})
	}
}

// explore holds a shard to its two invariants. Were ready items left with no worker
// on its way, they would be late, or still be there when the bubble has settled.
func explore(t *testing.T, rng *rand.Rand) {
	var handles []Handle
	due := map[int]int64{}
	s := newQueue(func(n int) {
		if deadline, ok := due[n]; !ok || deadline != clock.Fake.Now() {
			t.Errorf("item %d (pending: %t) fired at %d, want %d", n, ok, clock.Fake.Now(), deadline)
		}
		delete(due, n)
	})
	delay := func() time.Duration { return time.Duration(rng.Int64N(1<<42) >> rng.IntN(48)) }
	for range 3000 {
		s.Lock()
		now, n := clock.Fake.Now(), len(handles)-1-rng.IntN(10)
		deadline := clock.Add(now, delay())
		_, pending := due[n]
		switch op := rng.IntN(100); {
		case op == 0:
			s.Clear()
			clear(due)
		case op < 40 || n < 0:
			due[len(handles)] = deadline
			handles = append(handles, s.Add(now, deadline, len(handles)))
		case op < 60 || !pending:
			if s.Live(handles[n]) != pending {
				t.Errorf("Live of item %d is %t", n, !pending)
			} else if pending {
				s.Remove(handles[n].ID())
			}
			delete(due, n)
		default:
			due[n] = deadline
			s.Move(handles[n].ID(), now, deadline)
		}
		if s.Len() != len(due) || len(due) > 0 && s.shard.armed > s.shard.wheel.Next() {
			t.Errorf("%d items of %d; the alarm is set for %d, and the next event is at %d", s.Len(), len(due), s.shard.armed, s.shard.wheel.Next())
		}
		s.Unlock()
		if rng.IntN(8) == 0 {
			time.Sleep(delay())
		}
	}
	time.Sleep(1 << 42)
	synctest.Wait()
	if len(due) > 0 || s.shard.armed != Never {
		t.Errorf("in the end %d items have not fired, and the alarm is set for %d", len(due), s.shard.armed)
	}
}

func TestCrowdOfManyBatchesFiresOnTimeAndInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const n, instants = 30_000, 3
		deadline := func(i int) int64 { return int64(time.Hour) + int64(i%instants) }
		fired := 0
		s := newQueue(func(i int) {
			want := fired%(n/instants)*instants + fired/(n/instants)
			if (i != want || clock.Fake.Now() != deadline(i)) && !t.Failed() {
				t.Errorf("item %d fired at %d, want item %d at %d", i, clock.Fake.Now(), want, deadline(want))
			}
			fired++
		})
		s.Lock()
		for i := range n {
			s.Add(0, deadline(i), i)
		}
		s.Unlock()
		time.Sleep(2 * time.Hour)
		synctest.Wait()
		if fired != n {
			t.Errorf("%d items fired, want %d", fired, n)
		}
	})
}

func TestAlarmRingsOnlyForDeadlines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, rings := newQueue(func(int) {}), make(chan int64, 100)
		s.shard.alarm.Init(clock.Fake, func() { rings <- clock.Fake.Now(); s.shard.ring() })
		deadlines := []time.Duration{time.Second, time.Hour, time.Hour + 1, 1000 * time.Hour}
		s.Lock()
		s.Remove(s.Add(0, int64(time.Millisecond), 0).ID())
		s.Disarm()
		for _, d := range deadlines {
			s.Add(0, int64(d), 0)
		}
		s.Add(0, Never, 0)
		s.Unlock()
		for _, want := range deadlines {
			if got := time.Duration(<-rings); got != want {
				t.Errorf("rang at %v, want %v", got, want)
			}
		}
		time.Sleep(100_000 * time.Hour)
		if len(rings) > 0 {
			t.Errorf("rang %d times for an endless item", len(rings))
		}
	})
}

func TestItemAddedAfterAStallWaitsItsWholeDelay(t *testing.T) {
	const d = 10 * time.Millisecond
	lateness := make(chan time.Duration, 2)
	s := newQueue(func(due time.Time) { lateness <- time.Since(due) })
	add := func(d time.Duration) {
		due, now := time.Now().Add(d), clock.Real.Now()
		s.Add(now, clock.Add(now, d), due)
	}
	s.Lock()
	add(time.Millisecond)
	time.Sleep(2 * d) // the alarm rings, but cannot turn the wheel
	add(d)
	s.Unlock()
	for range 2 {
		if late := <-lateness; late < 0 {
			t.Errorf("fired %v early", -late)
		}
	}
}

func TestHandlesStayStaleWhenTheirNumbersAreUsedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const n = 20_000 // several chunks, all freed in between
		s, old := newQueue(func(int) {}), []Handle{{}}
		s.Lock()
		for i := range n {
			old = append(old, s.Add(0, 1000, i))
		}
		s.Unlock()
		time.Sleep(time.Second)
		s.Lock()
		defer s.Unlock()
		for i := range n {
			s.Add(clock.Fake.Now(), Never, i)
		}
		if slices.ContainsFunc(old, s.Live) {
			t.Error("a stale handle names an item")
		}
	})
}

func TestQueueShrinksOnlyOnceItHasStoppedEmptying(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQueue(func(int) {})
		q.Lock()
		defer q.Unlock()
		var ids []ID
		for i := range 20_000 {
			ids = append(ids, q.Add(clock.Fake.Now(), Never, i).ID())
		}
		rand.New(rand.NewPCG(1, 2)).Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
		for _, step := range []struct {
			left   int
			sparse bool
		}{{1000, true}, {500, true}, {250, true}, {250, false}} {
			for ; len(ids) > step.left; ids = ids[1:] {
				q.Remove(ids[0])
			}
			q.Unlock()
			time.Sleep(CleanupDelay)
			synctest.Wait()
			q.Lock()
			if got := q.items.Sparse(); got != step.sparse {
				t.Fatalf("with %d left, sparse is %v after a cleanup", step.left, got)
			}
		}
	})
}
