package sqlite

import (
	"context"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

func (b *backend) PutTerms(ctx context.Context, kinds []string, terms store.Terms, valid, stale time.Duration) error {
	const (
		forget = `DELETE FROM tock_terms WHERE kind IN (SELECT value FROM json_each(:kinds)) AND valid_until <= +:stale`
		put    = `
			INSERT INTO tock_terms SELECT value, :keep_finished, :keep_dead, :max_crashes, :until FROM json_each(:kinds) WHERE TRUE
			ON CONFLICT DO UPDATE SET valid_until = :until`
	)
	return b.writer.write(ctx, worker, func(s *session) error {
		now := now()
		if err := s.exec(forget, args{"kinds": kinds, "stale": now.Add(-stale)}); err != nil {
			return err
		}
		return s.exec(put, args{
			"kinds": kinds, "keep_finished": terms.KeepFinished, "keep_dead": terms.KeepDead, "max_crashes": terms.MaxCrashes,
			"until": now.Add(valid),
		})
	})
}

func (b *backend) Terms(ctx context.Context, kinds []string) (map[string]store.Terms, error) {
	const largest = `
		SELECT kind, max(keep_finished), max(keep_dead), max(max_crashes) FROM tock_terms
		WHERE kind IN (SELECT value FROM json_each(:kinds)) GROUP BY kind`
	var (
		all   = make(map[string]store.Terms)
		kind  string
		terms store.Terms
	)
	err := b.polls.read(ctx, func(s *session) error {
		return s.each(largest, args{"kinds": kinds}, []any{&kind, &terms.KeepFinished, &terms.KeepDead, &terms.MaxCrashes}, func() bool {
			all[kind] = terms
			return true
		})
	})
	return all, err
}
