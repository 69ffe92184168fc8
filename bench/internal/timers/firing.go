package timers

import (
	"sync"
	"time"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
)

var (
	untilLast   = harness.Metric{Name: "until the last", Unit: harness.Nanoseconds, Kind: harness.Cost}
	cpuPerTimer = harness.Metric{Name: "CPU/timer", Unit: harness.Nanoseconds, Kind: harness.Cost}
)

func storm(r *harness.Round, l Library) error {
	load.Storm(r, l.AfterFunc, l.Pace)
	return nil
}

func coldStorm(r *harness.Round, l Library) error {
	load.ColdStorm(r, l.AfterFunc, l.Pace)
	return nil
}

func someBlock(inOrder bool) func(*harness.Round, Library) error {
	return func(r *harness.Round, l Library) error {
		load.SomeBlock(r, l.AfterFunc, l.Pace, inOrder)
		return nil
	}
}

// steady fires at a rate, in firings a second, that both contenders keep up with.
func steady(rate int) func(*harness.Round, Library) error {
	return func(r *harness.Round, l Library) error {
		o := load.Volley{Count: r.Size, Span: load.SpanAt(rate, r.Size), Pace: l.Pace, Cold: true}.Fire(r, l.AfterFunc)
		r.Report(load.P99Late, o.Quantile(0.99))
		r.Report(load.MedianLate, o.Quantile(0.5))
		r.Report(load.CPUPerFiring, float64(o.CPU)/float64(r.Size))
		o.ReportFaults(r)
		return nil
	}
}

// mostlyFire starts 100 timers of 5 to 50 ms each millisecond, while earlier
// ones fire. It stops one in ten a millisecond after its start.
func mostlyFire(r *harness.Round, l Library) error {
	const perTurn = 100
	random := load.Seeded()
	offsets := make([]time.Duration, r.Size)
	var unfinished sync.WaitGroup
	unfinished.Add(r.Size)
	var toStop []Stopper
	stopped := make([]bool, r.Size)

	r.Begin()
	used, start := harness.Used(), load.Now()
	for first := 0; first < r.Size; first += perTurn {
		time.Sleep(start + time.Duration(first/perTurn)*time.Millisecond - load.Now())
		for k, t := range toStop {
			inTime := t.Stop()
			if inTime {
				stopped[first-perTurn+10*k] = true
				unfinished.Done()
			}
		}
		toStop = toStop[:0]
		for i := first; i < min(first+perTurn, r.Size); i++ {
			d := 5*time.Millisecond + time.Duration(random.Int64N(int64(45*time.Millisecond)))
			due := load.Now() + d
			t := l.Stoppable(d, func() {
				offsets[i] = load.Now() - due
				unfinished.Done()
			})
			if i%10 == 0 {
				toStop = append(toStop, t)
			}
		}
	}
	unfinished.Wait()
	r.Report(cpuPerTimer, float64(harness.Used().CPU-used.CPU)/float64(r.Size))

	fired := offsets[:0]
	for i, offset := range offsets {
		if !stopped[i] {
			fired = append(fired, offset)
		}
	}
	late := load.NewLateness(fired)
	r.Report(load.P99Late, late.Quantile(0.99))
	r.Report(harness.Early, float64(late.Early))
	return nil
}

func burst(r *harness.Round, l Library) error {
	reportBurst(r, load.Volley{Count: r.Size, Pace: l.Pace}.Fire(r, l.AfterFunc))
	return nil
}

func contended(r *harness.Round, l Library) error {
	var mu sync.Mutex
	hold := func() {
		mu.Lock()
		defer mu.Unlock()
		load.Spin(time.Microsecond)
	}
	reportBurst(r, load.Volley{Count: r.Size, Pace: l.Pace, Work: hold}.Fire(r, l.AfterFunc))
	return nil
}

func reportBurst(r *harness.Round, o load.Outcome) {
	r.Report(untilLast, o.Quantile(1))
	r.Report(load.PeakGoroutines, float64(o.Goroutines))
	o.ReportFaults(r)
}
