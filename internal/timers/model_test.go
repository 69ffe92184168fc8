//go:build tock_model

package timers

import (
	"flag"
	"hash/maphash"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/tocklib/tock/internal/clock"
	"github.com/tocklib/tock/internal/epoch"
)

var allTriples = flag.Bool("model.all", false, "try every three calls from every start, which takes minutes")

// at returns a time that is hours away, so that no real alarm rings. The calls pretend that
// the time is zero, and the alarm that it is ringTime.
func at(seconds int) int64 { return int64(2*time.Hour + time.Duration(seconds)*time.Second) }

var (
	ringTime      = at(25) + 1 // which is odd, so that a stamp can be just due
	bystanderTime = at(28)
)

// A world is one entry, a bystander in the same slot, and what has become of them.
type world struct {
	*Wheel
	timer, bystander *Timer
	holders          map[*shard]*thread
	now              int64   // that the alarm has reached
	deadlines        []int64 // that the entry has been pending with

	started, stopped, runs, bystanderRuns int
}

func require(ok bool, rule string) {
	if !ok {
		panic(rule)
	}
}

func newWorld(from start) *world {
	w := &world{Wheel: newWheel(0), bystander: new(Timer), holders: map[*shard]*thread{}}
	w.shards.spreads = true // though there are no workers, so that only ring runs callbacks
	second := newShard(w.Wheel)
	w.shards.all = append(w.shards.all, second)
	w.shards.byP.New = func() any { return second }
	w.shards.collidedAt.Store(-1 << 60) // so that the one collision of a first Reset spreads nothing
	w.shards.first.HoldCleanup()
	second.HoldCleanup()

	w.bystander.action = actionOf(func() { w.bystanderRuns++ })
	w.shards.first.start(w.bystander, 0, bystanderTime)
	w.shards.first.fileRecent()
	w.timer = w.makeEntry(new(Timer), actionOf(w.fired))
	for _, c := range from.calls {
		c.do(w)
	}
	return w
}

func (w *world) fired() {
	w.runs++
	for s, holder := range w.holders {
		if holder == running && running != nil {
			awaitUnlocked(s) // which the worker is about to take again
			locked(s)
			return
		}
	}
}

func (w *world) discard() {
	for _, s := range w.shards.all {
		s.Disarm()
	}
}

// hash returns a hash of all that the calls share.
func (w *world) hash() uint64 {
	first, second := w.shards.all[0], w.shards.all[1]
	return maphash.Comparable(seed, struct {
		words   [9]int64
		locked  [2]bool
		guarded [2]guarded
	}{
		[...]int64{
			int64(w.timer.state), w.anchorNumber(), keyOf((*anchor)(w.timer.anchor)), w.now,
			int64(w.started), int64(w.stopped), int64(w.runs), int64(first.stopped.Load()), int64(second.stopped.Load()),
		},
		[...]bool{isLocked(first), isLocked(second)},
		[...]guarded{w.guarded(first), w.guarded(second)},
	})
}

// anchorNumber tells the anchors that the entry may have from each other.
func (w *world) anchorNumber() int64 {
	a := (*anchor)(w.timer.anchor)
	s := a.binding().shard
	if s != nil && a == s.recent.anchor {
		return -9
	}
	if s == nil || a == s.anchors.unfiled {
		return int64(-2 - slices.Index(w.shards.all, s))
	}
	return int64(2*int(a.page()) + slices.Index(w.shards.all, s))
}

// guarded is what the holder of a shard's lock can find there.
type guarded struct {
	listed int
	keys   [2]int64 // of the two entries, plus one; zero if it is not there
	armed  bool
}

func (w *world) guarded(s *shard) (g guarded) {
	for range s.list.All {
		g.listed++
	}
	for i, t := range []*Timer{w.timer, w.bystander} {
		if n := (*anchor)(t.anchor).page(); s.Holds(n, t) {
			g.keys[i] = 1 + s.DueAt(n)
		}
	}
	g.listed += 100 * len(s.recent.entries)
	g.armed = s.ArmedBy(ringTime)
	return g
}

// checkStep looks at what one step has done to the state.
func (w *world) checkStep(before state) {
	after := state(w.timer.state)
	if after.pending() {
		w.deadlines = append(w.deadlines, after.deadline())
	}
	if before.pending() && !after.filed() {
		require(epoch.Exact(before.deadline()) <= w.now, "the entry fires early")
	}
}

// checkEnd checks the rules once all calls have returned, and then lets the time run out.
func (w *world) checkEnd() {
	if err := w.Verify(); err != nil {
		panic(err)
	}
	cleanup.do(w)
	if st := w.timer.load(); st.pending() {
		runs, due := w.runs, epoch.Exact(st.deadline())
		if due > w.now {
			w.ring(due - 1)
			require(w.runs == runs, "the entry fires early")
		}
		w.ring(due)
		require(w.runs == runs+1, "the entry does not fire when it is due")
	}
	require(w.started == w.runs+w.stopped, "an outcome is lost or doubled")
	sweep.do(w)
	require(!w.timer.load().filed(), "a stopped entry is not swept")
	w.ring(bystanderTime)
	var entries, stops int
	for _, s := range w.shards.all {
		entries, stops = entries+s.Len(), stops+int(s.stopped.Load())
	}
	require(entries == 0 && w.bystanderRuns == 1, "another entry is harmed, or one is left over")
	require(stops == w.stopped, "a stop is not counted once")
}

