package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

func (f file) awaitWaiters(p priority, n int) {
	eventually(f.t, "the calls wait for their turns", func() bool {
		f.writer.mu.Lock()
		defer f.writer.mu.Unlock()
		return len(f.writer.waiting[p]) == n
	})
}

func TestConcurrentEnqueuesShareCommits(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const callers = 4 * transactionJobs
		f := newFile(t)
		commits := f.commits(func() {
			var calls sync.WaitGroup
			f.inTurn(func(*session) error {
				for range callers {
					calls.Go(func() { f.add(store.Job{Kind: "k"}) })
				}
				synctest.Wait()
				return nil
			})
			calls.Wait()
		})
		equal(t, "commits", len(commits), 4)
		equal(t, "jobs", len(f.all()), callers)
	})
}

func TestHeartbeatsAndClaimsGoAheadOfCallers(t *testing.T) {
	t.Parallel()
	f, ctx := newFile(t), t.Context()
	f.add(store.Job{Kind: "k"}, store.Job{Kind: "k"})
	lease := f.claim(wantOf(1, "k")).Lease
	f.sql(`CREATE TABLE log (what TEXT);
		CREATE TRIGGER paused AFTER INSERT ON tock_kinds BEGIN INSERT INTO log VALUES ('caller'); END;
		CREATE TRIGGER claimed AFTER INSERT ON tock_leases BEGIN INSERT INTO log VALUES ('claim'); END;
		CREATE TRIGGER renewed AFTER UPDATE ON tock_leases BEGIN INSERT INTO log VALUES ('heartbeat'); END`)

	var calls sync.WaitGroup
	f.inTurn(func(*session) error {
		for _, kind := range numberedKinds(20) {
			calls.Go(func() { f.rule(kind, pause) })
		}
		f.awaitWaiters(caller, 20)
		calls.Go(func() { f.claim(wantOf(1, "k")) })
		f.awaitWaiters(claiming, 1)
		calls.Go(func() {
			_, err := f.Renew(ctx, []int64{lease}, time.Hour)
			must(t, err)
		})
		f.awaitWaiters(heartbeat, 1)
		return nil
	})
	calls.Wait()
	equal(t, "the heartbeat's turn", f.number(`SELECT rowid FROM log WHERE what = 'heartbeat'`), 1)
	equal(t, "the claim's turn", f.number(`SELECT rowid FROM log WHERE what = 'claim'`), 2)
}

func TestWorkerNeedsNoneOfTheCallersReaders(t *testing.T) {
	t.Parallel()
	f := newFile(t)
	f.add(store.Job{Kind: "k"})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	must(t, f.scans.exclude(ctx, func() error {
		_, getErr := f.List(ctx, store.Filter{Limit: 1})
		return errors.Join(getErr, f.lookups.exclude(ctx, func() error {
			_, claimErr := f.NewClaimer().Claim(ctx, wantOf(1, "k"))
			_, abortedErr := f.Aborted(ctx)
			_, _, upcomingErr := f.Upcoming(ctx, []string{"k"}, store.RepeatCursor{}, 1)
			return errors.Join(claimErr, abortedErr, upcomingErr)
		}))
	}))
}

func TestJobsAndResultsAreSyncedButClaimsAreNot(t *testing.T) {
	t.Parallel()
	const normal, full = 1, 2
	f := newFile(t)
	level := func() int { return f.number(`PRAGMA synchronous`) }
	for range 3 {
		f.add(store.Job{Kind: "k"})
		equal(t, "Enqueue", level(), full)
		got := f.claim(wantOf(1, "k"))
		equal(t, "Claim", level(), normal)
		f.end(got, store.Done)
		equal(t, "Finish", level(), full)
	}
}

