package sqlite

import (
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

const insertPayload = `INSERT INTO tock_payloads (data) VALUES (?)`

// keepPayload returns the ID of a large payload that a job is about to own. It
// writes the payload unless that was staged.
func (s *session) keepPayload(payload []byte, stagedID int64) (int64, error) {
	if stagedID != 0 {
		n, err := s.change(`DELETE FROM tock_staged WHERE payload_id = ?`, stagedID)
		if err != nil || n > 0 {
			return stagedID, err
		}
		// Pruning has deleted it as abandoned, so write it again.
	}
	return s.insert(insertPayload, payload)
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
			if staged[i], err = s.insert(insertPayload, jobs[i].Payload); err != nil {
				return err
			}
			if err := s.exec(`INSERT INTO tock_staged VALUES (?, ?)`, staged[i], now().UnixMicro()); err != nil {
				return err
			}
		}
		return nil
	})
}
