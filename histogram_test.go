package tock_test

import (
	"math"
	"testing"
	"time"

	"github.com/tocklib/tock"
	"github.com/tocklib/tock/internal/histogram"
)

func TestAQuantileIsWithinAnEighth(t *testing.T) {
	for d := time.Microsecond; d < time.Minute; d += d/37 + 1 {
		var counts histogram.Counts
		counts.Observe(d)
		if got := tock.Histogram(counts).Quantile(0.99); got < d || got > d+d/8 {
			t.Fatalf("%v is reported as %v", d, got)
		}
	}
}

func TestExportedBucketsDouble(t *testing.T) {
	var counts histogram.Counts
	for i := range 27 {
		counts.Observe(time.Microsecond << i)
		counts.Observe(time.Microsecond<<i + 1)
	}
	i := 0
	for bound, n := range tock.Histogram(counts).Buckets() {
		wantBound, want := time.Microsecond<<i, uint64(2)
		switch i {
		case 0:
			want = 1
		case 27:
			wantBound, want = math.MaxInt64, 1
		}
		if bound != wantBound || n != want {
			t.Errorf("bucket %d has %d up to %v, want %d up to %v", i, n, bound, want, wantBound)
		}
		i++
	}
	if i != 28 {
		t.Errorf("there are %d buckets, want 28", i)
	}
}
