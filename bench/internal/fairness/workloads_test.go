package fairness

import (
	"os"
	"testing"

	"github.com/tocklib/tock/bench/internal/harness"
)

func TestMain(m *testing.M) {
	harness.Child(Workloads())
	os.Exit(m.Run())
}

func TestSmallRoundsReportEveryFigure(t *testing.T) {
	for _, w := range Workloads() {
		for _, c := range w.Contenders {
			if w.Name != "mixed" && c.Name != harness.Tock {
				continue
			}
			t.Run(w.Name+"/"+c.Name, func(t *testing.T) {
				t.Parallel()
				values, err := harness.Measure(t.Context(), w, c.Name, harness.Options{Size: 2})
				if err != nil {
					t.Fatal(err)
				}
				for _, m := range w.Metrics {
					if v, ok := values[m.Name]; !ok || m.Kind == harness.Fault && v != 0 {
						t.Errorf("%s is %v, or missing", m.Name, v)
					}
				}
			})
		}
	}
}
