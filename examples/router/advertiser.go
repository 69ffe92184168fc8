package main

import (
	"context"
	"log"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/sched"
)

// From RFC 4861: the defaults of section 6.2.1, and the constants of section 10.
const (
	maxInterval    = 600 * time.Second      // MaxRtrAdvInterval
	minInterval    = maxInterval * 33 / 100 // MinRtrAdvInterval
	routerLifetime = 3 * maxInterval        // AdvDefaultLifetime

	initialCount    = 3                      // MAX_INITIAL_RTR_ADVERTISEMENTS
	initialInterval = 16 * time.Second       // MAX_INITIAL_RTR_ADVERT_INTERVAL
	minGap          = 3 * time.Second        // MIN_DELAY_BETWEEN_RAS
	maxReplyDelay   = 500 * time.Millisecond // MAX_RA_DELAY_TIME
)

const multicast = "all nodes" // the limiter's only key

// An advertiser decides when to multicast. Coalesce keeps one advertisement
// pending, at the earliest time asked for, and the limit keeps them minGap apart.
// So no flood of solicitations can queue up work, or advertisements.
type advertiser struct {
	send    func(lifetime time.Duration) error
	group   *sched.Group
	limiter *sched.Limiter[string]

	solicited, withdrawn atomic.Bool
	sent                 int // needs no lock, as one advertisement runs at a time
}

// startAdvertiser sends a first advertisement now, and more until withdraw.
func startAdvertiser(send func(lifetime time.Duration) error) *advertiser {
	// A link that is down may come back, so an error is only logged.
	g := sched.New(context.Background(), sched.WithErrorHandler(func(err error) { log.Print(err) }))
	a := &advertiser{send: send, group: g, limiter: sched.NewLimiter[string](g, sched.Limit{Running: 1, Every: minGap})}
	a.advertiseWithin(0)
	return a
}

func (a *advertiser) advertiseWithin(d time.Duration) {
	a.group.Go(d, a.advertise, a.limiter.Coalesce(multicast))
}

// advertise multicasts, and starts a new random interval (section 6.2.4).
func (a *advertiser) advertise(context.Context) error {
	if a.withdrawn.Load() {
		return a.send(0)
	}
	a.solicited.Store(false)
	a.limiter.Hold(multicast, minGap+rand.N(maxReplyDelay)) // An answer that waits for the gap is random too.

	interval := minInterval + rand.N(maxInterval-minInterval)
	if a.sent++; a.sent < initialCount {
		interval = min(interval, initialInterval)
	}
	a.advertiseWithin(interval)
	return a.send(routerLifetime)
}

// solicit arranges the answer to a solicitation. Only the first of a burst
// chooses the delay (section 6.2.6).
func (a *advertiser) solicit() {
	if a.solicited.CompareAndSwap(false, true) {
		a.advertiseWithin(rand.N(maxReplyDelay))
	}
}

// withdraw tells hosts to stop using this router (section 6.2.5), and returns
// once that last advertisement has left.
func (a *advertiser) withdraw() error {
	a.withdrawn.Store(true)
	a.advertiseWithin(0)
	return a.group.Wait()
}
