package tock_test

import (
	"math/rand/v2"
	"runtime"
	"strconv"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"

	"github.com/tocklib/tock"
	"github.com/tocklib/tock/internal/leaktest"
)

// releaseTime is how soon what has been stopped or has finished is released.
const releaseTime = 100 * time.Millisecond

// liveHeap collects twice, which also empties every sync.Pool.
func liveHeap() int64 {
	runtime.GC()
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

// awaitHeap waits until the live heap is at most limit.
func awaitHeap(t *testing.T, limit int64) {
	t.Helper()
	for giveUp := time.Now().Add(time.Minute); liveHeap() > limit; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatalf("%d bytes too many are kept", liveHeap()-limit)
		}
	}
}

func TestStoppedTimersReleaseTheirClosures(t *testing.T) {
	stopMany := func(w *tock.Wheel) {
		var timers []*tock.Timer
		for range 100 {
			ballast := make([]byte, 1<<20)
			timers = append(timers, w.AfterFunc(time.Hour, func() { ballast[0]++ }))
		}
		for _, timer := range timers {
			timer.Stop()
		}
	}
	defer tock.AfterFunc(time.Hour, nop).Stop()
	before := liveHeap()
	stopMany(tock.Default())
	awaitHeap(t, before+1<<19)

	synctest.Test(t, func(t *testing.T) {
		w := tock.NewWheel()
		defer w.AfterFunc(time.Hour, nop).Stop()
		stopMany(w)
		pass(releaseTime)
		if kept := liveHeap() - before; kept > 1<<19 {
			t.Errorf("%d bytes are kept", kept)
		}
	})
}

func TestStoppedTimersDoNotPileUpBetweenCleanups(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // where time stands still
		w, before := tock.NewWheel(), liveHeap()
		for range 200_000 {
			w.AfterFunc(time.Hour, nop).Stop()
		}
		if kept := liveHeap() - before; kept > 1<<18 {
			t.Errorf("%d bytes are kept", kept)
		}
	})
}

func TestWaitingIsSmallAndMemoryIsFreedAfterABurst(t *testing.T) {
	const n = 200_000
	if size := unsafe.Sizeof(tock.Timer{}); size > 32 {
		t.Errorf("a Timer is %d bytes", size)
	}
	goroutines := leaktest.Now()
	w, timers := tock.NewWheel(), make([]*tock.Timer, n)
	before := liveHeap()
	for i := range timers {
		timers[i] = w.AfterFunc(time.Hour+time.Duration(i)*time.Millisecond, nop)
	}
	goroutines.Check(t)
	if used := liveHeap() - before; used > 48*n {
		t.Errorf("%d bytes a timer", used/n)
	}
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(n) {
		timers[i].Stop()
		timers[i] = nil
	}
	awaitHeap(t, before+1<<17)
	runtime.KeepAlive(timers)
	equal(t, "stopped", w.Stats().Stopped, n)
}

func TestMemoryFollowsTheSurvivorsOfABurst(t *testing.T) {
	const n, survivor = 200_000, 200
	// Each case fills, and returns how to stop one item and how to count those left.
	for name, fill := range map[string]func() (stop func(int), left func() int){
		"timers": func() (func(int), func() int) {
			w, timers := tock.NewWheel(), map[int]*tock.Timer{}
			for i := range n {
				timers[i] = w.AfterFunc(time.Hour, nop)
			}
			return func(i int) { timers[i].Stop() }, func() int { timers = nil; return w.Stats().Pending }
		},
		"keys": func() (func(int), func() int) {
			ts := tock.NewTimeouts(func(string, [200]byte) {})
			for i := range n {
				ts.Set(strconv.Itoa(i), [200]byte{}, time.Hour)
			}
			return func(i int) { ts.Delete(strconv.Itoa(i)) }, ts.Len
		},
		"repeating keys": func() (func(int), func() int) {
			ts := tock.NewTimeouts(func(int, int) {})
			for i := range n {
				ts.Repeat(i, i, time.Hour)
			}
			return func(i int) { ts.Delete(i) }, ts.Len
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				before := liveHeap()
				stop, left := fill()
				for i := range n {
					if i%survivor != 0 {
						stop(i)
					}
				}
				pass(releaseTime)
				equal(t, "survivors", left(), n/survivor)
				if kept := (liveHeap() - before) / (n / survivor); kept > 1000 {
					t.Errorf("%d bytes are kept for each survivor", kept)
				}
				runtime.KeepAlive(left)
			})
		})
	}
}

