package engine

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tocklib/tock/internal/alarm"
	"github.com/tocklib/tock/internal/clock"
)

// The queues here are on the real clock, but their times lie years ahead, so that nothing fires.
const yearsAhead = int64(1) << 58

// latestRing returns the last time at which the alarm of q may ring.
func latestRing[V any](q *Queue[V]) int64 { return q.shard.armedSlack.After(q.shard.armed) }

func TestNoDeadlineWaitsForMoreThanTheTickOrHalfItsDelay(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, tick := range []time.Duration{1, 3, time.Microsecond, time.Millisecond, DefaultTick, time.Hour, math.MaxInt64} {
		config, now := newConfig(), yearsAhead
		config.Tick = tick
		var q Queue[int64] // of the latest time for each item
		q.Init(config, nil)
		q.Lock()
		for range 2000 {
			delay := 1 + rng.Int64N(1<<rng.IntN(36))
			q.Add(now, now+delay, now+delay+min(int64(tick), delay/2))
			if rng.IntN(4) > 0 {
				continue
			}
			now = latestRing(&q)
			q.shard.now = now
			for q.shard.advance(); q.shard.wheel.Ready(); {
				id, _ := q.shard.wheel.Pop()
				if it := q.item(id); now < it.deadline || now > it.value {
					t.Fatalf("tick %v: an item for %d to %d is ready at %d", tick, it.deadline, it.value, now)
				}
			}
		}
		q.Clear()
		q.Unlock()
	}
}

func TestAShortDelayMakesTheAlarmPunctualOnlyUntilItEnds(t *testing.T) {
	q := newQueue(func(int) {})
	q.Lock()
	defer q.Unlock()
	defer q.Clear()
	q.Add(yearsAhead, clock.Add(yearsAhead, time.Second), 0)
	q.Add(yearsAhead, clock.Add(yearsAhead, 100*time.Microsecond), 0)
	if got := q.shard.armedSlack; got != 1<<15-1 {
		t.Errorf("beside a delay of 100 µs the slack is %v", time.Duration(got))
	}
	q.shard.now = latestRing(q)
	q.shard.advance()
	if got := q.shard.armedSlack; got != alarm.Tick {
		t.Errorf("after it the slack is %v", time.Duration(got))
	}
}
