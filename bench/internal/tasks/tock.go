package tasks

import (
	"context"
	"time"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
	"github.com/tocklib/tock/sched"
)

func tockLibrary() Library {
	return Library{
		Name: harness.Tock,
		Open: func(ctx context.Context, _ int) Group {
			g := sched.New(ctx)
			return Group{
				Delay: func(d time.Duration, f func()) { g.Delay(d, f) },
				DelayAll: func(delays []time.Duration) {
					for _, d := range delays {
						g.Delay(d, load.Nop)
					}
				},
			}
		},
		Dispatch: func(ctx context.Context) (func(int) (int, error), error) {
			g := sched.New(ctx, sched.WithWorkers(DispatchWorkers))
			return func(n int) (int, error) {
				for range n {
					g.Delay(0, load.Nop)
				}
				err := g.Wait()
				return int(g.Stats().Done), err
			}, nil
		},
	}
}
