package durable

// These test the queue's policies with numbers, and need no store.

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/tocklib/tock/cron"
	"github.com/tocklib/tock/durable/internal/store"
)

func TestFewerSuspectsRunAtOnceTheNearerTheyAreToDeath(t *testing.T) {
	for _, test := range []struct{ maxCrashes, crashes, together int }{
		{5, 4, 1}, {5, 3, 8}, {5, 2, 64}, {5, 9, 1}, {3, 2, 1}, {2, 1, 1}, {1, 1, 1}, {1000, 997, 64},
	} {
		var running []int
		for test.crashes < barredAt(test.maxCrashes, running) {
			running = append(running, test.crashes)
		}
		if len(running) != test.together {
			t.Errorf("%+v: %d ran together", test, len(running))
		}
	}
	for _, test := range []struct {
		maxCrashes int
		running    []int
		barred     int
	}{
		{5, nil, math.MaxInt32},
		{5, []int{2}, 4},
		{5, []int{4}, 2},
		{5, slices.Repeat([]int{2}, 8), 3},
		{5, append(slices.Repeat([]int{2}, 7), 3), 2},
		{math.MaxInt, []int{2}, math.MaxInt32 - 1},
	} {
		if got := barredAt(test.maxCrashes, test.running); got != test.barred {
			t.Errorf("%+v: barred at %d", test, got)
		}
	}
}

func TestInstantsAreCaughtUpOnlyWhileWatchedAndRecent(t *testing.T) {
	schedule, err := cron.Parse("@every 1s", nil)
	if err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		first, watched, now int64
		expireAfter         time.Duration
		want                string
	}{
		"on time":        {100, 0, 100, 0, "[100] then 101"},
		"behind":         {100, 0, 103, 0, "[100 101 102 103] then 104"},
		"not watched":    {100, 110, 110, 0, "[100] then 111"},
		"partly watched": {100, 110, 112, 0, "[100 111 112] then 113"},
		"far behind":     {100, 0, 150, 0, "[100 101 102 103 104 105 106 107 108 109 110 111 112 113 114 115] then 116"},
		"suspended":      {100, 0, 161, 0, "[100] then 162"},
		"partly expired": {100, 0, 1000, 2500 * time.Millisecond, "[998] then 1001"},
		"not expired":    {100, 0, 1000, time.Hour, "[100] then 1001"},
	} {
		s := newRepeatScheduler(&worker{Queue: &Queue{storeConfig: store.Configure[StoreOption](nil)}})
		s.since["k"] = time.Unix(test.watched, 0)
		r := store.Upcoming{Kind: "k", Next: time.Unix(test.first, 0), ExpireAfter: test.expireAfter}
		instants, next := s.dueInstants(schedule, r, time.Unix(test.now, 0))
		var seconds []int64
		for _, instant := range instants {
			seconds = append(seconds, instant.Unix())
		}
		if got := fmt.Sprint(seconds, " then ", next.Unix()); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestHalfABackoffMovesTheQueuesOtherHalfIfItMust(t *testing.T) {
	c := defaults()
	for given, want := range map[Policy][2]time.Duration{
		{}:                                 {time.Second, time.Hour},
		{FirstBackoff: time.Minute}:        {time.Minute, time.Hour},
		{FirstBackoff: 2 * time.Hour}:      {2 * time.Hour, 2 * time.Hour},
		{LongestBackoff: time.Millisecond}: {time.Millisecond, time.Millisecond},
	} {
		if p := c.withDefaults(given); p.FirstBackoff != want[0] || p.LongestBackoff != want[1] {
			t.Errorf("%+v became %+v", given, p)
		}
	}
}
