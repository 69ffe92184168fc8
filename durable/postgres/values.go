package postgres

import (
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/tocklib/tock/durable/internal/store"
)

// These types scan a column that may be NULL, which they read as the zero value.
type (
	utc      time.Time     // a timestamptz
	duration time.Duration // a number of microseconds
	integer  int
)

func instant(t *time.Time) *utc         { return (*utc)(t) }
func micros(d *time.Duration) *duration { return (*duration)(d) }
func number(n *int) *integer            { return (*integer)(n) }

func (t *utc) ScanTimestamptz(v pgtype.Timestamptz) error {
	*t = utc(v.Time.UTC())
	return nil
}

func (d *duration) ScanInt64(v pgtype.Int8) error {
	*d = duration(time.Duration(v.Int64) * time.Microsecond)
	return nil
}

func (n *integer) ScanInt64(v pgtype.Int8) error {
	*n = integer(v.Int64)
	return nil
}

// orNull returns a time as an argument, which is NULL for the zero time.
func orNull(t time.Time) pgtype.Timestamptz { return pgtype.Timestamptz{Time: t, Valid: !t.IsZero()} }

// ruleFields returns where to scan paused, held_until, max_running, every, burst and full_at.
func ruleFields(r *store.Rule) []any {
	return []any{&r.Paused, instant(&r.Held), number(&r.Limit.Running), micros(&r.Limit.Every), number(&r.Limit.Burst), instant(&r.Full)}
}

// column returns one field of each item, as an array for a statement.
func column[T, F any](items []T, field func(T) F) []F {
	fields := make([]F, len(items))
	for i, item := range items {
		fields[i] = field(item)
	}
	return fields
}

// where returns the items that pass a test.
func where[T any](items []T, test func(T) bool) (passed []T) {
	for _, item := range items {
		if test(item) {
			passed = append(passed, item)
		}
	}
	return passed
}

// earliest returns the earlier of two times, of which a zero one means never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
