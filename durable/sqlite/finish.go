package sqlite

import (
	"cmp"
	"context"
	"slices"

	"github.com/tocklib/tock/durable/internal/store"
)

// waitsAgain tells whether the outcome ?3 leaves a job waiting.
const waitsAgain = `(?3 = 'waiting' AND NOT superseded AND NOT aborted)`

const finish = `
UPDATE OR FAIL tock_jobs SET
	lease = NULL,
	state = iif(?3 = 'waiting' AND superseded OR ?3 <> 'done' AND aborted, 'canceled', ?3),
	finished_at = iif(` + waitsAgain + `, NULL, ?9),
	due_at = iif(` + waitsAgain + ` AND ?6 > 0, ?9 + ?6, due_at),
	attempts = attempts + ?4,
	crashes = crashes + ?5,
	error = coalesce(?7, error),
	failures = coalesce(?8, failures)
WHERE id = ?1 AND +lease = ?2`

// handOver gives the history of the superseded job ?1 to the job of the same
// repeat that has replaced it, if any.
const handOver = `
UPDATE tock_jobs SET (attempts, crashes, error, failures) = (SELECT attempts, crashes, error, failures FROM tock_jobs WHERE id = ?1)
WHERE id = (
	SELECT (SELECT id FROM tock_jobs INDEXED BY tock_jobs_key
		WHERE kind = old.kind AND key = old.key AND superseded = 0 AND key <> '' AND finished_at IS NULL
			AND lease IS NULL AND repeat = old.repeat)
	FROM tock_jobs old WHERE id = ?1 AND superseded)`

func (b *backend) Finish(ctx context.Context, outcomes []store.Outcome) ([]store.Verdict, error) {
	verdicts := make([]store.Verdict, len(outcomes))
	err := b.writer.write(ctx, worker, func(s *session) error {
		now, size := now().UnixMicro(), 0
		err := s.succeed(outcomes, verdicts, now)
		for i := 0; err == nil && i < len(outcomes); i++ {
			switch o := &outcomes[i]; {
			case verdicts[i] == store.Stored:
			case size >= transactionBytes:
				verdicts[i] = store.Busy
			default:
				size += len(o.Error) + len(o.Failures)
				verdicts[i], err = s.finish(o, now)
			}
			if verdicts[i] == store.Stored && outcomes[i].Repeat != "" {
				err = s.recordRun(&outcomes[i], now)
			}
		}
		return err
	})
	return verdicts, err
}

// isSuccess reports whether an outcome is the common one, which is the same for
// all jobs and so can be stored for many at once.
func isSuccess(o *store.Outcome) bool {
	return o.State == store.Done && o.Attempts == 1 && o.Crashes == 0 && o.Error == nil && o.Failures == nil
}

// succeed stores successes a span at a time, and sets their verdicts. It leaves a
// span alone unless all of its jobs still have their lease, and one that is too
// short to gain anything.
func (s *session) succeed(outcomes []store.Outcome, verdicts []store.Verdict, now int64) error {
	const (
		held    = ` WHERE ` + inSpan + ` AND lease = ?4`
		count   = `SELECT count(*) FROM tock_jobs NOT INDEXED` + held
		succeed = `UPDATE OR FAIL tock_jobs NOT INDEXED SET lease = NULL, state = 'done', finished_at = ?5, attempts = attempts + 1` + held
	)
	byLease := make(map[int64][]int) // indexes of outcomes
	for i := range outcomes {
		if o := &outcomes[i]; isSuccess(o) {
			byLease[o.Lease] = append(byLease[o.Lease], i)
		}
	}
	for lease, indexes := range byLease {
		slices.SortFunc(indexes, func(i, j int) int { return cmp.Compare(outcomes[i].ID, outcomes[j].ID) })
		indexes = slices.CompactFunc(indexes, func(i, j int) bool { return outcomes[i].ID == outcomes[j].ID })
		ids := make([]int64, len(indexes))
		for n, i := range indexes {
			ids[n] = outcomes[i].ID
		}
		for first, span := range spans(ids) {
			if len(span) < shortSpan {
				continue
			}
			var n int
			if err := s.get(count, spanArgs(span, lease), &n); err != nil {
				return err
			}
			if n < len(span) {
				continue
			}
			if err := s.exec(succeed, spanArgs(span, lease, now)...); err != nil {
				return err
			}
			for _, i := range indexes[first:][:n] {
				verdicts[i] = store.Stored
			}
		}
	}
	return nil
}

func (s *session) finish(o *store.Outcome, now int64) (store.Verdict, error) {
	n, err := s.change(finish, o.ID, o.Lease, o.State, o.Attempts, o.Crashes, o.Delay.Microseconds(), o.Error, o.Failures, now)
	if err != nil || n == 0 {
		return store.Refused, err
	}
	return store.Stored, nil
}

// recordRun stores an outcome as the last of its repeat.
func (s *session) recordRun(o *store.Outcome, now int64) error {
	const record = `UPDATE OR FAIL tock_repeats INDEXED BY ` + repeatsByName + ` SET
		last_id = ?2, last_finished_at = ?3, last_error = iif(?4, NULL, ?5), failures = iif(?4, 0, failures + 1)
		WHERE name = +?1`
	err := s.exec(record, o.Repeat, o.ID, now, o.State == store.Done, o.Error[:min(len(o.Error), store.BriefError)])
	if err == nil && o.State == store.Waiting {
		err = s.exec(handOver, o.ID)
	}
	return err
}
