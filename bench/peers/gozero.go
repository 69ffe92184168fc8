package main

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeromicro/go-zero/core/collection"

	"github.com/tocklib/tock/bench/internal/load"
	"github.com/tocklib/tock/bench/internal/tasks"
	"github.com/tocklib/tock/bench/internal/timers"
)

// A goZero is go-zero's timing wheel. It ticks every millisecond, as tock does,
// and has slots enough that a minute is one turn and few timers share a slot.
type goZero struct {
	wheel *collection.TimingWheel
	keys  atomic.Int64
}

func newGoZero() *goZero {
	wheel, err := collection.NewTimingWheel(time.Millisecond, 1<<16, func(_, value any) { value.(func())() })
	must(err)
	return &goZero{wheel: wheel}
}

// afterFunc starts a timer under a new key. The wheel refuses a delay that is not positive.
func (z *goZero) afterFunc(d time.Duration, f func()) {
	must(z.wheel.SetTimer(z.keys.Add(1), f, max(d, 1)))
}

func goZeroTimers() timers.Library {
	shared := sync.OnceValue(newGoZero)
	afterFunc := func(d time.Duration, f func()) { shared().afterFunc(d, f) }
	return timers.Library{Name: "go-zero", Pace: 3 * time.Microsecond, AfterFunc: afterFunc, Sleep: sleepOn(afterFunc)}
}

func goZeroTasks() tasks.Library {
	return tasks.Library{
		Name: "go-zero", Pace: 3 * time.Microsecond, Only: peerWorkloads,
		Open: func(context.Context, int) tasks.Group {
			z := newGoZero()
			return tasks.Group{
				Delay: z.afterFunc,
				DelayAll: func(delays []time.Duration) {
					for _, d := range delays {
						z.afterFunc(d, load.Nop)
					}
				},
			}
		},
	}
}
