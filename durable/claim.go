package durable

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// maxOwnClaims is how many of the kinds with pools of their own may claim at once,
// beside the shared pool. Each claim takes a connection.
const maxOwnClaims = 3

// A claimer is the state of the loop that starts a pool's jobs.
type claimer struct {
	*worker
	pool   *pool
	source store.Claimer

	most       int  // the largest claim to make
	backlogged bool // the last claim got all that it asked for
	misses     int  // claims in a row that found a due job locked
}

// A request is a claim as it was asked for.
type request struct {
	store.Want
	at                      time.Time
	jobsEnded, abortWakeups uint64 // the pool's and the worker's counts at that time
}

func (w *worker) newClaimer(p *pool) *claimer {
	return &claimer{worker: w, pool: p, source: w.db.NewClaimer(), most: batchSize}
}

func (c *claimer) step(ctx context.Context) (time.Duration, error) {
	if !c.hasRoom(1) {
		await(ctx, c.pool.roomFreed, forever)
		return 0, nil
	}
	if c.backlogged {
		waitForBatch(ctx, c.pool.roomFreed, func() bool { return c.hasRoom(c.most) })
	}
	if !c.pool.shared {
		select {
		case c.ownClaims <- struct{}{}:
			defer func() { <-c.ownClaims }()
		case <-ctx.Done():
		}
	}
	asked := c.request()
	switch {
	case len(asked.Kinds) == 0 || ctx.Err() != nil:
		return forever, nil
	case asked.Limit <= 0: // Configure has made the pool smaller
		return 0, nil
	}

	// To interrupt a claim at shutdown could leave its jobs claimed by nobody.
	ctx, cancel := c.bounded(c.storeCtx)
	defer cancel()
	claim, err := c.claim(ctx, asked.Want)
	took := time.Since(asked.at)
	if err != nil {
		c.resize(asked.Limit, took)
		return 0, err
	}
	c.sawClock(claim.Now)
	c.resize(len(claim.Jobs), took)
	c.start(asked, claim)
	return c.pause(asked, claim, took), nil
}

// claim asks the store for jobs. Their kinds' terms are stored first, since any of the
// jobs may kill this process.
func (c *claimer) claim(ctx context.Context, want store.Want) (claim store.Claim, err error) {
	defer c.calling(&c.pool.claims)(&err)
	if err := c.storeNewTerms(ctx); err != nil {
		return store.Claim{}, err
	}
	return c.source.Claim(ctx, want)
}

// hasRoom reports whether the pool has room for n jobs, or is empty.
func (c *claimer) hasRoom(n int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pool.room() >= min(n, c.pool.size)
}

func (c *claimer) request() request {
	c.mu.Lock()
	defer c.mu.Unlock()
	// This claim will see whatever a wake-up that is already waiting announced.
	c.pool.jobsChanged.clear()
	return request{
		Want: store.Want{
			Kinds: c.pool.kinds, Limit: min(c.pool.room(), c.most), Bytes: batchBytes, Lease: c.lease, Worker: c.name,
			SuspectAt: suspectAt(c.maxCrashes), BarredAt: barredAt(c.maxCrashes, c.suspects),
		},
		at: time.Now(), jobsEnded: c.pool.jobsEnded, abortWakeups: c.abortWakeups,
	}
}

// resize keeps claims well within a lease. Jobs on a slow link could otherwise use
// it up on their way here, every time, so that none ever started.
func (c *claimer) resize(jobs int, took time.Duration) {
	switch {
	case jobs > 0 && took > c.heartbeat():
		c.most = max(jobs/4, 1)
	case jobs == c.most && took < c.heartbeat()/2:
		c.most = min(2*c.most, batchSize)
	}
}

// pause notes how a claim went, and returns when to make the next.
func (c *claimer) pause(asked request, got store.Claim, took time.Duration) time.Duration {
	c.mu.Lock()
	c.pool.atLimit = got.Full
	placeFreed := got.Full && c.pool.jobsEnded != asked.jobsEnded
	c.mu.Unlock()

	misses := c.misses
	c.misses, c.backlogged = 0, len(got.Jobs) == asked.Limit
	switch {
	case got.More, placeFreed:
		return 0
	case got.Next.IsZero():
		return c.pollInterval()
	case got.Next.After(got.Now):
		return min(got.Next.Sub(got.Now), c.pollInterval())
	}
	// A due job is locked: mostly by another worker's claim, for a moment, but
	// perhaps by a user's transaction. Neither will say if it rolls back.
	c.misses = misses + 1
	return took + time.Millisecond<<min(misses, 4)
}

// start hands the jobs of a claim to their handlers.
func (c *claimer) start(asked request, claim store.Claim) {
	if len(claim.Jobs) == 0 {
		return
	}
	runs := make([]*run, len(claim.Jobs))
	for i := range claim.Jobs {
		record := &claim.Jobs[i]
		ready := slices.MaxFunc([]time.Time{record.Due, record.Queued, record.Freed}, time.Time.Compare)
		runs[i] = &run{pool: c.pool, job: infoOf(record), history: record.Failures, ready: asked.at.Add(ready.Sub(claim.Now))}
	}
	slices.SortFunc(runs, func(a, b *run) int { return cmp.Or(a.job.Due.Compare(b.job.Due), cmp.Compare(a.job.ID, b.job.ID)) })

	c.mu.Lock()
	l := c.addLease(claim.Lease, len(runs), asked.at)
	for _, r := range runs {
		c.admit(r, l)
	}
	if c.abortWakeups != asked.abortWakeups {
		c.abortsChanged.send() // one of these may have been aborted before it was in runs
	}
	c.mu.Unlock()
	for _, r := range runs {
		go c.execute(r)
	}
}
