package postgres

import (
	"context"
	"slices"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// putTerms waits only for other workers, which take the rows in the same order.
const putTerms = `
INSERT INTO tock_terms (kind, keep_finished, keep_dead, max_crashes, valid_until)
SELECT kind, @finished::bigint, @dead::bigint, @crashes::bigint, now() + @valid::bigint * interval '1 microsecond' FROM unnest(@kinds::text[]) kind
ON CONFLICT (kind, keep_finished, keep_dead, max_crashes) DO UPDATE SET valid_until = excluded.valid_until`

const deleteLapsedTerms = `
DELETE FROM tock_terms WHERE ctid = ANY (ARRAY (
	SELECT ctid FROM tock_terms
	WHERE kind = ANY (@kinds::text[]) AND valid_until <= now() - @stale::bigint * interval '1 microsecond'
		AND (keep_finished, keep_dead, max_crashes) <> (@finished::bigint, @dead::bigint, @crashes::bigint)
	FOR UPDATE SKIP LOCKED))`

func (b *backend) PutTerms(ctx context.Context, kinds []string, terms store.Terms, valid, stale time.Duration) error {
	kinds = slices.Compact(slices.Sorted(slices.Values(kinds)))
	with := func(name string, d time.Duration) args {
		return args{
			"kinds": kinds, name: d.Microseconds(),
			"finished": terms.KeepFinished.Microseconds(), "dead": terms.KeepDead.Microseconds(), "crashes": terms.MaxCrashes,
		}
	}
	return b.workers.pipeline(ctx, query(putTerms, with("valid", valid)), query(deleteLapsedTerms, with("stale", stale)))
}

func (b *backend) Terms(ctx context.Context, kinds []string) (map[string]store.Terms, error) {
	const read = `
	SELECT kind, max(keep_finished), max(keep_dead), max(max_crashes) FROM tock_terms WHERE kind = ANY (@kinds::text[]) GROUP BY kind`
	var (
		kind string
		t    store.Terms
		all  = make(map[string]store.Terms)
	)
	err := b.workers.pipeline(ctx, query(read, args{"kinds": kinds}).
		into(&kind, micros(&t.KeepFinished), micros(&t.KeepDead), &t.MaxCrashes).each(func() { all[kind] = t }))
	return all, err
}
