package fairness

import (
	"context"
	"runtime"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/fair"
)

// checkpoint returns a workload that times checkpoints with no work between them.
func checkpoint() harness.Workload {
	contender := func(name string, loop func(ctx context.Context, calls int) error) harness.Contender {
		return harness.Contender{Name: name, Run: func(r *harness.Round) error {
			return newRunner(name).compute(r.Context(), func(ctx context.Context) (err error) {
				r.PerOp(r.Size, func() { err = loop(ctx, r.Size) })
				return err
			})
		}}
	}
	return harness.Workload{
		Name: "checkpoint", About: "Yield, with no work between the calls", Size: 2_000_000,
		Metrics: []harness.Metric{harness.TimePerOp, harness.BytesPerOp, harness.AllocsPerOp},
		Contenders: []harness.Contender{
			contender(harness.Tock, func(ctx context.Context, calls int) error {
				for range calls {
					if err := fair.Yield(ctx); err != nil {
						return err
					}
				}
				return nil
			}),
			contender(gosched, func(_ context.Context, calls int) error {
				for range calls {
					runtime.Gosched()
				}
				return nil
			}),
		},
	}
}
