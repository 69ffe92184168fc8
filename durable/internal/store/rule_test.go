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
		if got := (Rule{Limit: limit, Full: full}).Allow(0, now); got != max(limit.Burst, 1) {
			t.Fatalf("%+v allows %d starts at first", limit, got)
		}
		for range 50 {
			n := random.IntN((Rule{Limit: limit, Full: full}).Allow(0, now) + 1)
			full = Rule{Limit: limit, Full: full}.Spend(n, now)
			for range n {
				starts = append(starts, now)
			}
			next := Rule{Limit: limit, Full: full}.NextStart(now)
			if (Rule{Limit: limit, Full: full}).Allow(0, next) == 0 || next.After(now) && (Rule{Limit: limit, Full: full}).Allow(0, next.Add(-1)) > 0 {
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
		if got := (Rule{Limit: limit, Full: now.Add(test.untilFull)}).Allow(test.running, now); got != test.want {
			t.Errorf("%s: %d may start, want %d", name, got, test.want)
		}
	}
}

func TestChangesToAPauseAndAHold(t *testing.T) {
	now := time.Unix(1e9, 0)
	soon, past := now.Add(time.Minute), now.Add(-time.Minute)
	for name, test := range map[string]struct {
		change        Change
		before, after Rule
	}{
		"pause":             {Change{Op: Pause}, Rule{Held: soon}, Rule{Paused: true, Held: soon}},
		"hold":              {Change{Op: Hold, For: time.Minute}, Rule{Held: past}, Rule{Held: soon}},
		"shorter hold":      {Change{Op: Hold, For: time.Second}, Rule{Held: soon}, Rule{Held: soon}},
		"resume":            {Change{Op: Resume}, Rule{Paused: true, Held: soon}, Rule{Held: now}},
		"resume of nothing": {Change{Op: Resume}, Rule{Held: past}, Rule{Held: past}},
	} {
		if got := test.change.Kind(KindRules{Rule: test.before}, now).Rule; got != test.after {
			t.Errorf("%s of a kind: %+v", name, got)
		}
		if got := test.change.Tenant(KindRules{}, test.before, now); got != test.before {
			t.Errorf("%s of a kind changed a tenant to %+v", name, got)
		}
		test.change.Scope.Level = OneTenant
		if got := test.change.Tenant(KindRules{}, test.before, now); got != test.after {
			t.Errorf("%s of a tenant: %+v", name, got)
		}
		if got := test.change.Kind(KindRules{Rule: test.before}, now).Rule; got != test.before {
			t.Errorf("%s of a tenant changed its kind to %+v", name, got)
		}
	}
}

func TestTenantKeepsItsSavedStartsThroughAnyChangesOfLimits(t *testing.T) {
	random, now := rand.New(rand.NewPCG(3, 4)), time.Unix(1e9, 0)
	limit := func() Limit {
		return Limit{Every: time.Duration(1+random.IntN(3600)) * time.Second, Burst: 5 + random.IntN(20)}
	}
	for range 200 {
		kind, own := KindRules{Each: limit()}, Rule{}
		own.Full = kind.Tenant(own).Spend(kind.Each.Burst-3, now)
		for range 10 {
			change := Change{Op: SetLimit, Scope: Scope{Level: Level(random.IntN(3))}, Limit: limit()}
			if change.Scope.Level == OneTenant && random.IntN(2) == 0 {
				change.Limit = Limit{}
			}
			kind, own = change.Kind(kind, now), change.Tenant(kind, own, now)
			if n := kind.Tenant(own).Allow(0, now); n != 3 {
				t.Fatalf("%d starts are left after %+v", n, change)
			}
		}
	}
}
