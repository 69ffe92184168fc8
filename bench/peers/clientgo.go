package main

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/tocklib/tock/bench/internal/load"
	"github.com/tocklib/tock/bench/internal/tasks"
	"github.com/tocklib/tock/bench/internal/timers"
)

// A clientGo is client-go's delaying queue, with workers that loop over Get and
// Done as a controller's do. It has no name, which turns its metrics off. It
// can neither remove an item nor postpone one.
type clientGo struct {
	queue   workqueue.TypedDelayingInterface[*item]
	workers sync.WaitGroup
	ran     atomic.Int64 // by the workers that have ended
}

// The queue merges equal items, so each is a pointer of its own.
type item struct{ f func() }

func newClientGo(workers int) *clientGo {
	c := &clientGo{queue: workqueue.NewTypedDelayingQueue[*item]()}
	for range workers {
		c.workers.Go(c.work)
	}
	return c
}

func (c *clientGo) work() {
	for ran := int64(0); ; ran++ {
		it, shutDown := c.queue.Get()
		if shutDown {
			c.ran.Add(ran)
			return
		}
		it.f()
		c.queue.Done(it)
	}
}

func (c *clientGo) afterFunc(d time.Duration, f func()) { c.queue.AddAfter(&item{f}, d) }

func newClientGoPerP() *clientGo { return newClientGo(runtime.GOMAXPROCS(0)) }

func clientGoTimers() timers.Library {
	shared := sync.OnceValue(newClientGoPerP)
	afterFunc := func(d time.Duration, f func()) { shared().afterFunc(d, f) }
	return timers.Library{Name: "client-go", Pace: 1500 * time.Nanosecond, AfterFunc: afterFunc, Sleep: sleepOn(afterFunc)}
}

func clientGoTasks() tasks.Library {
	return tasks.Library{
		Name: "client-go", Pace: 1500 * time.Nanosecond, Only: peerWorkloads,
		Open: func(context.Context, int) tasks.Group {
			c := newClientGoPerP()
			return tasks.Group{
				Delay: c.afterFunc,
				DelayAll: func(delays []time.Duration) {
					for _, d := range delays {
						c.afterFunc(d, load.Nop)
					}
				},
			}
		},
		Dispatch: func(context.Context) (func(int) (int, error), error) {
			c := newClientGo(tasks.DispatchWorkers)
			return func(n int) (int, error) {
				for range n {
					c.queue.Add(&item{load.Nop})
				}
				c.queue.ShutDown() // the workers still get what is queued
				c.workers.Wait()
				return int(c.ran.Load()), nil
			}, nil
		},
	}
}
