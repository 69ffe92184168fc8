package sqlite

import (
	"context"
	"errors"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

func (b *backend) Prune(ctx context.Context, state string, age time.Duration, limit int) (n int, err error) {
	const expired = `SELECT id, ` + sizeOf + ` FROM tock_jobs j INDEXED BY tock_jobs_finished
		WHERE state = +? AND finished_at <= +? LIMIT ?+0`
	err = b.writer.writeUnsynced(ctx, worker, func(s *session) error {
		ids, err := s.transactionOf(expired, state, now().Add(-age).UnixMicro(), limit)
		for i := 0; err == nil && i < len(ids); i++ {
			err = s.exec(deleteJob, ids[i])
		}
		n = len(ids)
		return err
	})
	if err == nil && n == 0 && state == store.Done {
		err = b.pruneStaged(ctx)
	}
	return n, err
}

// transactionOf reads IDs and sizes in bytes from a query, and returns as many
// of the IDs as one transaction should deal with.
func (s *session) transactionOf(query string, args ...any) (ids []int64, err error) {
	var (
		id          int64
		size, total int
	)
	err = s.each(query, args, []any{&id, &size}, func() bool {
		ids, total = append(ids, id), total+size
		return len(ids) < transactionJobs && total < transactionBytes
	})
	return ids, err
}

// pruneStaged deletes the staged payloads that no job will own.
func (b *backend) pruneStaged(ctx context.Context) (err error) {
	const abandoned = `SELECT payload_id, (SELECT length(data) FROM tock_payloads WHERE id = payload_id)
		FROM tock_staged WHERE staged_at <= ?`
	for more := true; more && err == nil; {
		err = b.writer.write(ctx, worker, func(s *session) error {
			ids, err := s.transactionOf(abandoned, now().Add(-stagedFor).UnixMicro())
			for i := 0; err == nil && i < len(ids); i++ {
				err = errors.Join(
					s.exec(`DELETE FROM tock_payloads WHERE id = ?`, ids[i]),
					s.exec(`DELETE FROM tock_staged WHERE payload_id = ?`, ids[i]))
			}
			more = len(ids) > 0
			return err
		})
	}
	return err
}
