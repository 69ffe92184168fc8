package tock

import (
	"fmt"
	"testing"
)

// This file checks every interleaving of Stop, Reset, the sweep and firing, on one timer.
// The transitions are the real ones. The steps around them are a model, cut where the
// real code reads or writes shared memory.

// A world is all that the threads of the model share, and where each of them is.
type world struct {
	state   state
	key     int64 // that the timer is filed under; zero if it is in no page
	listed  int   // times that it is on the stop list
	locked  bool
	counted uint64 // stops that the shard has been told of

	// What a timer that did each call in one step would be.
	pending  bool
	deadline int64
	stops    uint64

	threads [4]thread
}

type thread struct {
	step int // done once it has finished
	old  state
}

const done = -1

// The clock stands at modelNow. Some deadlines have come, and some have not.
const modelNow = 25

// An operation takes its thread's next step, or reports false if it must wait.
type operation struct {
	name string
	step func(w *world, th *thread) bool
}

// swap is a compare-and-swap. If it fails, the thread goes back to the step that loads.
func (w *world) swap(th *thread, next state, load int) bool {
	if w.state != th.old {
		th.step = load
		return false
	}
	w.state = next
	th.step++
	return true
}

func (w *world) lock(th *thread) bool {
	if w.locked {
		return false
	}
	w.locked = true
	th.step++
	return true
}

func (w *world) unlock(th *thread) { w.locked, th.step = false, done }

func require(ok bool, rule string) {
	if !ok {
		panic(rule)
	}
}

func stopOperation() operation {
	return operation{"Stop", func(w *world, th *thread) bool {
		switch th.step {
		case 0:
			th.old, th.step = w.state, 1
			if !th.old.pending() {
				require(!w.pending, "Stop reports false of a pending timer")
				th.step = done
			}
		case 1:
			if w.swap(th, th.old.stop(), 0) {
				require(w.pending, "Stop reports true of a timer that is not pending")
				w.pending = false
				w.stops++
			}
		case 2:
			switch th.old.stops() {
			case 0:
				w.listed++
			case maxStops:
				w.counted += maxStops
			}
			th.step = done
		}
		return true
	}}
}

func resetOperation(deadline int64) operation {
	return operation{fmt.Sprint("Reset to ", deadline), func(w *world, th *thread) bool {
		takeEffect := func() {
			require(th.old.pending() == w.pending, "Reset reports the wrong result")
			w.pending, w.deadline = true, deadline
		}
		switch th.step {
		case 0:
			th.old = w.state
			switch next, ok := th.old.postpone(deadline); {
			case !ok:
				th.step = 2
			case next == th.old:
				takeEffect()
				th.step = done
			default:
				th.step = 1
			}
		case 1:
			if next, _ := th.old.postpone(deadline); w.swap(th, next, 0) {
				takeEffect()
				th.step = done
			}
		case 2:
			return w.lock(th)
		case 3:
			th.old, th.step = w.state, 4
		case 4:
			if w.swap(th, th.old.file(deadline), 3) {
				takeEffect()
			}
		case 5:
			require(th.old.filed() == (w.key != 0), "Reset is wrong about the timer's page")
			w.key = deadline
			w.unlock(th)
		}
		return true
	}}
}

func sweepOperation() operation {
	return operation{"sweep", func(w *world, th *thread) bool {
		switch th.step {
		case 0:
			return w.lock(th)
		case 1:
			if w.listed == 0 {
				w.unlock(th)
				break
			}
			w.listed--
			th.step++
		case 2:
			th.old, th.step = w.state, 3
		case 3:
			w.swap(th, th.old.sweep(), 2)
		case 4:
			w.counted += th.old.stops()
			if th.old.filed() && !th.old.pending() {
				w.key = 0
			}
			w.unlock(th)
		}
		return true
	}}
}

func fireOperation() operation {
	return operation{"fire", func(w *world, th *thread) bool {
		switch th.step {
		case 0:
			return w.lock(th)
		case 1:
			if w.key == 0 || w.key > modelNow {
				w.unlock(th)
				break
			}
			w.key = 0
			th.step++
		case 2:
			th.old, th.step = w.state, 3
			if th.old.pending() && th.old.deadline() > modelNow {
				w.key = th.old.deadline()
				w.unlock(th)
			}
		case 3:
			if w.swap(th, th.old.unfile(), 2) {
				require(th.old.pending() == w.pending, "a firing is lost or doubled")
				require(!w.pending || w.deadline <= modelNow, "the timer fires early")
				w.pending = false
				w.unlock(th)
			}
		}
		return true
	}}
}

// check holds a world to the rules of a state.
func (w *world) check() {
	require(w.state.pending() == w.pending, "the state is wrong about being pending")
	require(!w.pending || w.state.deadline() == w.deadline, "the state has the wrong deadline")
	if !w.locked {
		require(w.state.filed() == (w.key != 0), "the state is wrong about being filed")
		require(w.state.filed() || !w.pending, "a pending timer is in no page")
		require(w.key <= w.state.deadline(), "the timer is filed under a key after its deadline")
	}
	for _, th := range w.threads {
		if th.step != done {
			return
		}
	}
	require(w.counted+w.state.stops() == w.stops, "a stop is not counted once")
	require(w.pending || w.key == 0 || w.listed > 0, "a stopped timer will never be swept")
	require((w.state.stops() > 0) == (w.listed > 0) && w.listed <= 1, "the timer is not listed once")
}

// explore checks every world that can follow from w.
func explore(w world, ops [4]operation, seen map[world]bool) {
	if seen[w] {
		return
	}
	seen[w] = true
	w.check()
	for i, op := range ops {
		if next := w; next.threads[i].step != done && op.step(&next, &next.threads[i]) {
			explore(next, ops, seen)
		}
	}
}

func TestEveryInterleavingOfStopResetSweepAndFire(t *testing.T) {
	all := []operation{
		stopOperation(), sweepOperation(), fireOperation(),
		resetOperation(10), resetOperation(20), resetOperation(24), resetOperation(30),
	}
	starts := []world{{}}
	for _, stops := range []state{0, 1, maxStops - 1, maxStops} {
		w := world{state: (stops * oneStop).file(20), key: 20, listed: min(int(stops), 1), stops: uint64(stops)}
		if stops > 0 {
			stopped := w
			stopped.state &^= statePending
			starts = append(starts, stopped)
		}
		w.pending, w.deadline = true, 20
		starts = append(starts, w)
	}
	var ops [4]operation
	var start world
	defer func() {
		if rule := recover(); rule != nil {
			t.Errorf("from %+v, with %s, %s, %s and %s: %v", start, ops[0].name, ops[1].name, ops[2].name, ops[3].name, rule)
		}
	}()
	var choose func(n, from int)
	choose = func(n, from int) {
		if n == len(ops) {
			for _, start = range starts {
				explore(start, ops, map[world]bool{})
			}
			return
		}
		for i := from; i < len(all); i++ {
			ops[n] = all[i]
			choose(n+1, i)
		}
	}
	choose(0, 0)
}
