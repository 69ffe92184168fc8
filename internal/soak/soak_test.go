package soak

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tocklib/tock"
	"github.com/tocklib/tock/fair"
	"github.com/tocklib/tock/sched"
)

var (
	duration = flag.Duration("soak.duration", 3*time.Second, "run for at least this long")
	minOps   = flag.Int64("soak.ops", 0, "run for at least this many operations")
	seed     = flag.Uint64("soak.seed", 1, "seed of the random choices")
	patience = flag.Duration("soak.patience", 2*time.Minute, "call what a round waits for lost after this long")
)

// Each scenario is played over and over, by so many actors at once.
var scenarios = []struct {
	name   string
	actors int
	play   func(*round)
}{
	{"timers", 4, playTimers},
	{"embedded timers", 2, playEmbeddedTimers},
	{"long timers", 1, playLongTimers},
	{"deadlines", 1, playDeadlines},
	{"channel timers", 2, playChannelTimers},
	{"tickers", 1, playTickers},
	{"sleeps", 1, playSleeps},
	{"keys", 3, playKeys},
	{"repeating keys", 1, playRepeatingKeys},
	{"tasks", 3, playTasks},
	{"retries", 2, playRetries},
	{"series", 1, playSeries},
	{"fair", 1, playFair},
}

// A soak is one run of the test.
type soak struct {
	// These last for the whole run, and serve about half of the rounds. The
	// others make their own, so that no neighbour hides a missed wake-up.
	wheel     *tock.Wheel
	keys      *keys
	group     *sched.Group
	scheduler *fair.Scheduler

	began time.Time
	fault chan string // the first

	// An operation is a call that starts, stops or resets something, or sleeps.
	ops, runs, withdrawn, blocked, exited atomic.Int64
}

func TestNothingIsEarlyLostOrDoubled(t *testing.T) {
	if runInPausedChild(t, time.Second) {
		return
	}
	s := &soak{
		wheel:     tock.NewWheel(),
		keys:      newKeys(),
		group:     sched.New(t.Context()),
		scheduler: fair.New(),
		fault:     make(chan string, 1),
	}
	stockGoroutines()
	goroutines, heap := runtime.NumGoroutine(), liveHeap()

	s.run(t)
	t.Logf("seed %d: %d operations in %v; %d runs, %d stopped in time; %d callbacks blocked and %d exited",
		*seed, s.ops.Load(), time.Since(s.began).Round(time.Millisecond),
		s.runs.Load(), s.withdrawn.Load(), s.blocked.Load(), s.exited.Load())

	if !eventually(func() bool { return runtime.NumGoroutine() <= goroutines }) {
		t.Errorf("%d goroutines at first, and now:\n%s", goroutines, stacks())
	}
	t.Logf("goroutines: %d at first, %d at last", goroutines, runtime.NumGoroutine())
	s.checkIdle(t)

	// Each of some two dozen shards may keep its levels and its first chunk of pages,
	// about 200 KiB. So may those of the default Wheel, which cannot be dropped. The
	// runtime keeps its new threads and Ps.
	const shardSlack, runtimeSlack = 5 << 20, 1 << 20
	idle := liveHeap()
	s.wheel, s.keys, s.group, s.scheduler = nil, nil, nil, nil
	dropped := liveHeap()
	t.Logf("heap: %d KiB at first, %d KiB with the shared parts idle, %d KiB without them", heap>>10, idle>>10, dropped>>10)
	if idle > dropped+shardSlack || dropped > heap+shardSlack+runtimeSlack {
		t.Error("the heap is not back where it began")
	}

	select {
	case fault := <-s.fault: // a straggler
		t.Error(fault)
	default:
	}
}

// run plays every scenario until the flags are satisfied, or there is a fault.
func (s *soak) run(t *testing.T) {
	s.began = time.Now()
	var actors sync.WaitGroup
	stream := uint64(0)
	for _, scenario := range scenarios {
		for range scenario.actors {
			stream++
			random := rand.New(rand.NewPCG(*seed, stream))
			actors.Go(func() {
				for ok := true; ok; ok = !s.enough() && t.Context().Err() == nil {
					s.playRound(scenario.name, random, scenario.play)
				}
			})
		}
	}
	played, finish := context.WithCancel(t.Context())
	go func() {
		actors.Wait()
		finish()
	}()

	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	random := rand.New(rand.NewPCG(*seed, 0))
	for upsets := 0; ; upsets++ {
		select {
		case fault := <-s.fault:
			t.Fatalf("seed %d, after %d operations: %s", *seed, s.ops.Load(), fault)
		case <-played.Done():
			t.Logf("%d forced collections and settings of GOMAXPROCS", upsets)
			return
		case <-time.After(time.Duration(random.Int64N(int64(400 * time.Millisecond)))):
			runtime.GOMAXPROCS(1 + random.IntN(8))
			runtime.GC()
		}
	}
}

func (s *soak) checkIdle(t *testing.T) {
	if err := errors.Join(verify(s.wheel), verify(tock.Default())); err != nil {
		t.Error(err)
	}
	for name, pending := range map[string]int{
		"default wheel": tock.Default().Stats().Pending,
		"wheel":         s.wheel.Stats().Pending,
		"timeouts":      s.keys.Len(),
		"group":         s.group.Stats().Pending,
		"scheduler":     s.scheduler.Stats().Pending,
	} {
		if pending != 0 {
			t.Errorf("the shared %s still has %d pending", name, pending)
		}
	}
}

func (s *soak) enough() bool { return time.Since(s.began) >= *duration && s.ops.Load() >= *minOps }

// failf records a fault. It is safe on any goroutine, also after the test.
func (s *soak) failf(format string, args ...any) {
	select {
	case s.fault <- fmt.Sprintf(format, args...):
	default:
	}
}

// eventually reports whether ok comes true before patience runs out.
func eventually(ok func() bool) bool {
	for began := time.Now(); !ok(); time.Sleep(time.Millisecond) {
		if time.Since(began) > *patience {
			return false
		}
	}
	return true
}

// stockGoroutines has the runtime allocate more goroutines than the soak needs
// at once. It never frees them, which would otherwise look like a leak.
func stockGoroutines() {
	before := runtime.NumGoroutine()
	release := make(chan struct{})
	for range 6000 {
		go func() { <-release }()
	}
	close(release)
	eventually(func() bool { return runtime.NumGoroutine() <= before })
}

func liveHeap() uint64 {
	runtime.GC()
	runtime.GC() // a sync.Pool takes two to empty
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return m.HeapAlloc
}

func stacks() string {
	var b strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&b, 1) // a Builder does not fail
	return b.String()
}
