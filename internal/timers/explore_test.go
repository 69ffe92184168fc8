//go:build tock_model

package timers

import (
	"fmt"
	"hash/maphash"
	"iter"
	"slices"
)

// This file runs the calls of a scenario as coroutines, which can be paused at each step, and
// tries every order of their steps. An order is not followed further once it has led to
// shared memory and to readings by each call that another order has led to already.

// A thread is one call under way.
type thread struct {
	resume   func() (*shard, bool)
	stop     func()
	pause    func(*shard) bool
	waitsFor *shard // the lock that its next step takes
	done     bool
	history  uint64 // a hash of all that it has read
}

// running is the thread that has been resumed, and current its world. Both are nil between runs.
var (
	running *thread
	current *world
)

// abandoned unwinds a thread whose order of steps is not followed to its end.
type abandoned struct{}

func init() {
	step = func() { pause(nil, func() int64 { return 0 }) }
	stepAtState = func(t *Timer) {
		if running != nil && t == current.timer {
			pause(nil, func() int64 { return int64(t.state) })
		}
	}
	stepAtAnchor = func(t *Timer) {
		if running == nil || t != current.timer {
			return
		}
		// Only the holder of its shard's lock changes the anchor of an entry that has one.
		if s := (*anchor)(t.anchor).binding().shard; s == nil || !isLocked(s) || current.holders[s] != running {
			pause(nil, current.anchorNumber)
		}
	}
	stepAtKey = func(a *anchor) { pause(nil, func() int64 { return keyOf(a) }) }
	awaitUnlocked = func(s *shard) { pause(s, func() int64 { return 1 }) }
	locked = func(s *shard) {
		if running != nil {
			current.holders[s] = running
			running.note(int64(maphash.Comparable(seed, current.guarded(s))) + current.anchorNumber())
		}
	}
}

// pause lets other threads go on, and then notes what the running one is about to read.
func pause(waitFor *shard, read func() int64) {
	if running == nil {
		return
	}
	if !running.pause(waitFor) {
		running = nil
		panic(abandoned{})
	}
	running.note(read())
}

func (th *thread) note(read int64) {
	th.history = maphash.Comparable(seed, [2]uint64{th.history, uint64(read)})
}

func keyOf(a *anchor) int64 {
	if keys := a.block().keys.Load(); keys != nil {
		return keys[*a].Load()
	}
	return 0
}

func isLocked(s *shard) bool {
	free := s.TryLock()
	if free {
		s.Unlock()
	}
	return !free
}

func newThread(w *world, c call) *thread {
	th := new(thread)
	th.resume, th.stop = iter.Pull(func(yield func(*shard) bool) {
		defer func() {
			if p := recover(); p != nil && p != (abandoned{}) {
				panic(p)
			}
		}()
		th.pause = yield
		c.do(w)
	})
	th.advance()
	return th
}

func (th *thread) advance() {
	running = th
	waitsFor, more := th.resume()
	running, th.waitsFor, th.done = nil, waitsFor, !more
}

func (th *thread) canGo() bool { return !th.done && (th.waitsFor == nil || !isLocked(th.waitsFor)) }

var seed = maphash.MakeSeed()

// explore returns the number of distinct situations. It panics if a rule is broken in one.
func explore(from start, calls []call) int {
	seen := map[[maxCalls + 1]uint64]bool{}
	for orders := [][]int{nil}; len(orders) > 0; {
		order := orders[len(orders)-1]
		orders = append(orders[:len(orders)-1], follow(from, calls, order, seen)...)
	}
	return len(seen)
}

const maxCalls = 3

// follow takes the given steps, and then the first possible one for as long as that leads
// somewhere new. It returns the orders that it has passed by.
func follow(from start, calls []call, order []int, seen map[[maxCalls + 1]uint64]bool) (others [][]int) {
	w := newWorld(from)
	current = w
	var threads []*thread
	defer func() {
		if p := recover(); p != nil {
			panic(fmt.Sprint(p, ", after the steps ", order))
		}
		for _, running = range threads {
			running.stop()
		}
		running, current = nil, nil
		w.discard()
	}()
	for _, c := range calls {
		threads = append(threads, newThread(w, c))
	}
	for n := 0; ; n++ {
		if n == len(order) {
			situation := [maxCalls + 1]uint64{maxCalls: w.hash()}
			var possible []int
			for i, th := range threads {
				if situation[i] = th.history; th.canGo() {
					possible = append(possible, i)
				}
			}
			if seen[situation] {
				return others
			}
			seen[situation] = true
			if len(possible) == 0 {
				require(!slices.ContainsFunc(threads, func(th *thread) bool { return !th.done }), "the calls are deadlocked")
				w.checkEnd()
				return others
			}
			for _, i := range possible[1:] {
				others = append(others, append(slices.Clone(order), i))
			}
			order = append(order, possible[0])
		}
		th, before := threads[order[n]], state(w.timer.state)
		th.advance()
		if th.done {
			th.history = 0 // what it found is in the world's counts
		}
		w.checkStep(before)
	}
}
