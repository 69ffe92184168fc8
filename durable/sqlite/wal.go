package sqlite

import (
	"context"
	"errors"
	"os"
	"time"
)

// walLimit is the size beyond which the write-ahead log is cut back. SQLite by
// itself reuses the file from about 8 MiB on, but never shortens it, and cannot
// reuse it at all for as long as reads overlap.
const walLimit = 24 << 20

var errWALInUse = errors.New("another connection is using the write-ahead log")

// noteWALSize starts to shrink the log if it is too large. It runs within the
// writer's turn.
func (b *backend) noteWALSize() {
	if b.walTooLarge() && b.shrinking.CompareAndSwap(false, true) {
		b.background.Go(b.shrinkWAL)
	}
}

func (b *backend) walTooLarge() bool {
	info, err := os.Stat(b.walPath)
	return err == nil && info.Size() > walLimit
}

// shrinkWAL tries until the log is small or the store is closed. A reader that
// is not this store's can stand in the way for any length of time.
func (b *backend) shrinkWAL() {
	defer b.shrinking.Store(false)
	for pause := 5 * time.Millisecond; b.walTooLarge(); pause = min(2*pause, 5*time.Second) {
		if err := b.truncateWAL(context.Background()); err == nil {
			continue
		}
		select {
		case <-time.After(pause):
		case <-b.closed:
			return
		}
	}
}

// truncateWAL empties the log. It holds back callers' reads meanwhile, but takes
// the writer's turn only after most of the log has been copied to the database.
func (b *backend) truncateWAL(ctx context.Context) error {
	return b.scans.exclude(ctx, func() error {
		return b.lookups.exclude(ctx, func() error {
			if _, err := b.lookups.db.ExecContext(ctx, `PRAGMA wal_checkpoint(PASSIVE)`); err != nil {
				return err
			}
			if err := b.writer.take(ctx, caller); err != nil {
				return err
			}
			defer b.writer.release()
			var busy, frames, copied int
			err := b.writer.get(`PRAGMA wal_checkpoint(TRUNCATE)`, nil, &busy, &frames, &copied)
			if err == nil && busy != 0 {
				return errWALInUse
			}
			return err
		})
	})
}
