package durable_test

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
)

func TestReplicasCanOpenANewDatabaseTogether(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		var replicas sync.WaitGroup
		for range 8 {
			replicas.Go(func() {
				s, err := db.tryOpen()
				if err == nil {
					defer s.Close()
					_, err = durable.New(s).Enqueue(t.Context(), durable.Job{Kind: "k"})
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		replicas.Wait()
		equal(t, "jobs", len(db.queue().all()), 8)
	})
}

func TestNewerSchemaIsRefused(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		db.open()
		db.exec(`UPDATE tock_schema SET version = 99`)
		for _, opts := range [][]durable.StoreOption{nil, {durable.MustExist()}} {
			_, err := db.tryOpen(opts...)
			mentions(t, err, "format 99, from a newer release")
			mentions(t, err, "upgrade this program")
		}
	})
}

func TestMustExistCreatesNothing(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		_, err := db.tryOpen(durable.MustExist())
		is(t, err, durable.ErrNoQueue)
		db.exec(`CREATE TABLE orders (id integer)`)
		_, err = db.tryOpen(durable.MustExist())
		is(t, err, durable.ErrNoQueue)
		db.open()
		db.open(durable.MustExist())
	})
}

func TestMustExistAndReadOnlyUpgradeNothing(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		held := db.load("v2")
		for _, opt := range []durable.StoreOption{durable.MustExist(), durable.ReadOnly(), durable.MustExist()} {
			_, err := db.tryOpen(opt)
			is(t, err, durable.ErrOldFormat)
			mentions(t, err, "tockjobs migrate")
		}
		requireWhole(db, held)
	})
}

func TestAServiceThatIsUpgradedFirstPrunesNothingOfAnothers(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		held := db.load("v2")
		n, err := db.backend().Prune(t.Context(), store.Terms{}, 100)
		check(t, err)
		equal(t, "jobs pruned", n, 0)
		requireWhole(db, held)
	})
}

// The fixtures are frozen: a later format gets fixtures of its own beside them.
func TestFormatVersion1OpensWhole(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		if db.isPostgres() {
			dump, err := os.ReadFile(filepath.Join("testdata", "postgres-v1.sql"))
			check(t, err)
			db.exec(string(dump))
		} else {
			file, err := os.ReadFile(filepath.Join("testdata", "sqlite-v1.db"))
			check(t, err)
			check(t, os.WriteFile(db.address, file, 0o600))
		}
		at := func(second int) time.Time { return time.Date(2025, 1, 2, 3, 4, second, 123_456_000, time.UTC) }
		job := func(key, payload string) durable.Job {
			return durable.Job{Kind: "mail", Key: key, Payload: []byte(payload), Due: at(1)}
		}
		want := []durable.JobInfo{
			{Job: durable.Job{Kind: "mail", Due: at(1).AddDate(7000, 0, 0), MaxAttempts: 3}, State: durable.Waiting},
			{Job: job("retried", "\x00\xff"), State: durable.Waiting, Attempt: 2, Crashes: 1, Error: "bad\x00\xff", Started: at(2)},
			{Job: job("orphan", "a"), State: durable.Running, Attempt: 1, Started: at(2)},
			{Job: job("clé", "old"), State: durable.Running, Attempt: 1, Started: at(2)},
			{Job: job("clé", "new"), State: durable.Waiting},
			{Job: job("done", "b"), State: durable.Done, Attempt: 1, Started: at(2), Finished: at(3)},
			{Job: job("dead", "c"), State: durable.Dead, Attempt: 20, Error: "boom", Started: at(2), Finished: at(3)},
			{Job: job("canceled", "d"), State: durable.Canceled, Finished: at(3)},
		}
		for i := range want {
			want[i].ID, want[i].Created = int64(i+1), at(0)
		}
		addUnreported(want)
		q := db.queue(durable.WithRetention(1<<63-1, 1<<63-1))
		report := durable.Job{Kind: "report", Key: "weekly", Payload: []byte("e"), MaxAttempts: 2}
		requireJobsAndRepeats(q, fixture{Jobs: want, Repeats: []durable.RepeatInfo{{Name: "reports", Spec: "@weekly", Job: report, Next: at(4)}}})

		q.Handle("mail", succeed)
		q.Handle("report", succeed)
		q.start()
		for _, id := range []int64{2, 3, 5} {
			q.await(id, durable.Done)
		}
		q.await(4, durable.Canceled)
		eventually(t, "the repeat has fired", func() bool { return len(q.all()) > len(want) })
		equal(t, "ID after the deleted 9", q.all()[len(want)].ID, 10)
	})
}
