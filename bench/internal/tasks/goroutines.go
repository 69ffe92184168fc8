package tasks

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/bench/internal/load"
)

// sleepers give each task a goroutine that waits for a timer or the context.
type sleepers struct {
	done     <-chan struct{}
	starting sync.WaitGroup // lets a measurement include what the new goroutines do
}

func (s *sleepers) delay(d time.Duration, t func()) {
	at := load.Now() + d
	s.starting.Add(1)
	go func() {
		alarm := time.After(at - load.Now())
		s.starting.Done()
		select {
		case <-alarm:
			t()
		case <-s.done:
		}
	}()
}

func sleepersLibrary() Library {
	return Library{
		Name: "sleepers", Only: []string{Park},
		Open: func(ctx context.Context, _ int) Group {
			s := &sleepers{done: ctx.Done()}
			return Group{
				Delay: s.delay,
				DelayAll: func(delays []time.Duration) {
					for _, d := range delays {
						s.delay(d, load.Nop)
					}
					s.starting.Wait()
				},
			}
		},
	}
}

// sleepingWorkersLibrary has 32 workers take tasks in the order they came, and
// sleep until each is due.
func sleepingWorkersLibrary() Library {
	open := func(ctx context.Context, n int) Group {
		waiting := make(chan plainEntry, n)
		for range 32 {
			go sleepThrough(ctx, waiting)
		}
		delay := func(d time.Duration, f func()) { waiting <- plainEntry{time.Now().Add(d), f} }
		delayAll := func(delays []time.Duration) {
			for _, d := range delays {
				delay(d, load.Nop)
			}
		}
		return Group{Delay: delay, DelayAll: delayAll}
	}
	return Library{Name: "sleeping-workers", Open: open, Only: []string{Park}}
}

func sleepThrough(ctx context.Context, waiting <-chan plainEntry) {
	for {
		select {
		case <-ctx.Done():
			return
		case e := <-waiting:
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Until(e.at)):
				e.task()
			}
		}
	}
}

// afterFuncLibrary is package time, which gives each task a goroutine once it is due.
// It has no group, so it enters only where blocking tasks are the point.
func afterFuncLibrary() Library {
	open := func(context.Context, int) Group {
		return Group{Delay: func(d time.Duration, f func()) { time.AfterFunc(d, f) }}
	}
	return Library{Name: "time", Open: open, Only: []string{someBlock}}
}

// channelLibrary is the plain worker pool: goroutines on one buffered channel.
func channelLibrary() Library {
	dispatch := func(context.Context) (func(int) (int, error), error) {
		work := make(chan func(), 4096)
		var ran atomic.Int64
		var workers sync.WaitGroup
		for range DispatchWorkers {
			workers.Go(func() {
				var mine int64
				for f := range work {
					f()
					mine++
				}
				ran.Add(mine)
			})
		}
		return func(n int) (int, error) {
			for range n {
				work <- load.Nop
			}
			close(work)
			workers.Wait()
			return int(ran.Load()), nil
		}, nil
	}
	return Library{Name: "channel", Dispatch: dispatch}
}
