package fairness

import (
	"context"
	"runtime"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/fair"
)

type valueKey int

// checkpoint returns a workload that times checkpoints with no work between them.
// The time is for each call on one core, also when all cores make them.
func checkpoint(variant, about string, depth int, parallel bool) harness.Workload {
	contender := func(name string, loop func(ctx context.Context, calls int) error) harness.Contender {
		return harness.Contender{Name: name, Run: func(r *harness.Round) error {
			tasks := 1
			if parallel {
				tasks = runtime.GOMAXPROCS(0)
			}
			run := newRunner(name)
			var g group
			r.PerOp(r.Size, func() {
				for range tasks {
					g.start(r.Context(), run.compute, func(ctx context.Context) error {
						for i := range depth {
							ctx = context.WithValue(ctx, valueKey(i), i)
						}
						return loop(ctx, r.Size)
					})
				}
				g.wg.Wait()
			})
			return g.wait()
		}}
	}
	return harness.Workload{
		Name: "checkpoint/" + variant, About: about, Size: 2_000_000,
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
