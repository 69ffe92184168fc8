package sqlite

import (
	"context"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

const watchEvery = 25 * time.Millisecond

func (b *backend) Watch(ctx context.Context, wake func(kind string)) error {
	if b.config.PollOnly {
		return b.await(ctx, nil)
	}
	ticker := time.NewTicker(watchEvery)
	defer ticker.Stop()
	for seen := int64(-1); ; {
		version, err := b.writer.dataVersion(ctx)
		if err != nil {
			return err
		}
		if version != seen {
			seen = version
			wake("")
		}
		if err := b.await(ctx, ticker.C); err != nil {
			return err
		}
	}
}

// dataVersion returns a number that changes when any connection but the writer
// commits.
func (w *writer) dataVersion(ctx context.Context) (version int64, err error) {
	if err := w.take(ctx, heartbeat); err != nil {
		return 0, err
	}
	defer w.release()
	err = whileBusy(ctx, func() error { return w.get(`PRAGMA data_version`, nil, &version) })
	return version, err
}

func (b *backend) await(ctx context.Context, tick <-chan time.Time) error {
	select {
	case <-tick:
		return nil
	case <-b.closed:
		return store.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}
