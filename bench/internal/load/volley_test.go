package load_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
)

// fire fires 1,000 callbacks, a millisecond apart, on fake time.
func fire(t *testing.T, after load.AfterFunc) (o load.Outcome) {
	synctest.Test(t, func(*testing.T) {
		o = load.Volley{Count: 1000, Span: time.Second}.Fire(new(harness.Round), after)
	})
	return o
}

func TestVolleyMeasuresLatenessExactly(t *testing.T) {
	calls := 0
	o := fire(t, func(d time.Duration, f func()) {
		calls++
		time.AfterFunc(d+time.Duration(calls)*time.Microsecond, f)
	})
	got := []float64{o.Quantile(0.5), o.Quantile(0.99), o.Quantile(1)}
	if want := []float64{500e3, 990e3, 1000e3}; !slices.Equal(got, want) {
		t.Errorf("median, p99 and maximum = %v, want %v", got, want)
	}
	if o.Early+o.Lost+o.Repeated != 0 {
		t.Errorf("%d early, %d lost, %d repeated", o.Early, o.Lost, o.Repeated)
	}
}

func TestColdAndOrderedVolleysKeepEachRecordWithItsDeadline(t *testing.T) {
	for _, v := range []load.Volley{{Cold: true}, {InOrder: true}, {Cold: true, InOrder: true}} {
		synctest.Test(t, func(t *testing.T) {
			v.Count, v.Span = 1000, time.Second
			v.Then = func(int) { time.Sleep(time.Minute) } // which is not lateness
			var delays []time.Duration
			o := v.Fire(new(harness.Round), func(d time.Duration, f func()) {
				delays = append(delays, d)
				time.AfterFunc(d+time.Microsecond, f)
			})
			if o.Quantile(0) != 1000 || o.Quantile(1) != 1000 || o.Early+o.Lost+o.Repeated != 0 {
				t.Errorf("cold %v, in order %v: from %v to %v ns late, %d early", v.Cold, v.InOrder, o.Quantile(0), o.Quantile(1), o.Early)
			}
			if slices.IsSorted(delays) != v.InOrder {
				t.Errorf("cold %v: armed in order is not %v", v.Cold, v.InOrder)
			}
			time.Sleep(time.Hour)
		})
	}
}

func TestVolleyCountsEveryFault(t *testing.T) {
	calls := 0
	o := fire(t, func(d time.Duration, f func()) {
		switch calls++; {
		case calls <= 3:
			time.AfterFunc(d-1, f)
		case calls <= 3+5: // lost
		case calls <= 3+5+7:
			time.AfterFunc(d, func() { f(); f() })
		default:
			time.AfterFunc(d, f)
		}
	})
	if o.Early != 3 || o.Lost != 5 || o.Repeated != 7 {
		t.Errorf("%d early, %d lost, %d repeated; want 3, 5, 7", o.Early, o.Lost, o.Repeated)
	}
}

func TestVolleyWaitsOutASlowContender(t *testing.T) {
	calls := 0
	o := fire(t, func(d time.Duration, f func()) {
		calls++
		time.AfterFunc(d+time.Duration(calls)*100*time.Millisecond, f)
	})
	if o.Lost != 0 {
		t.Errorf("%d lost while others kept firing", o.Lost)
	}
}

func TestVolleyIsArmedInRandomOrderBeforeAnyIsDue(t *testing.T) {
	var deadlines []time.Duration
	var lastArmed time.Duration
	fire(t, func(d time.Duration, f func()) {
		deadlines = append(deadlines, load.Now()+d)
		time.AfterFunc(d, f)
		time.Sleep(100 * time.Microsecond) // far slower than the volley allows for
		lastArmed = load.Now()
	})
	counted := deadlines[len(deadlines)-1000:]
	if first := slices.Min(counted); first <= lastArmed {
		t.Errorf("the first was due %v before the last was armed", lastArmed-first)
	}
	if slices.IsSorted(counted) {
		t.Error("armed in the order of the deadlines")
	}
}

func TestVolleySeesGoroutinesPileUp(t *testing.T) {
	o := fire(t, func(d time.Duration, f func()) {
		go func() {
			time.Sleep(d)
			f()
		}()
	})
	if o.Goroutines < 900 { // the test binary has a few that come and go
		t.Errorf("saw %d goroutines of 1,000", o.Goroutines)
	}
}

func TestPickerReachesEveryIndexAndNoOther(t *testing.T) {
	var seen [100]bool
	pick := load.NewPicker(len(seen))
	for range 10_000 {
		seen[pick.Next()] = true
	}
	if i := slices.Index(seen[:], false); i >= 0 {
		t.Errorf("never picked %d", i)
	}
}
