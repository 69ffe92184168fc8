package tockweb

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/tocklib/tock"
	"github.com/tocklib/tock/fair"
	"github.com/tocklib/tock/internal/histogram"
	"github.com/tocklib/tock/sched"
)

// watch asks for a screen as often as a browser does, and returns the last answer.
func (s *site) watch(address string, d time.Duration) (last response) {
	for range d / (2 * time.Second) {
		s.pass(2 * time.Second)
		last = s.get(address)
	}
	return last
}

func TestTimersShowTheirCountsAndRates(t *testing.T) {
	onSite(t, func(s *site) {
		wheel, sessions := tock.NewWheel(), tock.NewTimeouts(func(string, int) {})
		s.page.Add(Wheel(wheel, "deadlines"), Timeouts(sessions, "sessions"))
		s.get("wheel").shows("fired – a second", "The chart fills while this page is open")
		for i := range 2000 {
			wheel.AfterFunc(time.Duration(i)*20*time.Millisecond+time.Millisecond, func() {})
		}
		sessions.Set("secret-token", 1, time.Hour)
		s.watch("wheel", 20*time.Second).shows("pending 1,000 timers", "fired 50 a second", "Timers a second", "18 s ago now fired 50 stopped 0", "1,000 fired 0 stopped")
		s.get("timeouts").shows("pending 1 keys", "Nothing has started in this time").lacks("secret-token")
	})
}

func TestAGroupShowsItsTasksAndPagesItsSeries(t *testing.T) {
	onSite(t, func(s *site) {
		g := s.group()
		s.get("group").shows("This group has no series")
		for i := range rowsPerPage + 1 {
			g.Repeat(sched.Every(time.Hour), returning(nil), sched.Name(fmt.Sprint("s", i)))
		}
		one := sched.NewLimiter[int](g, sched.Limit{Running: 1})
		for range 3 {
			g.Go(0, func(ctx context.Context) error { <-ctx.Done(); return nil }, one.Key(1))
		}
		g.Go(0, returning(errors.New("no")), sched.Retry(2, time.Millisecond, time.Millisecond))
		s.pass(time.Second)
		first := s.get("group").shows("running 1 tasks held by limits 2", "0 done 1 failed 1 retried", "s49 scheduled in 60 min", "1–50 of 51").lacks("s50")
		first.follow("Next").shows("s50").lacks("s49").follow("Previous").shows("s0")
		s.get("group?page=99").shows("51–51 of 51")
	})
}

type panickyError struct{ text string }

func (e *panickyError) Error() string { return e.text }

func TestASeriesErrorThatPanicsIsShown(t *testing.T) {
	onSite(t, func(s *site) {
		s.group().Repeat(sched.Every(time.Second), returning((*panickyError)(nil)))
		s.pass(time.Second)
		s.get("").follow("The series unnamed series 1 is failing").shows("Last error <nil>")
	})
}

func TestClassesShowTheirShareAgainstTheirWeight(t *testing.T) {
	onSite(t, func(s *site) {
		cpu := fair.New()
		// Each class is made to report a fixed use of slots.
		add := func(name string, weight int, scheduler string, slots float64) {
			class, start := Class(cpu.NewClass(name, weight), scheduler), time.Now()
			class.read = func() sample { return sample{runningSeconds: slots * time.Since(start).Seconds()} }
			s.page.Add(class)
		}
		add("gold", 3, "cpu", 1)
		add("free", 1, "cpu", 1)
		add("asleep", 96, "cpu", 0)
		add("alone", 1, "other", 0.5)
		s.pass(2 * time.Second)
		shares := []string{"gold weight 3 50% of 75% by weight", "free weight 1 50% of 25% by weight", "asleep weight 96 idle"}
		s.get("").shows(shares...).shows("alone weight 1 100% of 100%").follow("gold").shows("cpu / gold Class").shows(shares...).lacks("alone")

		s.page.Add(Scheduler(cpu, "cpu"))
		s.check(cpu.Do(s.Context(), returning(nil)))
		s.get("").follow("cpu").shows("cpu Scheduler", "1 done").shows(shares...)
	})
}