func TestBusyWriterLeavesGapsForOtherProcesses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// gapsIn returns how often 100 transactions of 10 ms are held back.
		gapsIn := func(p priority, between time.Duration) (gaps int) {
			var w writer
			for range 100 {
				asked := time.Now()
				w.leaveGap(p)
				if time.Since(asked) > 0 {
					equal(t, "the gap", time.Since(w.lastEnd), gap)
					gaps++
				}
				time.Sleep(10 * time.Millisecond)
				w.lastEnd = time.Now()
				time.Sleep(between)
			}
			return gaps
		}
		equal(t, "gaps among callers", gapsIn(caller, 0), 33)
		equal(t, "gaps among workers", gapsIn(worker, time.Microsecond), 9)
		equal(t, "gaps when there are gaps anyway", gapsIn(caller, gap), 0)
	})
}

func (f file) walSize() int {
	info, err := os.Stat(f.path + "-wal")
	must(f.t, err)
	return int(info.Size())
}

// growWAL writes more than the log's limit while something reads.
func (f file) growWAL() {
	f.add(slices.Repeat([]store.Job{{Kind: "k", Payload: make([]byte, 1<<20)}}, walLimit>>20+1)...)
	equal(f.t, "the log has grown", f.walSize() > walLimit, true)
}

func TestLogShrinksOnceAnotherConnectionHasStoppedReading(t *testing.T) {
	t.Parallel()
	f := newFile(t)
	tx, err := connect(t, f.path).Begin()
	must(t, err)
	must(t, tx.QueryRow(`SELECT count(*) FROM tock_jobs`).Scan(new(int)))
	f.growWAL()
	must(t, tx.Rollback())
	eventually(t, "the log is empty", func() bool { return f.walSize() == 0 })
	equal(t, "jobs", f.number(`SELECT count(*) FROM tock_jobs`), walLimit>>20+1)
}

func TestLogShrinksThoughCallersReadWithoutPause(t *testing.T) {
	t.Parallel()
	f := newFile(t)
	var (
		callers        sync.WaitGroup
		reading, grown = make(chan struct{}, 1), make(chan struct{})
	)
	ctx, stop := context.WithCancel(t.Context())
	defer callers.Wait()
	defer stop()
	for _, r := range []*readers{f.scans, f.scans, f.lookups, f.lookups, f.lookups} {
		callers.Go(func() {
			for err := error(nil); err == nil; {
				err = r.snapshot(ctx, func(s *session) error {
					err := s.get(`SELECT count(*) FROM tock_jobs`, nil, new(int))
					select {
					case reading <- struct{}{}:
					default:
					}
					<-grown
					time.Sleep(20 * time.Millisecond) // a slow list
					return err
				})
			}
		})
	}
	<-reading
	func() {
		defer close(grown)
		f.growWAL()
	}()
	eventually(t, "the log is empty", func() bool { return f.walSize() == 0 })
}

func TestCallWaitsHalfAMinuteForAnotherWriter(t *testing.T) {
	t.Parallel()
	f := newFile(t)
	_, err := connect(t, f.path).Exec(`BEGIN IMMEDIATE`)
	must(t, err)
	var locked error
	f.inTurn(func(s *session) error {
		locked = s.exec(`BEGIN IMMEDIATE`, nil)
		return nil
	})
	synctest.Test(t, func(t *testing.T) {
		for held, want := range map[time.Duration]error{29 * time.Second: nil, 31 * time.Second: locked} {
			start := time.Now()
			err := whileBusy(t.Context(), func() error {
				if time.Since(start) < held {
					return locked
				}
				return nil
			})
			equal(t, fmt.Sprint("error after a lock of ", held), errors.Unwrap(err), want)
		}
	})
}

func TestCloseDoesNotWaitForAnotherWriter(t *testing.T) {
	t.Parallel()
	f := newFile(t)
	tx, err := connect(t, f.path).Begin()
	must(t, err)
	defer tx.Rollback() //nolint:errcheck // the test is over
	_, err = tx.Exec(`CREATE TABLE orders (id INTEGER)`)
	must(t, err)
	result := make(chan error)
	go func() { result <- f.ChangeRule(t.Context(), "k", pause) }()
	eventually(t, "the call has its turn", func() bool {
		f.writer.mu.Lock()
		defer f.writer.mu.Unlock()
		return f.writer.held
	})
	must(t, f.close())
	equal(t, "error", <-result, store.ErrClosed)
}
