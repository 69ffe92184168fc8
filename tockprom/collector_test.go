package tockprom

import (
	"context"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/tocklib/tock"
	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/fair"
	"github.com/tocklib/tock/internal/histogram"
	"github.com/tocklib/tock/sched"
)

// oneOfEach returns a collector of every type.
func oneOfEach(t *testing.T, name string) []prometheus.Collector {
	s := fair.New()
	q := &fakeQueue{kinds: []durable.KindInfo{{Kind: "mail"}}, repeats: []durable.RepeatInfo{{Name: "sync", Failures: 1, Overdue: time.Hour}}}
	return []prometheus.Collector{
		NewWheelCollector(tock.NewWheel(), name),
		NewTimeoutsCollector(tock.NewTimeouts(func(int, int) {}), name),
		NewGroupCollector(troubledGroup(t), name),
		NewSchedulerCollector(s, name),
		NewClassCollector(s.NewClass("gold", 2), name),
		NewClassCollector(s.NewClass("tin", 1), name),
		newQueueCollector(q, name, []QueueOption{WithStoreTimeout(time.Minute)}),
	}
}

// troubledGroup returns a group that has something for each of its metrics.
func troubledGroup(t *testing.T) *sched.Group {
	g := sched.New(t.Context(), sched.WithErrorHandler(func(error) {}))
	g.Repeat(sched.Every(time.Hour), fail, sched.Immediately(), sched.Retry(2, time.Hour, time.Hour))
	keys := sched.NewWorkQueue(g, func(context.Context, int) error { return errTask }, sched.Retry(2, time.Hour, time.Hour))
	keys.Add(1, 0)
	for deadline := time.Now().Add(time.Minute); g.Stats().Retrying < 2; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the tasks never failed: %+v", g.Stats())
		}
	}
	time.Sleep(20 * time.Millisecond) // for a clock that is coarse
	return g
}

func TestMetricsPassPrometheusLinter(t *testing.T) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(oneOfEach(t, "a")...)
	families, err := registry.Gather()
	must(t, err)
	problems, err := promlint.NewWithMetricFamilies(families).Lint()
	must(t, err)
	for _, p := range problems {
		t.Errorf("%s: %s", p.Metric, p.Text)
	}
}

func TestInstancesShareARegistry(t *testing.T) {
	one := scrape(t, oneOfEach(t, "a")...)
	both := scrape(t, append(oneOfEach(t, "a"), oneOfEach(t, "b")...)...)
	if len(one) == 0 || len(both) != 2*len(one) {
		t.Errorf("%d series from one instance of each, %d from two", len(one), len(both))
	}
}

func TestNameIsTakenUntilUnregistered(t *testing.T) {
	registry := prometheus.NewRegistry()
	first := oneOfEach(t, "a")
	registry.MustRegister(first...)
	for i, c := range oneOfEach(t, "a") {
		if err := registry.Register(c); !errors.As(err, new(prometheus.AlreadyRegisteredError)) {
			t.Errorf("collector %d under a name in use: %v", i, err)
		}
		registry.Unregister(first[i])
		must(t, registry.Register(c))
	}
}

func TestInvalidNameFailsToRegister(t *testing.T) {
	for i, c := range oneOfEach(t, "\xff") {
		if err := prometheus.NewRegistry().Register(c); err == nil || !strings.Contains(err.Error(), "UTF-8") {
			t.Errorf("collector %d: %v", i, err)
		}
	}
}

func TestMisusePanics(t *testing.T) {
	for want, f := range map[string]func(){
		"nil Wheel":            func() { NewWheelCollector(nil, "") },
		"nil Timeouts":         func() { NewTimeoutsCollector[int, int](nil, "") },
		"nil Group":            func() { NewGroupCollector(nil, "") },
		"nil Scheduler":        func() { NewSchedulerCollector(nil, "") },
		"nil Class":            func() { NewClassCollector(nil, "") },
		"nil Queue":            func() { NewQueueCollector(nil, "") },
		"non-positive timeout": func() { WithStoreTimeout(0) },
		"negative label limit": func() { WithLabelLimit(-1) },
	} {
		t.Run(want, func(t *testing.T) {
			defer func() {
				if got := recover(); got != "tockprom: "+want {
					t.Errorf("recovered %v", got)
				}
			}()
			f()
		})
	}
}

func TestLatenessBucketsAreCumulativeSeconds(t *testing.T) {
	var counts histogram.Counts
	for _, d := range []time.Duration{0, 2 * time.Microsecond, 3 * time.Microsecond, time.Second, time.Hour} {
		counts.Observe(d)
	}
	c := newCollector("x", "a", func() tock.Histogram { return tock.Histogram(counts) },
		func(s metricWriter, h tock.Histogram) { s.lateness("Help.", h) })
	got := scrape(t, c)
	expect(t, got, map[string]float64{
		`tock_x_lateness_seconds_bucket{name="a",le="1e-06"}`:     1,
		`tock_x_lateness_seconds_bucket{name="a",le="2e-06"}`:     2,
		`tock_x_lateness_seconds_bucket{name="a",le="4e-06"}`:     3,
		`tock_x_lateness_seconds_bucket{name="a",le="0.524288"}`:  3,
		`tock_x_lateness_seconds_bucket{name="a",le="1.048576"}`:  4,
		`tock_x_lateness_seconds_bucket{name="a",le="67.108864"}`: 4,
		`tock_x_lateness_seconds_bucket{name="a",le="+Inf"}`:      5,
		`tock_x_lateness_seconds_count{name="a"}`:                 5,
		`tock_x_lateness_seconds_sum{name="a"}`:                   3601.000005,
	})
	if want := 28 + 2; len(got) != want {
		t.Errorf("%d series, want %d", len(got), want)
	}
}

func TestManualListsExactlyTheMetrics(t *testing.T) {
	manual, err := os.ReadFile("../docs/metrics.md")
	must(t, err)
	var listed []string
	for _, row := range regexp.MustCompile("(?m)^\\| `(tock_\\w+)` \\| (\\w+) ").FindAllStringSubmatch(string(manual), -1) {
		listed = append(listed, row[1]+" "+row[2])
		if rest, ok := strings.CutPrefix(row[1], "tock_scheduler_"); ok && rest != "slots" {
			listed = append(listed, "tock_class_"+rest+" "+row[2])
		}
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(oneOfEach(t, "a")...)
	families, err := registry.Gather()
	must(t, err)
	var exported []string
	for _, family := range families {
		exported = append(exported, family.GetName()+" "+strings.ToLower(family.GetType().String()))
	}
	slices.Sort(listed)
	slices.Sort(exported)
	if !slices.Equal(listed, exported) {
		t.Errorf("the manual lists\n%q\nbut the collectors export\n%q", listed, exported)
	}
}

func TestManualsQueriesUseOnlyMetricsThatItLists(t *testing.T) {
	manual, err := os.ReadFile("../docs/metrics.md")
	must(t, err)
	tables, queries, found := strings.Cut(string(manual), "## Alerts")
	if !found {
		t.Fatal("the manual has no alerts")
	}
	for _, metric := range regexp.MustCompile(`tock_\w+`).FindAllString(queries, -1) {
		if !strings.Contains(tables, "| `"+strings.TrimSuffix(metric, "_bucket")+"` |") {
			t.Errorf("%s is no metric", metric)
		}
	}
}