func TestNothingIsReadWhileNobodyLooks(t *testing.T) {
	onSite(t, func(s *site) {
		s.queue()
		source, reads := s.page.sources[0], 0
		source.read = func() sample { reads++; return sample{} }
		source.store.summary.read = func(context.Context, struct{}) (summary, error) { reads++; return summary{}, nil }
		s.get("").shows()
		s.pass(24 * time.Hour)
		if kept := len(source.store.summary.entries); reads != 2 || kept != 0 {
			s.Errorf("%d readings for one look, want 2; %d are kept", reads, kept)
		}
	})
}

func TestAHistoryIsBoundedAndRatesStartFromTheBestSample(t *testing.T) {
	onSite(t, func(s *site) {
		var h history
		observeAfter := func(d time.Duration) timeline {
			time.Sleep(d)
			return h.observe(func() sample { return sample{} })
		}
		expect := func(t timeline, length time.Duration, steps int) {
			s.Helper()
			if got := t.last(rateSpan).length(); got != length || len(t.steps()) != steps {
				s.Errorf("the rate is over %v and the chart has %d steps, want %v and %d", got, len(t.steps()), length, steps)
			}
		}
		expect(observeAfter(0), 0, 0)
		expect(observeAfter(time.Hour), time.Hour, 0)
		expect(observeAfter(time.Second), time.Hour+time.Second, 0)
		expect(observeAfter(time.Second), 2*time.Second, 1)
		for range 3000 {
			observeAfter(100 * time.Millisecond)
		}
		expect(observeAfter(0), 10500*time.Millisecond, int(chartSpan/sampleSpacing)+1)
	})
}

func TestLatenessIsOfTheIntervalAlone(t *testing.T) {
	var counts histogram.Counts
	after := func(n int, d time.Duration) *sample {
		for range n {
			counts.Observe(d)
		}
		return &sample{lateness: tock.Histogram(counts)}
	}
	from := after(1000, time.Second)
	after(95, 100*time.Microsecond)
	recent := interval{from, after(5, 10*time.Millisecond)}
	for quantile, actual := range map[float64]float64{0.5: 100e-6, 0.9: 100e-6, 0.99: 10e-3} {
		if got := recent.lateness(quantile); got < actual/2 || got > actual*2 {
			t.Errorf("quantile %v is %v, want about %v", quantile, got, actual)
		}
	}
	if got := (interval{from, from}).lateness(0.99); !math.IsNaN(got) {
		t.Errorf("an empty interval has the lateness %v", got)
	}
	if got := formatLateness(interval{recent.to, after(1, time.Hour)}.lateness(0.5)); got != ">67 s" {
		t.Errorf("an hour is shown as %q", got)
	}
}

func TestAxesHaveRoundTicksThatCoverTheValues(t *testing.T) {
	for _, c := range []struct {
		scale       scale
		least, most float64
		want        []string
	}{
		{countScale, 0, 0, []string{"0", "1", "2", "3", "4"}},
		{countScale, 0, 4100, []string{"0", "2,000", "4,000", "6,000"}},
		{rateScale, 0, 0.3, []string{"0", "0.5", "1"}},
		{lagScale, 0, 250, []string{"0 s", "2 min", "4 min", "6 min"}},
		{latenessScale, 3e-4, 4e-4, []string{"100 µs", "1 ms", "10 ms"}},
		{latenessScale, 1e-7, 1e-7, []string{"1 µs", "10 µs", "100 µs"}},
	} {
		a := c.scale.axis(c.least, c.most)
		if got := mapped(a.ticks, c.scale.format); !slices.Equal(got, c.want) || a.place(c.least) < 0 || a.place(c.most) > 1 {
			t.Errorf("%v to %v: ticks %q, want %q; placed at %v and %v", c.least, c.most, got, c.want, a.place(c.least), a.place(c.most))
		}
	}
}

func TestALineBreaksWhereItHasNoValue(t *testing.T) {
	path, _ := trace([]point{{0, 1}, {1, 2}, {2, math.NaN()}, {3, 4}})
	if want := "M0.0 1.0L0.0 1.0L1.0 2.0M3.0 4.0L3.0 4.0"; path != want {
		t.Errorf("got %s, want %s", path, want)
	}
}
