package postgres

import (
	"context"
	"slices"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// pruneBytes bounds what one call deletes, since each kilobyte or two of a large
// value is a row of its own.
const pruneBytes = 32 << 20

var finalStates = [...]string{store.Done, store.Dead, store.Canceled}

func (b *backend) Prune(ctx context.Context, state string, age time.Duration, limit int) (n int, err error) {
	const prune = `
	WITH pruned AS (
		DELETE FROM tock_jobs WHERE ctid = ANY (ARRAY (
			SELECT ctid FROM (
				SELECT ctid, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS bytes_before FROM (
					SELECT ctid, coalesce(octet_length(payload), 0) + coalesce(octet_length(error), 0) AS size FROM tock_jobs
					WHERE state = $1 AND finished_at BETWEEN $2 AND now() - $3::bigint * interval '1 microsecond'
					ORDER BY finished_at LIMIT $4 FOR UPDATE SKIP LOCKED) old) sized
			WHERE bytes_before < $5::bigint))
		RETURNING finished_at
	)
	SELECT count(*), coalesce(max(finished_at), now() - $3::bigint * interval '1 microsecond') FROM pruned`
	var (
		cursor = &b.pruned[slices.Index(finalStates[:], state)]
		start  = cursor.start()
		next   time.Time
		m      meter
	)
	err = b.workers.pipeline(ctx, m.around(b.schema.identifier("tock_jobs"),
		query(prune, state, start, age.Microseconds(), limit, pruneBytes).into(&n, instant(&next)))...)
	if err != nil {
		return 0, err
	}
	cursor.advance(start, next, m.waste(1, limit))
	return n, nil
}
