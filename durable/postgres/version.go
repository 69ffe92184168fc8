package postgres

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/tocklib/tock/durable/internal/store"
)

// version tracks tock_schema.version, the oldest format that may connect.
//
// An upgrade leaves it at 1, so that old replicas can restart in the middle of a
// deployment. It is raised when a feature that they would ignore is first used.
type version struct {
	raised  atomic.Bool
	raising chan struct{} // holds a value while one call raises it for all
}

var raiseVersion = query(`UPDATE tock_schema SET version = 2 WHERE version < 2`)

// requireFormat2 raises the version, in a transaction of its own. Within a user's
// transaction the row would stay locked against every other process.
func (b *backend) requireFormat2(ctx context.Context) error {
	v := &b.version
	if v.raised.Load() {
		return nil
	}
	select {
	case v.raising <- struct{}{}:
		defer func() { <-v.raising }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if v.raised.Load() {
		return nil
	}
	// The caller may hold the last connection of the users' pool. Its deadline is
	// hidden from the workers' pool, which would take it for a dead connection.
	noDeadline, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	if err := b.workers.pipeline(noDeadline, raiseVersion); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	v.raised.Store(true)
	return nil
}

// requireFormatOf raises the version if workers of format 1 would ignore part of a job.
func (b *backend) requireFormatOf(ctx context.Context, jobs ...store.Job) error {
	if slices.ContainsFunc(jobs, func(job store.Job) bool { return job.Tenant != "" || job.Meta != nil }) {
		return b.requireFormat2(ctx)
	}
	return nil
}
