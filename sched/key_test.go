package sched

import (
	"context"
	"testing"
	"time"
)

// This is on the real clock, as fake time does not pass between two statements. The
// check holds however slow the machine is, short of a stall of two minutes.
func TestEveryCountsFromTheEndOfABriefAttempt(t *testing.T) {
	g := New(t.Context())
	defer g.Stop()
	l := NewLimiter[int](g, Limit{Every: time.Hour})
	var returned int64
	g.Go(0, func(context.Context) error {
		time.Sleep(time.Millisecond) // as if it had been preempted before its first statement
		returned = g.now()
		return nil
	}, l.Key(0))
	if err := g.Wait(); err != nil {
		t.Fatal(err)
	}
	now := g.lock()
	defer g.unlock()
	if gap := time.Duration(l.keys.find(0, hashOf(0)).allowsAt(1, now) - returned); gap < time.Hour {
		t.Errorf("the next start is allowed %v after the end of the last", gap)
	}
}
