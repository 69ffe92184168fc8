package tockweb

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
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
		s.watch("wheel", 20*time.Second).shows("pending 1,000 timers", "fired 50 a second", "Timers a second", "20 s ago now fired 50 stopped 0", "1,000 fired 0 stopped")
		s.get("timeouts").shows("pending 1 keys", "Nothing has started in this time").lacks("secret-token")
	})
}

func TestAGroupShowsItsTasksWorkQueuesAndHeldKeys(t *testing.T) {
	onSite(t, func(s *site) {
		g := s.group()
		s.get("group").shows("There are no series").lacks("Work queues", "holds back", "Last failure")
		one := sched.NewLimiter[string](g, sched.Limit{Running: 1})
		one.SetName("customers")
		for _, key := range []string{"acme", "acme", "globex", "globex", "globex"} {
			g.Go(0, blocking, one.Key(key))
		}
		g.Go(0, returning(errors.New("no")), sched.Retry(2, time.Millisecond, time.Millisecond))
		s.pass(time.Second)
		s.get("group").shows("running 2 tasks held by limits 3", "0 done 1 failed 1 retried", "globex customers 2 1 1 s 1 at once acme customers 1 1")

		pods := sched.NewWorkQueue(g, func(context.Context, string) error { return errors.New("no node") }, sched.Name("pods"), sched.Retry(2, time.Hour, time.Hour))
		pods.Add("web-1", 0)
		s.pass(2 * time.Minute)
		first := s.get("").shows("The key globex is 2 min behind 2 tasks held by the limiter “customers”").lacks("has failing tasks")
		first.follow("The work queue pods is failing 1 key waiting for another attempt: web-1: no node").shows("pods 1 0 1 web-1 1 failure in a row")
	})
}

func TestAKeyThatWaitsLongIsNotCrowdedOutByBusierOnes(t *testing.T) {
	onSite(t, func(s *site) {
		g := s.group()
		limiter := sched.NewLimiter[string](g, sched.Limit{})
		hold := func(key string, tasks int) {
			limiter.Hold(key, time.Hour)
			for range tasks {
				g.Go(0, returning(nil), limiter.Key(key))
			}
		}
		hold("forgotten", 1)
		s.pass(5 * time.Minute)
		for i := range 2 * heldKeysShown {
			hold(fmt.Sprint("busy-", i), 2)
		}
		s.pass(time.Second)
		s.get("").follow("The key forgotten is 5 min behind").shows("Limit forgotten string 1 0 5 min")
	})
}

type panickyError struct{ text string }

func (e *panickyError) Error() string { return e.text }

func TestASeriesErrorThatPanicsIsShown(t *testing.T) {
	onSite(t, func(s *site) {
		s.group().Repeat(sched.Every(time.Second), returning((*panickyError)(nil)))
		s.pass(time.Second)
		s.get("").follow("The series unnamed 1 is failing").shows("<nil>")
	})
}

// busyClass adds a class that reports a fixed use of slots, in a scheduler that uses two.
func (s *site) busyClass(name string, weight int, scheduler string, slots float64) {
	class, start := Class(fair.New().NewClass(name, weight), scheduler), time.Now()
	class.read = func() sample {
		return sample{runningSeconds: slots * time.Since(start).Seconds(), schedulerSeconds: 2 * time.Since(start).Seconds()}
	}
	s.page.Add(class)
}

func TestClassesShowTheirShareAgainstTheirWeight(t *testing.T) {
	onSite(t, func(s *site) {
		s.busyClass("asleep", 96, "cpu", 0)
		s.busyClass("gold", 3, "cpu", 0.5)
		s.busyClass("free", 1, "cpu", 1.5)
		for i := range 500 {
			s.busyClass(fmt.Sprint("class-", i), 1, "other", 2.0/500)
		}
		s.pass(2 * time.Second)
		const shares = "free active 75% of 25% by weight 1 0 0 – gold active 25% of 75% by weight 3 0 0 – asleep idle"
		first := s.get("").shows(shares, "class-9 active 0.2% of 0.2% by weight", "All 500 classes")
		first.follow("gold").shows("cpu / gold Class", shares).lacks("class-9")
		s.get("classes?state=idle").begins("asleep").lacks("gold")
	})
}

func TestAClassSharesTheCPUWithTasksOfNoClass(t *testing.T) {
	onSite(t, func(s *site) {
		cpu := fair.New(fair.WithSlots(2), fair.WithSlice(time.Hour))
		gold := cpu.NewClass("gold", 1)
		s.page.Add(Class(gold, "cpu"))
		go func() { _ = gold.Do(s.Context(), blocking) }()
		go func() { _ = cpu.Do(s.Context(), blocking) }()
		s.pass(time.Millisecond)
		s.get("").shows("gold active 50% of 50% by weight")
	})
}

func TestOnlyAClassThatIsChartedKeepsALongHistory(t *testing.T) {
	onSite(t, func(s *site) {
		s.busyClass("gold", 1, "cpu", 1)
		s.busyClass("tin", 1, "cpu", 1)
		s.watch("class?name=cpu&class=gold", time.Minute)
		if gold, tin := len(s.page.sources[0].history.samples), len(s.page.sources[1].history.samples); gold < 30 || tin > 8 {
			s.Errorf("they keep %d and %d samples", gold, tin)
		}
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
		if got := recent.lateness(quantile); math.Abs(got-actual) > actual/8 {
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

func TestABurstIsDrawnAsWideAsItsStep(t *testing.T) {
	onSite(t, func(s *site) {
		wheel := tock.NewWheel()
		s.page.Add(Wheel(wheel, "deadlines"))
		wheel.AfterFunc(5*time.Second, func() {})
		s.watch("wheel", 12*time.Second)
		for _, l := range latenessChart(s.page.sources[0].history.recorded(), "").Lines {
			if l.Path != "" || !strings.HasPrefix(l.Bursts, "M200.0 ") || !strings.Contains(l.Bursts, "L300.0 ") {
				s.Errorf("got %+v", l)
			}
		}
	})
}

func TestALineHasAGapWhereNobodyLooked(t *testing.T) {
	onSite(t, func(s *site) {
		s.page.Add(Wheel(tock.NewWheel(), "deadlines"))
		s.watch("wheel", 10*time.Second)
		s.pass(38 * time.Second)
		s.watch("wheel", 12*time.Second)
		path := gaugeChart(s.page.sources[0].history.recorded(), "", "", countScale, pendingGauge).Lines[0].Path
		if !strings.Contains(path, "L100.0 100.0M500.0 100.0") {
			s.Errorf("the line is %s", path)
		}
	})
}
