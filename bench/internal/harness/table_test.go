package harness_test

import (
	"slices"
	"testing"

	"github.com/tocklib/tock/bench/internal/harness"
)

func result(m harness.Metric, tock, rival []float64) harness.Result {
	entry := func(name string, values []float64) harness.Entry {
		e := harness.Entry{Contender: name}
		for _, v := range values {
			e.Rounds = append(e.Rounds, harness.Values{m.Name: v})
		}
		return e
	}
	return harness.Result{Name: "toy", Metrics: []harness.Metric{m}, Entries: []harness.Entry{entry("tock", tock), entry("rival", rival)}}
}

func TestRatioIsHowManyTimesBetterTockIs(t *testing.T) {
	for _, c := range []struct {
		kind        harness.Kind
		tock, rival []float64
		ratio       string
		loses       bool
	}{
		{harness.Cost, []float64{900, 10, 1}, []float64{40, 44}, "4.2x", false},
		{harness.Cost, []float64{1}, []float64{1234.4}, "1,234x", false},
		{harness.Cost, []float64{100}, []float64{97}, "0.97x", true},
		{harness.Cost, []float64{1000}, []float64{999}, "1x", false},
		{harness.Cost, []float64{0}, []float64{1}, "", false},
		{harness.Cost, nil, []float64{1}, "", false},
		{harness.Gain, []float64{30}, []float64{10}, "3x", false},
		{harness.Gain, []float64{10}, []float64{20}, "0.5x", true},
		{harness.Fact, []float64{10}, []float64{1}, "", false},
	} {
		row := result(harness.Metric{Name: "m", Kind: c.kind}, c.tock, c.rival).Rows()[0]
		if ratio, loses := row.Verdict(row.Others[0]); ratio != c.ratio || loses != c.loses {
			t.Errorf("%+v: got %q, %v", c, ratio, loses)
		}
	}
}

func TestFaultOfOneRoundIsNoted(t *testing.T) {
	clean := result(harness.Early, []float64{0}, []float64{0})
	faulty := result(harness.Lost, []float64{0, 3, 0}, []float64{0, 0, 0})
	notes := harness.Results{Workloads: []harness.Result{clean, faulty}}.Notes()
	if !slices.Equal(notes, []string{"toy on tock: 3 lost."}) {
		t.Errorf("notes: %q", notes)
	}
}

func TestUnitsFormatForPeople(t *testing.T) {
	for want, got := range map[string]string{
		"71.2 ns":   harness.Nanoseconds.Format(71.24),
		"1 µs":      harness.Nanoseconds.Format(999.7),
		"-1.25 ms":  harness.Nanoseconds.Format(-1_250_000),
		"3,600 s":   harness.Nanoseconds.Format(3600e9),
		"2.4 GB":    harness.Bytes.Format(2.4e9),
		"0":         harness.Count.Format(0),
		"1,000,000": harness.Count.Format(1e6),
		"20,000/s":  harness.PerSecond.Format(20_000.2),
		"75.1%":     harness.Percent.Format(75.06),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestQuantileIsTheNearestRank(t *testing.T) {
	sorted := []int64{1, 2, 3, 4}
	for q, want := range map[float64]int64{0: 1, 0.5: 2, 0.51: 3, 1: 4} {
		if got := harness.Quantile(sorted, q); got != want {
			t.Errorf("Quantile(%v) = %d, want %d", q, got, want)
		}
	}
}
