//go:build unix

package durable_test

import (
	"bufio"
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/postgres"
	"github.com/tocklib/tock/durable/sqlite"
	"github.com/tocklib/tock/sched"
)

const (
	childVariable = "TOCK_TEST_WORKER"
	childLease    = time.Second
	childTick     = 10 * time.Millisecond
	plainKinds    = 40 // which a worker process handles, as "0" to "39", beside those with names
)

// An event is a line of a worker process's output.
type event struct {
	what     string // "start", "live", "done", "lost", "enqueued" or "early"
	job      int64
	pid      int
	from, to int64 // the run's start, and now, in Unix nanoseconds
}

func init() {
	asChild = func() {
		if address := os.Getenv(childVariable); address != "" {
			fmt.Fprintln(os.Stderr, work(database{address: address}))
			os.Exit(1)
		}
	}
}

// work is a worker process. A job's payload begins with how long it takes. Its Meta
// can ask it to fail once, to die, or to enqueue another job of its batch, and to book
// itself in the ledger.
func work(db database) error {
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // ends when the test does, however it ends
		os.Exit(1)
	}()
	s, err := db.tryOpen()
	for ; err != nil; s, err = db.tryOpen() {
		time.Sleep(50 * time.Millisecond) // the server may be down
	}
	q := durable.New(s, durable.WithLease(childLease), durable.WithWorkers(8), durable.WithMaxCrashes(1000),
		durable.WithBackoff(childTick, childTick), quiet)
	q.Handle("probe", succeed)
	book, err := db.openBook(s)
	if err != nil {
		return err
	}
	handle := func(ctx context.Context, job durable.JobInfo) error {
		if job.After != "" {
			if members, err := q.Batch(ctx, job.After, durable.OfTenant(job.Tenant)); err == nil && members.Waiting+members.Running > 0 {
				fmt.Println("early", job.ID, 0, 0)
			}
		}
		prefix, _, _ := bytes.Cut(job.Payload, []byte(" "))
		length, err := time.ParseDuration(string(prefix))
		if err != nil {
			return err
		}
		start := time.Now()
		report := func(what string, now time.Time) { fmt.Println(what, job.ID, start.UnixNano(), now.UnixNano()) }
		report("start", start)
		// A run vouches for being live only until it is stalled, since on waking it
		// may be a moment ahead of the timer that cancels it.
		for last, stalled := start, false; last.Sub(start) < length; {
			time.Sleep(childTick)
			now := time.Now()
			if errors.Is(context.Cause(ctx), durable.ErrLeaseLost) {
				report("lost", now)
				return nil
			}
			if stalled = stalled || now.Sub(last) > childLease/20; !stalled {
				report("live", now)
			}
			last = now
		}
		switch {
		case job.Meta["then"] == "fail" && job.Attempt == 1:
			return errBoom
		case job.Meta["then"] == "die":
			return sched.Permanent(errBoom)
		case job.Meta["then"] == "enqueue":
			// With Once, a run that has lost its lease cannot add a member to a batch that has ended.
			added := durable.Job{Kind: "k", Key: fmt.Sprint("added by ", job.ID), Once: true, Payload: []byte("20ms"), Tenant: job.Tenant, Batch: job.Batch}
			ids, err := q.Enqueue(ctx, added)
			if err != nil {
				return durable.Snooze(0)
			}
			fmt.Println("enqueued", ids[0], 0, 0)
		}
		report("done", time.Now())
		if job.Meta["book"] != "" {
			return book(ctx, job)
		}
		return nil
	}
	for _, kind := range []string{"k", "limited", "metered", "ordered"} {
		q.Handle(kind, handle)
	}
	q.Configure("limited", durable.Policy{Workers: 2, LongestBackoff: childTick})
	for kind := range plainKinds {
		q.Handle(fmt.Sprint(kind), handle)
	}
	return q.Run(context.Background())
}

// openBook returns a function that adds a row to the table ledger, and completes the job
// in the same transaction. It dawdles, so that a kill may fall before or after the commit.
func (db database) openBook(s durable.Store) (func(context.Context, durable.JobInfo) error, error) {
	var complete func(context.Context, *sql.Tx) error
	driver, address := "pgx", db.address
	switch s := s.(type) {
	case *postgres.Store:
		complete = s.CompleteSQL
	case *sqlite.Store:
		complete, driver, address = s.CompleteTx, "sqlite", address+"?_txlock=immediate&_pragma=busy_timeout(30000)"
	}
	pool, err := sql.Open(driver, address)
	return func(ctx context.Context, job durable.JobInfo) error {
		tx, err := pool.BeginTx(ctx, nil)
		if err != nil {
			return durable.Snooze(0)
		}
		defer func() { _ = tx.Rollback() }()
		_, err = tx.ExecContext(ctx, `INSERT INTO ledger (job, at) VALUES ($1, $2)`, job.ID, time.Now().UnixNano())
		_ = complete(ctx, tx) // if it fails, so does the commit
		time.Sleep(rand.N(childTick / 2))
		if errors.Join(err, tx.Commit()) != nil {
			return durable.Snooze(0)
		}
		time.Sleep(rand.N(3 * childTick))
		return errBoom // which counts for nothing now
	}, err
}

