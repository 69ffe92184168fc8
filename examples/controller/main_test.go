package main

import (
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestBacksOffInAnOutageAndRepairsWhatDrifts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failures atomic.Int64
		c := newCluster(1)
		g := control(t.Context(), c, func(format string, _ ...any) {
			if !strings.Contains(format, "scaling") {
				failures.Add(1)
			}
		})
		defer g.Stop()
		change := func(f func()) {
			c.mu.Lock()
			defer c.mu.Unlock()
			f()
		}
		expect := func(after time.Duration, want int) {
			t.Helper()
			time.Sleep(after)
			if _, running, _ := c.get("web"); running != want {
				t.Errorf("%d replicas are running, want %d", running, want)
			}
		}

		c.want("web", 3)
		expect(time.Minute, 0)
		if n := failures.Load(); n < 10 || n > 15 {
			t.Errorf("%d failures were logged in a minute", n)
		}
		change(func() { c.failureRate = 0 })
		expect(2*time.Minute, 3)
		change(func() { c.running["web"] = 1 }) // with no event
		expect(resync, 3)
		c.want("web", 5)
		expect(time.Second, 5)
	})
}
