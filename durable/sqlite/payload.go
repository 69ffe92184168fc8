package sqlite

import (
	"cmp"
	"context"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// inlinePayload is the largest payload that is kept in its job's row.
const inlinePayload = 1 << 10

// These read the payload of job j, wherever it is. The size is had without
// reading the payload.
const (
	payloadOf     = `iif(j.payload_id IS NULL, j.payload, coalesce((SELECT data FROM tock_payloads WHERE id = j.payload_id), j.payload))`
	payloadSizeOf = `coalesce(length(j.payload), iif(j.payload_id IS NULL, 0, (SELECT length(data) FROM tock_payloads WHERE id = j.payload_id)), 0)`
)

// sizeOf is the bytes of job j that may be large, all of which a claim reads.
const sizeOf = payloadSizeOf + ` + coalesce(length(j.error), 0) + coalesce(length(j.meta), 0) + coalesce(length(j.failures), 0)`

// stagedFor is how long a staged payload waits for its job. After that its call
// has most likely failed or died, and workers delete it.
const stagedFor = time.Hour

const insertPayload = `INSERT INTO tock_payloads (data) VALUES (:data)`

// keepPayload returns the ID of a large payload that a job is about to own. It
// writes the payload unless that was staged.
func (s *session) keepPayload(payload []byte, stagedID int64) (int64, error) {
	if stagedID != 0 {
		n, err := s.change(`DELETE FROM tock_staged WHERE payload_id = +:id`, args{"id": stagedID})
		if err != nil || n > 0 {
			return stagedID, err
		}
		// Pruning has deleted it as abandoned, so write it again.
	}
	return s.insert(insertPayload, args{"data": payload}.named())
}

// stage writes the large payloads of jobs ahead of them, in several transactions,
// so that gigabytes can be enqueued atomically and yet hold up no heartbeat. It
// leaves the last transaction's worth to be written with the jobs. It returns
// the IDs of those that it wrote, by the index of their job.
func (b *backend) stage(ctx context.Context, jobs []store.Job) (map[int]int64, error) {
	var (
		staged = make(map[int]int64)
		chunk  []int
		size   int
	)
	for i, job := range jobs {
		if len(job.Payload) <= inlinePayload {
			continue
		}
		if size > 0 && size+len(job.Payload) > transactionBytes {
			if err := b.stageChunk(ctx, jobs, chunk, staged); err != nil {
				return nil, err
			}
			chunk, size = chunk[:0], 0
		}
		chunk, size = append(chunk, i), size+len(job.Payload)
	}
	return staged, nil
}

// stageChunk stages the payloads of the jobs at some indexes, and adds them to staged.
func (b *backend) stageChunk(ctx context.Context, jobs []store.Job, indexes []int, staged map[int]int64) error {
	return b.writer.write(ctx, caller, func(s *session) (err error) {
		for _, i := range indexes {
			if staged[i], err = s.insert(insertPayload, args{"data": jobs[i].Payload}.named()); err != nil {
				return err
			}
			if err := s.exec(`INSERT INTO tock_staged VALUES (:id, :now)`, args{"id": staged[i], "now": now()}); err != nil {
				return err
			}
		}
		return nil
	})
}

// dropAbandoned deletes a transaction's worth of the staged payloads that no job will own,
// and returns how many.
func (s *session) dropAbandoned() (int, error) {
	const (
		abandoned = `
			SELECT payload_id, (SELECT length(data) FROM tock_payloads WHERE id = payload_id)
			FROM tock_staged WHERE staged_at <= +:cutoff`
		drop    = `DELETE FROM tock_payloads WHERE id IN (SELECT value FROM json_each(:ids))`
		unstage = `DELETE FROM tock_staged WHERE payload_id IN (SELECT value FROM json_each(:ids))`
	)
	var (
		ids         []int64
		id          int64
		size, total int
	)
	err := s.each(abandoned, args{"cutoff": now().Add(-stagedFor)}, []any{&id, &size}, func() bool {
		ids, total = append(ids, id), total+size
		return total < transactionBytes
	})
	if err != nil || len(ids) == 0 {
		return 0, err
	}
	return len(ids), cmp.Or(s.exec(drop, args{"ids": ids}), s.exec(unstage, args{"ids": ids}))
}
