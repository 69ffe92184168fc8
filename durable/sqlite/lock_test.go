package sqlite

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
)

// served queues a waiter for each letter, behind a holder, and returns the order
// of their turns. The letters are for a heartbeat, a claim that starts jobs, a
// worker and a caller. Waiters in upper case give up first.
func served(t *testing.T, arrivals string) string {
	var (
		lock  priorityLock
		order strings.Builder
	)
	must(t, lock.acquire(t.Context(), caller))
	impatient, giveUp := context.WithCancel(t.Context())
	for _, letter := range strings.Split(arrivals, "") {
		go func() {
			ctx, lower := t.Context(), strings.ToLower(letter)
			if letter != lower {
				ctx = impatient
			}
			err := lock.acquire(ctx, priority(strings.Index("hswc", lower)))
			if errors.Is(err, context.Canceled) {
				return
			}
			order.WriteString(letter)
			lock.release()
		}()
		synctest.Wait()
	}
	giveUp()
	synctest.Wait()
	lock.release()
	synctest.Wait()
	must(t, lock.acquire(t.Context(), caller))
	return order.String()
}

func TestTurnsGoToHeartbeatsThenClaimsButStarveNobody(t *testing.T) {
	for arrivals, want := range map[string]string{
		"cccccwsh":    "hswccccc",
		"ccwwwwh":     "hwcwcww",
		"cwsssssssss": "sssswsssscs",
		"wwwwwhh":     "hhwwwww",
		"CcWwHh":      "hwc",
		"HWC":         "",
	} {
		synctest.Test(t, func(t *testing.T) {
			if got := served(t, arrivals); got != want {
				t.Errorf("arrivals %s were served as %s, want %s", arrivals, got, want)
			}
		})
	}
}

func TestTurnThatComesAsItsWaiterGivesUpIsPassedOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lock priorityLock
		for range 1000 {
			must(t, lock.acquire(t.Context(), caller)) // the bubble deadlocks if a turn was lost
			ctx, giveUp := context.WithCancel(t.Context())
			go func() {
				if err := lock.acquire(ctx, worker); err == nil {
					lock.release()
				}
			}()
			synctest.Wait()
			giveUp()
			lock.release()
		}
	})
}
