package postgres

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tocklib/tock/durable/internal/store"
)

// A listening connection is silent whether or not it is alive, so it is tested
// after this long without a word, and given as long to answer.
const silence = 15 * time.Second

var errReplaced = errors.New("the store has replaced its connections")

// notify tells the workers of all processes, at the commit, that a kind has
// changed. The empty kind stands for anything.
func (b *backend) notify(kind string) statement {
	return query(`SELECT pg_notify($1, $2)`, b.channel, kind)
}

func (b *backend) Watch(ctx context.Context, wake func(kind string)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(b.workers.open, cancel)()
	err := b.listen(ctx, func(kind string) {
		b.changes.note(kind)
		wake(kind)
	})
	if b.workers.open.Err() != nil {
		return store.ErrClosed
	}
	return err
}

func (b *backend) listen(ctx context.Context, wake func(kind string)) error {
	if b.config.PollOnly {
		<-ctx.Done()
		return ctx.Err()
	}
	// If the other connections led to the wrong server, so does this one.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(b.workers.untilReset(), func() { cancel(errReplaced) })()

	var conn *pgx.Conn
	err := briefly(ctx, func(ctx context.Context) error {
		pooled, err := b.workers.conns.Acquire(ctx)
		if err != nil {
			return err
		}
		conn = pooled.Hijack()
		_, err = conn.Exec(ctx, `LISTEN `+b.channel)
		return err
	})
	if conn != nil {
		defer conn.Close(ctx)
	}
	if err == nil {
		wake("") // what was sent while nobody listened is lost
	}
	for err == nil {
		err = briefly(ctx, func(ctx context.Context) error {
			n, err := conn.WaitForNotification(ctx)
			if err == nil {
				wake(n.Payload)
			}
			return err
		})
		if pgconn.Timeout(err) {
			err = briefly(ctx, conn.Ping)
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func briefly(ctx context.Context, f func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, silence)
	defer cancel()
	return f(ctx)
}

// changes counts, for each kind that is claimed here, the events after which one
// of its jobs may start sooner. It tells a claimer which kinds to look at first.
// Some events are missed, such as those that no notification announces.
type changes struct {
	mu    sync.RWMutex
	kinds map[string]*atomic.Uint64
}

// counter returns the number of a kind's changes, which are counted from now on.
func (c *changes) counter(kind string) *atomic.Uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.kinds == nil {
		c.kinds = make(map[string]*atomic.Uint64)
	}
	if c.kinds[kind] == nil {
		c.kinds[kind] = new(atomic.Uint64)
	}
	return c.kinds[kind]
}

// note counts a change to each of the kinds, after it was committed.
func (c *changes) note(kinds ...string) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, kind := range kinds {
		if n := c.kinds[kind]; n != nil {
			n.Add(1)
		}
	}
}