func TestDroppedChannelTimersAndTickersAreCollected(t *testing.T) {
	for _, w := range []*tock.Wheel{tock.Default(), tock.NewWheel(), tock.NewWheel(tock.WithTick(100 * time.Microsecond))} {
		tock.NewTicker(time.Millisecond).Stop()
		before := liveHeap()
		for i := range 20_000 {
			d := []time.Duration{20 * time.Millisecond, 900 * time.Millisecond, time.Second, time.Hour}[i%4]
			w.NewTicker(d)
			w.NewTicker(time.Hour).Reset(d)
			w.NewTimer(d)
			w.After(d)
			tock.Tick(d)
		}
		awaitHeap(t, before+1<<20)
	}
}

func TestATickerLivesForAsLongAsItsChannel(*testing.T) {
	c := tock.NewTicker(time.Millisecond).C
	for range 5 {
		runtime.GC()
		<-c
	}
}

func TestADeadlineDoesNotKeepItsOwnerAlive(t *testing.T) {
	type stream struct {
		buffer   [32 << 10]byte
		deadline tock.Deadline
	}
	before := liveHeap()
	for range 2000 {
		s := new(stream)
		s.buffer[0]++
		s.deadline.Set(time.Now().Add(5 * time.Minute))
		s.deadline.Done()
	}
	awaitHeap(t, before+1<<20)
}

func TestTheFirstSetOfADeadlineAllocatesOnce(t *testing.T) {
	deadlines, at := make([]tock.Deadline, 1001), time.Now().Add(time.Hour)
	next := deadlines
	equal(t, "allocations", testing.AllocsPerRun(1000, func() {
		next[0].Set(at)
		next = next[1:]
	}), 1)
	for i := range deadlines {
		deadlines[i].Set(time.Time{})
	}
}

func TestEmptyTimeoutsAreSmallOnManyProcessors(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(64))
	all := make([]*tock.Timeouts[string, int], 1000)
	before := liveHeap()
	for i := range all {
		all[i] = tock.NewTimeouts(func(string, int) {})
		all[i].Get("absent")
		all[i].Reset("absent", time.Second)
		all[i].Delete("absent")
	}
	if each := (liveHeap() - before) / int64(len(all)); each > 4000 {
		t.Errorf("%d bytes each", each)
	}
	runtime.KeepAlive(all)
}

func TestMovingAndStoppingDoNotAllocate(t *testing.T) {
	var timer tock.Timer
	timer.Init(nop)
	var deadline tock.Deadline
	defer deadline.Set(time.Time{})
	ts := tock.NewTimeouts(func(string, int) {})
	ts.Set("key", 0, time.Hour)
	defer ts.Delete("key")
	allocs := testing.AllocsPerRun(1000, func() {
		for _, d := range []time.Duration{time.Hour, 2 * time.Hour, time.Minute} {
			timer.Reset(d)
			deadline.Set(time.Now().Add(d))
			ts.Reset("key", d)
		}
		timer.Stop()
		timer.Init(nop)
	})
	equal(t, "allocations", allocs, 0)
}

func TestEmptiedOwnersAreCollectedBeforeTheirOldDeadlines(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	collected := make(chan struct{}, 2)
	note := func(c chan struct{}) { c <- struct{}{} }
	w, ts := tock.NewWheel(), tock.NewTimeouts(func(int, int) {})
	runtime.AddCleanup(w, note, collected)
	runtime.AddCleanup(ts, note, collected)
	for i := range 100 {
		w.AfterFunc(24*time.Hour, nop).Stop()
		ts.Set(i, i, 24*time.Hour)
		ts.Delete(i)
		// Among these, in the heap of one P, the runtime does not drop a stopped timer.
		defer time.AfterFunc(time.Hour, nop).Stop()
		defer time.AfterFunc(48*time.Hour, nop).Stop()
	}
	for began := time.Now(); len(collected) < cap(collected); {
		if time.Since(began) > 30*time.Second {
			t.Fatalf("%d of %d were collected", len(collected), cap(collected))
		}
		runtime.GC()
		time.Sleep(10 * time.Millisecond)
	}
}
