package jobs

import (
	"errors"
	"os"
	"testing"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
)

func TestMain(m *testing.M) {
	harness.Child(Workloads())
	os.Exit(m.Run())
}

func TestSmallRoundsRunEveryJob(t *testing.T) {
	contenders := map[string][]string{
		"on-time/sqlite":              {harness.Tock},
		"burn-down/postgres":          {"river-tuned"},
		"many-kinds/sqlite":           {harness.Tock},
		"snapshot/postgres":           {harness.Tock},
		"stored/sqlite":               {harness.Tock, "a-tenth"},
		"enqueue/postgres":            {harness.Tock, "river-tuned"},
		"urgent/sqlite":               {harness.Tock},
		"tenants/postgres":            {harness.Tock},
		"tenant-limits/held/postgres": {harness.Tock},
		"fan-in/sqlite":               {harness.Tock},
		"repeats/sqlite":              {harness.Tock},
	}
	for _, w := range Workloads() {
		for _, contender := range contenders[w.Name] {
			t.Run(w.Name+"/"+contender, func(t *testing.T) {
				t.Parallel()
				values, err := harness.Measure(t.Context(), w, contender, harness.Options{Size: 50})
				if skip, ok := errors.AsType[*harness.SkipError](err); ok && os.Getenv("TOCK_REQUIRE_POSTGRES") != "1" {
					t.Skip(skip.Reason)
				}
				if err != nil || len(values) == 0 || values[harness.Lost.Name]+values[dropped.Name] != 0 || values[harness.Early.Name]+values[load.Repeated.Name] != 0 {
					t.Errorf("got %v, %v", values, err)
				}
			})
		}
	}
}
