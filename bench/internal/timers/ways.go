package timers

import (
	"context"
	"sync"
	"time"

	"github.com/tocklib/tock"
	"github.com/tocklib/tock/sched"
)

var tockWays = map[string]Way{
	"timers": func(waiters []Waiter) {
		for i := range waiters {
			w, t := &waiters[i], new(tock.Timer)
			t.Init(func() { t.Reset(w.Next()) })
			t.Reset(w.First())
		}
	},
	"tasks": func(waiters []Waiter) {
		g := sched.New(context.Background())
		startTasks(waiters, func(d time.Duration, f func()) { g.Delay(d, f) })
	},
	"keys": func(waiters []Waiter) {
		var keys *tock.Timeouts[int, *Waiter]
		keys = tock.NewTimeouts(func(key int, w *Waiter) { keys.Set(key, w, w.Next()) })
		for i := range waiters {
			keys.Set(i, &waiters[i], waiters[i].First())
		}
	},
	"sleeps": func(waiters []Waiter) { startSleepers(waiters, tock.Sleep) },
	"tickers": func(waiters []Waiter) {
		startReaders(waiters, func() <-chan time.Time { return tock.NewTicker(tickPeriod).C })
	},
}

var timeWays = map[string]Way{
	"timers": func(waiters []Waiter) {
		for i := range waiters {
			w := &waiters[i]
			var t *time.Timer
			t = time.AfterFunc(time.Hour, func() { t.Reset(w.Next()) })
			t.Reset(w.First())
		}
	},
	"tasks": func(waiters []Waiter) {
		startTasks(waiters, func(d time.Duration, f func()) { time.AfterFunc(d, f) })
	},
	"keys":   timeKeysWay,
	"sleeps": func(waiters []Waiter) { startSleepers(waiters, time.Sleep) },
	"tickers": func(waiters []Waiter) {
		startReaders(waiters, func() <-chan time.Time { return time.NewTicker(tickPeriod).C })
	},
}

// timeKeysWay is a map of timers under a mutex, from which a key goes when it expires.
func timeKeysWay(waiters []Waiter) {
	var mu sync.Mutex
	keys := map[int]*time.Timer{}
	var set func(key int, d time.Duration)
	set = func(key int, d time.Duration) {
		mu.Lock()
		defer mu.Unlock()
		keys[key] = time.AfterFunc(d, func() {
			mu.Lock()
			delete(keys, key)
			mu.Unlock()
			set(key, waiters[key].Next())
		})
	}
	for i := range waiters {
		set(i, waiters[i].First())
	}
}

func startTasks(waiters []Waiter, delay func(time.Duration, func())) {
	for i := range waiters {
		var task func()
		task = func() { delay(waiters[i].Next(), task) }
		delay(waiters[i].First(), task)
	}
}

func startSleepers(waiters []Waiter, sleep func(time.Duration)) {
	for i := range waiters {
		go func() {
			for d := waiters[i].First(); ; d = waiters[i].Next() {
				sleep(d)
			}
		}()
	}
}

func startReaders(waiters []Waiter, newTicker func() <-chan time.Time) {
	for i := range waiters {
		go func() {
			time.Sleep(waiters[i].First())
			for due := range newTicker() {
				waiters[i].Ticked(due)
			}
		}()
	}
}
