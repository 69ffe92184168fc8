package tock_test

import (
	"os"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tocklib/tock"
)

// exceeded reports whether d is, and checks that Done and Err agree.
func exceeded(t *testing.T, d *tock.Deadline) bool {
	t.Helper()
	select {
	case <-d.Done():
		equal(t, "Err once Done is closed", d.Err(), os.ErrDeadlineExceeded)
		return true
	default:
		equal(t, "Err while Done is open", d.Err(), nil)
		return false
	}
}

func TestDeadlineAppliesToThoseAlreadyWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d tock.Deadline
		start, woken := time.Now(), make(chan time.Duration)
		go func() {
			<-d.Done()
			woken <- time.Since(start)
		}()
		pass(time.Hour)
		d.Set(start.Add(2 * time.Hour))
		d.Set(time.Time{})
		pass(2 * time.Hour)
		d.Set(start.Add(4 * time.Hour))
		d.Set(start.Add(6 * time.Hour))
		d.Set(start.Add(5 * time.Hour))
		equal(t, "woken after", <-woken, 5*time.Hour)
		equal(t, "exceeded", exceeded(t, &d), true)
	})
}

func TestDeadlineIsExceededAndRevivedOnReturnFromSet(t *testing.T) {
	test := func(t *testing.T) {
		var d tock.Deadline
		equal(t, "the zero value is exceeded", exceeded(t, &d), false)
		future := []time.Time{{}, time.Now().Add(time.Hour), time.Now().Round(0).Add(time.Hour), time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}
		past := []time.Time{time.Now(), time.Now().Add(-24 * time.Hour), time.Unix(1, 0), time.Time{}.Add(1)}
		for _, revived := range future {
			for _, passed := range past {
				before := d.Done()
				d.Set(passed)
				d.Set(passed)
				<-before
				equal(t, "exceeded by "+passed.String(), exceeded(t, &d), true)
				d.Set(revived)
				equal(t, "exceeded by "+revived.String(), exceeded(t, &d), false)
			}
		}
		d.Set(time.Time{})
	}
	synctest.Test(t, test)
	test(t)
}

func TestDeadlineMovedAsItFiresIsNeverEarly(t *testing.T) {
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			var d tock.Deadline
			for i := range time.Duration(500) {
				for due := time.Now().Add(i % 50 * time.Microsecond); time.Now().Before(due); {
					d.Set(due)
				}
				at := time.Now().Add(200 * time.Microsecond)
				d.Set(at)
				<-d.Done()
				if early := time.Until(at); early > 0 {
					t.Errorf("exceeded %v early", early)
				}
			}
		})
	}
	wg.Wait()
}

// A time with no monotonic reading takes two readings of the clock, and a busy machine
// pauses between them.
func TestDeadlineByTheWallClockIsNeverEarly(t *testing.T) {
	var wg sync.WaitGroup
	for range 4 * runtime.GOMAXPROCS(0) {
		wg.Go(func() {
			for range 2000 {
				d, at := new(tock.Deadline), time.Now().Add(30*time.Millisecond)
				d.Set(at.UTC().Round(0))
				wg.Go(func() {
					<-d.Done()
					if early := time.Until(at.Round(0)); early > 0 {
						t.Errorf("exceeded %v early", early)
					}
				})
			}
		})
	}
	wg.Wait()
}
