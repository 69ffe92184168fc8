package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tocklib/tock/durable/internal/store"
)

// A listening connection is silent whether or not it is alive, so it is tested
// after this long without a word, and given as long to answer.
const listenTimeout = 15 * time.Second

var errReplaced = errors.New("the store has replaced its connections")

// notify tells the workers of all processes, at the commit, that a kind has
// changed. The empty kind stands for anything.
func (b *backend) notify(kind string) statement {
	return query(`SELECT pg_notify(@channel, @kind)`, args{"channel": b.channel, "kind": kind})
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
	if b.config.PollOnly || b.pooled.Load() {
		<-ctx.Done()
		return ctx.Err()
	}
	// If the other connections led to the wrong server, so does this one.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(b.workers.untilReset(), func() { cancel(errReplaced) })()

	var conn *pgx.Conn
	err := withListenTimeout(ctx, func(ctx context.Context) error {
		pooled, err := b.workers.conns.Acquire(ctx)
		if err != nil {
			return err
		}
		conn = pooled.Hijack()
		if err := b.requireSession(ctx, conn); err != nil {
			return err
		}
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
		err = withListenTimeout(ctx, func(ctx context.Context) error {
			n, err := conn.WaitForNotification(ctx)
			if err == nil {
				wake(n.Payload)
			}
			return err
		})
		if pgconn.Timeout(err) {
			err = withListenTimeout(ctx, conn.Ping)
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func withListenTimeout(ctx context.Context, f func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, listenTimeout)
	defer cancel()
	return f(ctx)
}

// requireSession fails with [store.ErrCannotWatch] if conn has no session of its own on the
// server, as behind a pooler in transaction mode. A LISTEN would then stay on a session that
// is lent to others, whose programs would get the notifications.
//
// Only a pooler or a proxy announces another process than the one that answers. A session
// is shown to be shared if it changes, or if a second connection gets it.
func (b *backend) requireSession(ctx context.Context, conn *pgx.Conn) error {
	const tries = 5
	processOf := func(conn *pgx.Conn) (pid uint32, err error) {
		err = conn.QueryRow(ctx, `SELECT pg_backend_pid()`, pgx.QueryExecModeExec).Scan(&pid)
		return pid, err
	}
	own, err := processOf(conn)
	if err != nil || own == conn.PgConn().PID() {
		return err
	}
	return b.workers.transact(ctx, func(other *transaction) error {
		for range tries {
			// conn asks twice in a row. If the two only took turns, a pooler that hands out two
			// sessions in rotation would always give each the same one.
			borrowed, errOther := processOf(other.conn)
			first, errFirst := processOf(conn)
			second, errSecond := processOf(conn)
			if err := errors.Join(errOther, errFirst, errSecond); err != nil {
				return err
			}
			if borrowed == own || first != own || second != own {
				b.pooled.Store(true)
				return fmt.Errorf("%w: it is behind a pooler in transaction mode, such as PgBouncer", store.ErrCannotWatch)
			}
		}
		return nil
	})
}
