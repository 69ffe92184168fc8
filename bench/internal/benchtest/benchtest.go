// Package benchtest runs workloads under `go test`. The test binary must pass
// them to [harness.Child] in its TestMain.
package benchtest

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tocklib/tock/bench/internal/harness"
)

// Small runs one small round of each contender in the timer and task workloads
// that include accepts, a few at a time, and hands the figures to check.
func Small(t *testing.T, workloads []harness.Workload, include func(contender string) bool,
	check func(t *testing.T, values harness.Values),
) {
	var rounds sync.WaitGroup
	defer rounds.Wait()
	running := make(chan struct{}, 4) // more than -parallel would give, as rounds mostly sleep
	for _, w := range workloads {
		if w.Section != "timers" && w.Section != "tasks" {
			continue
		}
		size := min(w.Size, 2000)
		if strings.HasPrefix(w.Name, "busy-") {
			size = 3
		}
		for _, c := range w.Contenders {
			if !include(c.Name) {
				continue
			}
			running <- struct{}{}
			rounds.Go(func() {
				defer func() { <-running }()
				t.Run(w.Name+"/"+c.Name, func(t *testing.T) {
					check(t, measure(t, w, c, harness.Options{Size: size, LoopTime: time.Millisecond}))
				})
			})
		}
	}
}

func measure(tb testing.TB, w harness.Workload, c harness.Contender, opts harness.Options) harness.Values {
	tb.Helper()
	values, err := harness.Measure(tb.Context(), w, c.Name, opts)
	if skip, ok := errors.AsType[*harness.SkipError](err); ok {
		tb.Skip(skip.Reason)
	} else if err != nil {
		tb.Fatal(err)
	} else if len(values) == 0 {
		tb.Fatal("the round reported nothing")
	}
	return values
}
