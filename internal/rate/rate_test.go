package rate

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
	"time"
)

const start = int64(1_800_000_000 * time.Second)

// TestAgainstExactFractions follows a Bucket, and a copy that goes through a store's
// row at each step, beside a count of saved starts that never rounds.
func TestAgainstExactFractions(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		draw := func() Rate { return Rate{Every: 1 << random.IntN(4) * time.Second, Burst: 1 + random.IntN(8)} }
		r, now := draw(), start
		b := r.Spend(Bucket{}, 1, now)
		exact := big.NewRat(int64(r.Burst-1), 1)
		gain := func(x *big.Rat) {
			if burst := big.NewRat(int64(r.Burst), 1); exact.Add(exact, x).Cmp(burst) > 0 {
				exact = burst
			}
		}
		for step := range 100 {
			switch random.IntN(3) {
			case 0:
				d := int64(random.IntN(24)) * int64(time.Second/4)
				now += d
				gain(big.NewRat(d, int64(r.Every)))
			case 1:
				n := random.IntN(7) - 3
				b = r.Spend(b, n, now)
				gain(big.NewRat(int64(-n), 1))
			case 2:
				to := draw()
				b, r = r.Change(b, to, now), to
				gain(new(big.Rat))
			}
			saved, _ := exact.Float64()
			cost := 1 + random.IntN(r.Burst)
			wantReady := now + int64(max(float64(cost)-saved, 0)*float64(r.Every))
			for _, b := range []Bucket{b, r.Restore(r.FullAt(b))} {
				if got, ready := r.Saved(b, now), r.ReadyAt(b, cost, now); got != max(int(saved), 0) || ready != wantReady {
					t.Fatalf("seed %d, step %d, %+v: saved %d and a cost of %d in %v; want %v and %v",
						seed, step, r, got, cost, time.Duration(ready-now), saved, time.Duration(wantReady-now))
				}
			}
		}
	}
}

func TestChangesCreateNoStarts(t *testing.T) {
	r, b, starts := Rate{}, Bucket{}, 0
	for i := range 40 {
		to := Rate{Every: time.Hour, Burst: 10 - i%2*5}
		b, r = r.Change(b, to, start), to
		n := r.Saved(b, start)
		b, starts = r.Spend(b, n, start), starts+n
	}
	if starts != 10 {
		t.Errorf("%d starts, want 10", starts)
	}
}

func TestUnusedBucketHasAnyBurst(t *testing.T) {
	from, to := Rate{Every: time.Hour}, Rate{Every: time.Hour, Burst: 10}
	if got := to.Saved(from.Change(from.Restore(from.FullAt(Bucket{})), to, start), start); got != 10 {
		t.Errorf("saved %d, want 10", got)
	}
}

func TestExtremes(t *testing.T) {
	slow := Rate{Every: math.MaxInt64, Burst: 3}
	b := slow.Spend(Bucket{}, 2, start)
	if saved, ready := slow.Saved(b, start), slow.ReadyAt(b, 2, start); saved != 1 || ready != math.MaxInt64 {
		t.Errorf("saved %d, ready at %d; want 1 and never", saved, ready)
	}
	wide := Rate{Every: time.Hour, Burst: math.MaxInt}
	b = slow.Change(b, wide, start)
	if saved, full := wide.Saved(b, start+int64(time.Hour)), wide.FullAt(b); saved != 2 || full != math.MaxInt64 {
		t.Errorf("saved %d, full at %d; want 2 and never", saved, full)
	}
	b = wide.Spend(wide.Spend(b, math.MaxInt, start), math.MaxInt, start)
	if saved := wide.Saved(b, start); saved != 0 {
		t.Errorf("saved %d under the largest debt", saved)
	}
	if !(Rate{}).Fits(math.MaxInt) || slow.Fits(4) || !slow.Fits(3) {
		t.Error("Fits is wrong")
	}
}

func TestClockThatStepsBackEarnsNothing(t *testing.T) {
	r := Rate{Every: time.Second, Burst: 2}
	b := r.Restore(r.FullAt(r.Spend(Bucket{}, 2, start)))
	earlier := start - int64(time.Minute)
	if saved, ready := r.Saved(b, earlier), r.ReadyAt(b, 1, earlier); saved != 0 || ready != start+int64(time.Second) {
		t.Errorf("saved %d, ready %v after the start", saved, time.Duration(ready-start))
	}
}