// A fleet is a test's worker processes, and all that they have reported.
type fleet struct {
	database
	mu     sync.Mutex
	events []event
}

type child struct {
	*os.Process
	kill func()
}

// freeze stops the process for a while, without waiting.
func (c child) freeze(d time.Duration) {
	_ = c.Signal(syscall.SIGSTOP) // it may be killed at any time
	time.AfterFunc(d, func() { _ = c.Signal(syscall.SIGCONT) })
}

func (f *fleet) spawn() child {
	f.Helper()
	self, err := os.Executable()
	check(f.T, err)
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), childVariable+"="+f.address)
	var stderr lockedBuffer
	cmd.Stderr = &stderr
	_, err = cmd.StdinPipe()
	check(f.T, err)
	out, err := cmd.StdoutPipe()
	check(f.T, err)
	check(f.T, cmd.Start())
	var reading sync.WaitGroup
	reading.Go(func() {
		for lines := bufio.NewScanner(out); lines.Scan(); {
			e := event{pid: cmd.Process.Pid}
			if _, err := fmt.Sscan(lines.Text(), &e.what, &e.job, &e.from, &e.to); err != nil {
				f.Errorf("a worker printed %q", lines.Text())
			}
			f.mu.Lock()
			f.events = append(f.events, e)
			f.mu.Unlock()
		}
	})
	kill := sync.OnceFunc(func() {
		_ = cmd.Process.Kill() // if it has ended by itself, stderr says why
		reading.Wait()
		_ = cmd.Wait()
		if text := stderr.String(); text != "" {
			f.Errorf("a worker failed: %s", text)
		}
	})
	f.Cleanup(kill)
	return child{cmd.Process, kill}
}

func (f *fleet) reported() []event {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clip(f.events)
}

// await waits for c to report what, after the first since events.
func (f *fleet) await(c child, since int, what string) {
	f.Helper()
	eventually(f.T, "a worker reports "+what, func() bool {
		return slices.ContainsFunc(f.reported()[since:], func(e event) bool { return e.pid == c.Pid && e.what == what })
	})
}

func TestKilledWorkersJobRunsElsewhereWithoutSpendingAnAttempt(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q, workers := db.queue(durable.WithLease(childLease), durable.WithMaxCrashes(1000)), &fleet{database: db}
		id := q.add(durable.Job{Kind: "k", Payload: []byte("1h"), MaxAttempts: 1})
		owner := workers.spawn()
		workers.await(owner, 0, "start")
		q.Handle("k", succeed)
		q.start()
		owner.kill()
		equal(t, "attempts", q.await(id, durable.Done).Attempt, 1)
	})
}

func TestFrozenOwnerIsCanceledAndItsResultRefused(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q, workers := db.queue(), &fleet{database: db}
		id := q.add(durable.Job{Kind: "k", Payload: []byte("1h")})
		owner := workers.spawn()
		workers.await(owner, 0, "start")

		// On SQLite this transaction keeps the owner from freezing with the write lock.
		tx := db.begin(nil)
		check(t, owner.Signal(syscall.SIGSTOP))
		var status syscall.WaitStatus
		for err := error(syscall.EINTR); errors.Is(err, syscall.EINTR); {
			_, err = syscall.Wait4(owner.Pid, &status, syscall.WUNTRACED, nil)
		}
		check(t, tx.commit())

		db.queue(durable.WithLease(childLease)).start() // rescues, and handles nothing
		runs := q.intercept("k")
		q.start()
		r := receive(t, runs)
		check(t, owner.Signal(syscall.SIGCONT))
		workers.await(owner, 0, "lost")

		// Once the old owner has stored a later result, it has offered this one.
		q.await(q.add(durable.Job{Kind: "probe"}), durable.Done)
		equal(t, "state", q.get(id).State, durable.Running)
		r.result <- nil
		equal(t, "attempts", q.await(id, durable.Done).Attempt, 1)
	})
}

func TestSQLiteUpgradeThatIsKilledLosesNothing(t *testing.T) {
	onEachOldFile(t, func(_ *testing.T, db database, held fixture) {
		stallUpgrade(db)
		upgrader := (&fleet{database: db}).spawn()
		awaitStalledUpgrade(db)
		upgrader.kill()
		completeUpgrade(db, held)
	})
}