// ring has each shard that holds an entry do what it would at the given time.
func (w *world) ring(now int64) {
	for _, s := range w.shards.all {
		if s.Len() > 0 {
			s.lock()
			for other, holder := range w.holders {
				if other != s && holder == running {
					delete(w.holders, other)
				}
			}
			w.now = max(w.now, now)
			s.RingAt(now)
			s.Unlock()
		}
	}
}

// A call is what one goroutine does.
type call struct {
	name string
	do   func(*world)
}

func (c call) then(next call) call {
	return call{c.name + " and then " + next.name, func(w *world) { c.do(w); next.do(w) }}
}

var (
	stop = call{"Stop", func(w *world) {
		if w.timer.Stop() {
			w.stopped++
		}
	}}
	ring  = call{"the alarm", func(w *world) { w.ring(ringTime) }}
	sweep = call{"a sweep", func(w *world) {
		for _, s := range w.shards.all {
			for range s.list.All {
				s.lock()
				s.sweepBlock()
				s.Unlock()
				break
			}
		}
	}}
	cleanup = call{"the filing of recent entries", func(w *world) {
		w.shards.first.lock()
		w.shards.first.fileRecent()
		w.shards.first.Unlock()
	}}
	afterFunc = call{"AfterFunc", func(w *world) {
		w.shards.first.start(w.timer, 0, at(20))
		w.started++
	}}
	busy = call{"a holder of the lock", func(w *world) {
		w.shards.first.lock()
		step()
		w.shards.first.Unlock()
	}}

	initAgain = call{"Init", func(w *world) { w.timer.release() }}

	// resetToStamp does what Reset does when it is given a stamp.
	resetToStamp = resetBy("Reset to a stamp", ringTime, func(t *Timer) bool {
		old, ok := t.tryReset(t.load(), ringTime)
		if !ok {
			old, ok = t.fileStamp(ringTime)
		}
		if ok {
			return old.pending()
		}
		return t.resetAt(0, clock.Real, ringTime+1)
	})
)

func reset(seconds int) call {
	name := "Reset to " + (time.Duration(seconds) * time.Second).String()
	return resetBy(name, at(seconds), func(t *Timer) bool { return t.resetAt(0, clock.Real, at(seconds)) })
}

func resetBy(name string, deadline int64, reset func(*Timer) bool) call {
	return call{name, func(w *world) {
		began := len(w.deadlines)
		if st := state(w.timer.state); st.pending() {
			w.deadlines = append(w.deadlines, st.deadline())
		}
		if !reset(w.timer) {
			w.started++
		}
		w.deadlines = append(w.deadlines, state(w.timer.state).deadline())
		require(slices.ContainsFunc(w.deadlines[began:], func(at int64) bool { return epoch.Exact(at) == epoch.Exact(deadline) }),
			"Reset has returned, and the entry never had its deadline")
	}}
}

// A start is the calls that lead to it.
type start struct {
	name  string
	calls []call
}

var (
	pendingKeyed = start{"a keyed entry", []call{reset(20), reset(40), reset(30)}}
	idle         = start{"an entry that has fired", []call{reset(20), ring}}
	idleListed   = start{"an idle entry that is listed", []call{reset(20), stop, ring}}
	stoppedEntry = start{"a stopped entry", []call{reset(20), stop}}
	recentEntry  = start{"a recent entry", []call{afterFunc}}
	pendingEntry = start{"a pending entry", []call{reset(20)}}

	starts = []start{
		{"an unstarted entry", nil}, idle, idleListed, pendingEntry, pendingKeyed, stoppedEntry,
		{"a stopped entry that is keyed", append(slices.Clone(pendingKeyed.calls), stop)},
		recentEntry,
		{"a recent entry that is stopped", []call{afterFunc, stop}},
		{"a stamped entry", []call{reset(20), resetToStamp}},
		{"an entry whose count of stops is full", append(slices.Repeat([]call{reset(20), stop}, maxStops), reset(20))},
	}
	calls = []call{stop, sweep, cleanup, ring, busy, resetToStamp, reset(10), reset(24), reset(27), reset(35)}
)

func check(t *testing.T, from start, together ...call) (situations int) {
	defer func() {
		if p := recover(); p != nil {
			var names []string
			for _, c := range together {
				names = append(names, c.name)
			}
			t.Fatalf("from %s, with %q: %v", from.name, names, p)
		}
	}()
	return explore(from, together)
}

func TestModelOfEveryTwoCalls(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	situations := 0
	for _, from := range starts {
		for i, a := range calls {
			for j, b := range calls[i:] {
				situations += check(t, from, a, b)
				for _, c := range calls[i+j:] {
					if *allTriples {
						situations += check(t, from, a, b, c)
					}
				}
			}
		}
	}
	t.Log(situations, "situations")
}

// These are the races that take more than two calls.
func TestModelOfLongerRaces(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	t.Log(
		// The entry is moved, and comes back to the state that an advance has read.
		check(t, pendingKeyed, reset(26), ring.then(reset(40)).then(reset(30))),
		// An entry changes shard, or must not, while others use it.
		check(t, idle, busy, reset(35), reset(27).then(stop)),
		check(t, idleListed, busy, reset(35), sweep),
		check(t, pendingEntry, busy, stop, ring.then(reset(35))),
		check(t, stoppedEntry, sweep, reset(24), ring),
		check(t, pendingKeyed, stop, reset(24), ring),
		check(t, recentEntry, stop, reset(24), cleanup),
		check(t, recentEntry, stop.then(initAgain).then(reset(27)), cleanup),
		// Init takes back an entry that is still filed and listed.
		check(t, stoppedEntry, initAgain.then(reset(27)).then(stop), sweep, ring),
	)
}
