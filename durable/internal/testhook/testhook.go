// Package testhook lets package durabletest reach into a queue, without adding to the
// queue's API.
package testhook

import (
	"context"
	"time"
)

// Hooks are embedded in a queue.
type Hooks struct {
	drain   func(context.Context) error
	advance func(context.Context, time.Duration) error
}

// New returns the hooks that call those functions.
func New(drain func(context.Context) error, advance func(context.Context, time.Duration) error) Hooks {
	return Hooks{drain, advance}
}

// A Queue embeds Hooks.
type Queue interface{ hooks() Hooks }

func (h Hooks) hooks() Hooks { return h }

// Drain runs q until nothing is due or running.
func Drain(ctx context.Context, q Queue) error { return q.hooks().drain(ctx) }

// Advance makes q's store as if d had passed.
func Advance(ctx context.Context, q Queue, d time.Duration) error { return q.hooks().advance(ctx, d) }
