package store

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestRateAllowsItsBurstAndThenOneStartAPeriod(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		limit := Limit{Every: time.Duration(1+random.IntN(100)) * time.Millisecond, Burst: random.IntN(5)}
		var (
			full   time.Time
			starts []time.Time
		)
		now := time.Unix(1e9, 0)
		if got := limit.Allow(0, full, now); got != max(limit.Burst, 1) {
			t.Fatalf("%+v allows %d starts at first", limit, got)
		}
		for range 50 {
			n := random.IntN(limit.Allow(0, full, now) + 1)
			full = limit.Spend(n, full, now)
			for range n {
				starts = append(starts, now)
			}
			next := limit.NextStart(full, now)
			if limit.Allow(0, full, next) == 0 || next.After(now) && limit.Allow(0, full, next.Add(-1)) > 0 {
				t.Fatalf("%+v: the next start is not at %v", limit, next)
			}
			now = now.Add(time.Duration(random.Int64N(int64(2 * limit.Every))))
		}
		for i := range starts {
			for j := range i {
				if took := starts[i].Sub(starts[j]); i-j+1 > max(limit.Burst, 1)+int(took/limit.Every) {
					t.Fatalf("%+v allowed %d starts within %v", limit, i-j+1, took)
				}
			}
		}
	}
}

func TestAllowHeedsBothBoundsAndAWrongClock(t *testing.T) {
	now, limit := time.Unix(1e9, 0), Limit{Running: 3, Every: time.Second, Burst: 2}
	for name, test := range map[string]struct {
		running   int
		untilFull time.Duration
		want      int
	}{
		"bound by the burst":      {0, 0, 2},
		"bound by those running":  {2, 0, 1},
		"over a lowered limit":    {5, 0, 0},
		"half spent":              {0, time.Second, 1},
		"after a small step back": {0, 30 * time.Second, 0},
		"after a wrong clock":     {0, 30 * 24 * time.Hour, 2},
	} {
		if got := limit.Allow(test.running, now.Add(test.untilFull), now); got != test.want {
			t.Errorf("%s: %d may start, want %d", name, got, test.want)
		}
	}
}
