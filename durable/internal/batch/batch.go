// Package batch lets concurrent calls share a database's commits.
//
// A call joins the newest batch if that is still open and has room, and starts
// another if not. Batches get their turns in order, and each stays open until
// its transaction is ready for the items. So no call waits for company, and
// batches grow just as large as the database is slow.
package batch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// ErrSplit is what [Config.Shared] returns, perhaps wrapped, when it has stored
// nothing and the fault may lie with just one of the calls. Each is then tried
// by itself.
var ErrSplit = errors.New("the calls of a batch must be tried one by one")

// Config says how to store items of type In, each of which yields an Out.
type Config[In, Out any] struct {
	// Shared stores the items that take returns, all or none, and returns a
	// result for each. It calls take at most once and as late as it can: until
	// then calls may join the batch, or leave it with nothing stored. There may be
	// no items left. Its context ends when every call has given up.
	Shared func(ctx context.Context, take func() []In) ([]Out, error)
	// Alone stores the items of one call, on its goroutine and without holding
	// up any batch. It gets calls that are too large to share, and those of a
	// batch that was split.
	Alone func(ctx context.Context, items []In) ([]Out, error)

	// Size returns an item's size in bytes.
	Size func(In) int
	// Clone copies what an item shares with its caller, who may give up and
	// return while Shared is still reading.
	Clone func(In) In

	MaxItems, MaxBytes int // of a batch
	Parallel           int // calls of Shared at once; at least 1
}

// A Committer gathers calls into batches. It is safe for concurrent use, and
// has no goroutine while it has no calls.
type Committer[In, Out any] struct {
	config Config[In, Out]

	mu      sync.Mutex
	queue   []*batch[In, Out] // waiting for their turns
	open    *batch[In, Out]   // the one to join, if any
	runners int               // goroutines that call Shared
}

// A batch is the calls of one transaction.
type batch[In, Out any] struct {
	ctx    context.Context
	cancel context.CancelFunc
	done   chan struct{} // closed once results and err are set

	results []Out
	err     error

	// Guarded by Committer.mu.
	calls        []*call[In] // whose callers are waiting
	items, bytes int         // of all calls that have joined
	taken        bool
}

type call[In any] struct {
	items  []In
	offset int // of its results among the batch's
}

// New returns a Committer.
func New[In, Out any](config Config[In, Out]) *Committer[In, Out] {
	config.Parallel = max(config.Parallel, 1)
	return &Committer[In, Out]{config: config}
}

// Do stores items, all or none, and returns their results once they are
// committed. If ctx ends during the commit, they may be stored in spite of the
// error.
func (c *Committer[In, Out]) Do(ctx context.Context, items []In) ([]Out, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	bytes := 0
	for _, item := range items {
		bytes += c.config.Size(item)
	}
	if len(items) > c.config.MaxItems || bytes > c.config.MaxBytes {
		return c.config.Alone(ctx, items)
	}

	mine := &call[In]{items: items}
	b := c.join(ctx, mine, bytes)
	select {
	case <-b.done:
	case <-ctx.Done():
		interrupted := c.leave(b, mine)
		if !interrupted {
			return nil, ctx.Err()
		}
		<-b.done
		if b.err != nil {
			return nil, ctx.Err()
		}
	}
	switch {
	case errors.Is(b.err, ErrSplit):
		return c.config.Alone(ctx, items)
	case b.err != nil:
		return nil, b.err
	}
	return slices.Clone(b.results[mine.offset:][:len(items)]), nil
}

// join adds a call to a batch, and sees to it that the batch will get a turn.
func (c *Committer[In, Out]) join(ctx context.Context, mine *call[In], bytes int) *batch[In, Out] {
	c.mu.Lock()
	defer c.mu.Unlock()
	b := c.open
	if b == nil || b.items+len(mine.items) > c.config.MaxItems || b.bytes+bytes > c.config.MaxBytes {
		b = &batch[In, Out]{done: make(chan struct{})}
		b.ctx, b.cancel = context.WithCancel(context.WithoutCancel(ctx))
		c.open, c.queue = b, append(c.queue, b)
		if c.runners < c.config.Parallel {
			c.runners++
			go c.run()
		}
	}
	b.calls = append(b.calls, mine)
	b.items += len(mine.items)
	b.bytes += bytes
	return b
}

// leave takes a call out of its batch, and cancels the batch if it was the last.
// It reports whether that interrupts Shared at work on the items. The caller
// must then wait, because the items of a lone call are not cloned.
func (c *Committer[In, Out]) leave(b *batch[In, Out], mine *call[In]) (interrupted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	b.calls = slices.DeleteFunc(b.calls, func(other *call[In]) bool { return other == mine })
	if len(b.calls) > 0 {
		return false
	}
	b.cancel()
	c.queue = slices.DeleteFunc(c.queue, func(other *batch[In, Out]) bool { return other == b })
	c.shut(b)
	return b.taken
}

// shut lets no more calls join b. The caller holds mu.
func (c *Committer[In, Out]) shut(b *batch[In, Out]) {
	if c.open == b {
		c.open = nil
	}
}

// run commits batches until none is waiting.
func (c *Committer[In, Out]) run() {
	for b := c.next(nil); b != nil; b = c.next(b) {
		taken := 0
		b.results, b.err = c.config.Shared(b.ctx, func() []In {
			items := c.take(b)
			taken = len(items)
			return items
		})
		if b.err == nil && len(b.results) != taken {
			panic(fmt.Sprintf("batch: %d results for %d items", len(b.results), taken))
		}
	}
}

// next wakes the callers of the batch that has ended, if any, and returns the
// one whose turn it is. If it returns nil, the runner must stop.
func (c *Committer[In, Out]) next(ended *batch[In, Out]) *batch[In, Out] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ended != nil {
		c.shut(ended) // it may have failed before it was taken
		ended.cancel()
		close(ended.done)
	}
	if len(c.queue) == 0 {
		c.runners--
		return nil
	}
	b := c.queue[0]
	c.queue[0] = nil
	c.queue = c.queue[1:]
	return b
}

// take shuts a batch and returns the items of its calls, in order.
func (c *Committer[In, Out]) take(b *batch[In, Out]) []In {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.shut(b)
	b.taken = true
	if len(b.calls) == 1 {
		return b.calls[0].items
	}
	items := make([]In, 0, b.items)
	for _, call := range b.calls {
		call.offset = len(items)
		for _, item := range call.items {
			items = append(items, c.config.Clone(item))
		}
	}
	return items
}
