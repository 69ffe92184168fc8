package stoplist

import (
	"runtime"
	"sync"
	"testing"
)

func TestEveryPushIsTakenOnce(t *testing.T) {
	const pushers, each = 8, 20_000
	var l List[int]
	var wg sync.WaitGroup
	taken := make([]int, pushers*each)
	for p := range pushers {
		wg.Go(func() {
			for i := range each {
				l.Push(&taken[p*each+i])
			}
		})
	}
	var buffer [BlockLen]*int
	for round, left := 0, len(taken); left > 0; round++ {
		if round%5 == 0 {
			l.Freeze()
			runtime.Gosched()
		}
		for _, p := range l.Take(&buffer) {
			*p++
			left--
		}
	}
	wg.Wait()
	for i, n := range taken {
		if n != 1 {
			t.Fatalf("pointer %d was taken %d times", i, n)
		}
	}
}

func TestFrozenPointersAreTakenBeforeLaterOnes(t *testing.T) {
	var l List[int]
	var buffer [BlockLen]*int
	old, later := new(int), new(int)
	for range 3 * BlockLen {
		l.Push(old)
	}
	l.Freeze()
	n := 0
	for l.Frozen() {
		l.Push(later)
		for _, p := range l.Take(&buffer) {
			if p != old {
				t.Fatal("a later pointer came first")
			}
			n++
		}
	}
	if n != 3*BlockLen {
		t.Errorf("%d pointers were frozen, want %d", n, 3*BlockLen)
	}
}

func TestTakeDoesNotWaitForAPushThatHasClaimedASlot(t *testing.T) {
	var l List[int]
	var buffer [BlockLen]*int
	l.Push(new(int))
	b := l.top.Load()
	slot := b.claimed.Add(1) - 1 // and there the Push is preempted
	if got := len(l.Take(&buffer)); got != 1 {
		t.Errorf("%d pointers were taken, want 1", got)
	}
	l.Push(new(int))
	if l.top.Load() == b || b.slots[slot].CompareAndSwap(nil, new(int)) {
		t.Error("the Push can still fill a slot that will never be read")
	}
}
