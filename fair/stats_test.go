package fair_test

import (
	"context"
	"math"
	"testing"
	"time"

	"github.com/tocklib/tock/fair"
)

func TestClassShareIsOfTheWholeScheduler(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		class := s.NewClass("half", 1)
		s.start(class, forever)
		s.start(s, forever)
		time.Sleep(200 * ms)
		if share := class.Stats().RunningSeconds / class.Scheduler().Stats().RunningSeconds; math.Abs(share-0.5) > 0.02 {
			t.Errorf("the class has a share of %.2f, want half", share)
		}
	}, fair.WithSlots(1))
}

func TestOverdueShowsATaskThatStarves(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		starved, other := s.NewClass("starved", 1), s.NewClass("other", 1)
		s.start(starved, forever)
		time.Sleep(10 * ms)
		// Under Waitness, a task that has ever waited goes before one that never has.
		s.start(other, func(ctx context.Context) error {
			if err := fair.Sleep(ctx, ms); err != nil {
				return err
			}
			return forever(ctx)
		})
		time.Sleep(200 * ms)
		if all, own := s.Stats().Overdue, starved.Stats().Overdue; all != own || own < 190*ms || own > 200*ms {
			t.Errorf("overdue by %v, and the class by %v; want nearly 200 ms", all, own)
		}
		if got := other.Stats().Overdue; got != 0 {
			t.Errorf("the class that runs is overdue by %v", got)
		}
	}, fair.WithSlots(1), fair.WithPolicy(fair.Waitness))
}

func TestStalledTasksStayVisible(t *testing.T) {
	simulate(t, func(t *testing.T, s *sim) {
		stuck := make(chan struct{})
		defer close(stuck)
		for range 3 {
			s.start(s, func(context.Context) error { <-stuck; return nil })
		}
		time.Sleep(time.Second)
		if st := s.Stats(); st.Running != 1 || st.Slotless != 2 {
			t.Errorf("%d running and %d without a slot, want 1 and 2", st.Running, st.Slotless)
		}
	}, fair.WithSlots(1))
}
