package tasks

import (
	"context"
	"sync"
	"time"

	"github.com/tocklib/tock/bench/internal/load"
)

// A heapGroup is the usual design: a mutex, a heap, one timer, and a goroutine
// for each task that is due. A task cannot be canceled or moved.
type heapGroup struct {
	mu     sync.Mutex
	queue  queue
	sooner chan struct{} // says that the first task has changed; nil if the heap is polled
}

func newHeapGroup(ctx context.Context, q queue) *heapGroup {
	g := &heapGroup{queue: q, sooner: make(chan struct{}, 1)}
	timer := time.NewTimer(never)
	go g.serve(ctx, timer.C, func(next time.Duration) { timer.Reset(next) })
	return g
}

// newPolledGroup returns a group that looks at its heap every millisecond.
func newPolledGroup(ctx context.Context, q queue) *heapGroup {
	g := &heapGroup{queue: q}
	go g.serve(ctx, time.Tick(time.Millisecond), func(time.Duration) {})
	return g
}

func (g *heapGroup) delay(d time.Duration, t func()) {
	g.mu.Lock()
	first := g.queue.add(d, t)
	g.mu.Unlock()
	if first {
		select {
		case g.sooner <- struct{}{}:
		default:
		}
	}
}

func (g *heapGroup) serve(ctx context.Context, alarm <-chan time.Time, setAlarm func(time.Duration)) {
	var due []func()
	for {
		select {
		case <-ctx.Done():
			return
		case <-g.sooner:
		case <-alarm:
		}
		var next time.Duration
		g.mu.Lock()
		due, next = g.queue.takeDue(due[:0])
		g.mu.Unlock()
		setAlarm(next)

		for _, t := range due {
			go t()
		}
		clear(due)
	}
}

func (g *heapGroup) group() Group {
	return Group{
		Delay: g.delay,
		DelayAll: func(delays []time.Duration) {
			for _, d := range delays {
				g.delay(d, load.Nop)
			}
		},
	}
}

func heapLibrary() Library {
	return Library{
		Name: "heap",
		Open: func(ctx context.Context, _ int) Group {
			return newHeapGroup(ctx, new(plainQueue)).group()
		},
	}
}

func leanHeapLibrary() Library {
	return Library{
		Name: "lean-heap", Only: []string{Delay, Park},
		Open: func(ctx context.Context, _ int) Group {
			return newHeapGroup(ctx, new(leanQueue)).group()
		},
	}
}

func polledHeapLibrary() Library {
	return Library{
		Name: "polled-heap", Only: []string{Park},
		Open: func(ctx context.Context, _ int) Group {
			return newPolledGroup(ctx, new(plainQueue)).group()
		},
	}
}
