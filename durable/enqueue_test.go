package durable_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
)

var nextWeek = time.Now().Add(7 * 24 * time.Hour).Truncate(time.Second).UTC()

// noise returns n letters that do not compress.
func noise(n int) string {
	random, letters := rand.New(rand.NewPCG(1, 2)), make([]byte, n)
	for i := range letters {
		letters[i] = byte('!' + random.IntN(94))
	}
	return string(letters)
}

func TestJobsComeBackAsTheyWentIn(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		jobs := []durable.Job{
			{Kind: "plain", Due: nextWeek},
			{Kind: "empty", Payload: []byte{}, Due: nextWeek},
			{Kind: `'"; DROP TABLE tock_jobs; --`, Key: `{a,"b"}\ %_`, Payload: []byte("\x00\xff'\\"), Due: time.Unix(1, 0).UTC()},
			{Kind: "NULL", Key: "NULL", Payload: []byte("NULL"), Due: time.UnixMicro(0).UTC()},
			{Kind: "007", Key: "1e3", Due: time.UnixMicro(-1).UTC()},
			{Kind: " 日本語🙂\n", Key: "e\u0301\r\n", Due: time.Time{}.Add(time.Microsecond)},
			{Kind: " 日本語🙂\n", Key: "\u00e9\r\n", Due: time.Date(9999, 12, 31, 23, 59, 59, 999_999_000, time.UTC)},
			{Kind: "tenant", Tenant: noise(255), Meta: map[string]string{"": "", "a\x00\"": "<\n🙂>", "big": noise(16_000)}, Due: nextWeek},
			{Kind: noise(255), Key: noise(2048), Payload: []byte(noise(1 << 20)), Due: nextWeek, MaxAttempts: math.MaxInt32},
			{Kind: noise(255), Key: noise(2048), Tenant: noise(255), Batch: noise(255), After: noise(254), ExpireAfter: time.Hour, Due: nextWeek},
			{Kind: "last", Due: time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC), ExpireAfter: 100 * 365 * 24 * time.Hour},
		}
		ids, err := db.queue().Enqueue(t.Context(), jobs...)
		check(t, err)
		q := db.queue()
		for i, want := range jobs {
			if got := q.get(ids[i]); !reflect.DeepEqual(got.Job, want) || got.State != durable.Waiting {
				t.Errorf("job %d came back as %.200v", i, fmt.Sprint(got))
			}
		}
		for _, i := range []int{2, 3, 4, 5} {
			runs := q.intercept(jobs[i].Kind)
			stop := q.start()
			r := receive(t, runs)
			if r.Key != jobs[i].Key || !bytes.Equal(r.Payload, jobs[i].Payload) {
				t.Errorf("job %d ran as %+v", i, r.Job)
			}
			r.result <- nil
			q.await(ids[i], durable.Done)
			check(t, stop())
		}
	})
}

func TestDueTimeIsRoundedUp(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue()
		id := q.add(durable.Job{Kind: "k", Due: nextWeek.Add(1).In(time.FixedZone("", 12345))})
		equal(t, "due", q.get(id).Due, nextWeek.Add(time.Microsecond))
	})
}

func TestBadJobStoresNothingOfItsBatch(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q, crowded := db.queue(), make(map[string]string)
		for i := range 65 {
			crowded[fmt.Sprint(i)] = ""
		}
		for cause, bad := range map[string]durable.Job{
			"empty kind":                  {},
			"kind of 256 bytes":           {Kind: noise(256)},
			"key of 2049 bytes":           {Kind: "k", Key: noise(2049)},
			"contains a NUL":              {Kind: "k", Key: "a\x00b"},
			"not valid UTF-8":             {Kind: "\xff"},
			"payload of 1048577 bytes":    {Kind: "k", Payload: make([]byte, 1<<20+1)},
			"due time 10000":              {Kind: "k", Due: time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)},
			"due time 0000":               {Kind: "k", Due: time.Time{}.Add(-1)},
			"outside the years":           {Kind: "k", Due: time.Unix(math.MaxInt64, 0)},
			"tenant of 256 bytes":         {Kind: "k", Tenant: noise(256)},
			`tenant "\x00" contains`:      {Kind: "k", Tenant: "\x00"},
			"meta of 16385 bytes":         {Kind: "k", Meta: map[string]string{"a": noise(16 << 10)}},
			"meta of 65 entries":          {Kind: "k", Meta: crowded},
			`meta entry "a" is not valid`: {Kind: "k", Meta: map[string]string{"a": "\xff"}},
			"Once needs a key":            {Kind: "k", Once: true},
			"batch of 256 bytes":          {Kind: "k", Batch: noise(256)},
			"After of 256 bytes":          {Kind: "k", After: noise(256)},
			"After its own batch":         {Kind: "k", Batch: "b", After: "b"},
			"negative ExpireAfter":        {Kind: "k", ExpireAfter: -1},
			"MaxAttempts -1":              {Kind: "k", MaxAttempts: -1},
		} {
			_, err := q.Enqueue(t.Context(), durable.Job{Kind: "good"}, bad)
			mentions(t, err, cause)
			mentions(t, err, "index 1")
			is(t, err, durable.ErrInvalid)
		}
		_, err := q.Cancel(t.Context(), "k", "")
		mentions(t, err, "empty key")
		ids, err := q.Enqueue(t.Context())
		check(t, err)
		equal(t, "jobs stored", len(ids)+len(q.all()), 0)
	})
}

func TestBatchThatTheDatabaseRefusesStoresNothing(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		s := db.open()
		q := db.queueOn(s)
		db.exec(`CREATE UNIQUE INDEX sabotage ON tock_jobs (kind) WHERE kind = 'twin'`)
		// Large enough to take more than one statement.
		jobs := slices.Repeat([]durable.Job{{Kind: "big", Payload: make([]byte, 1<<20)}}, 17)
		jobs = append(jobs, durable.Job{Kind: "twin"}, durable.Job{Kind: "twin"})
		if _, err := q.Enqueue(t.Context(), jobs...); err == nil {
			t.Fatal("Enqueue succeeded")
		}
		tx := db.begin(s)
		if _, err := tx.enqueue(jobs[16:]...); err == nil {
			t.Fatal("EnqueueTx succeeded")
		}
		_ = tx.commit() // PostgreSQL refuses to
		equal(t, "jobs stored", len(q.all()), 0)
	})
}

func TestPayloadLimitCanBeSet(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		s := db.open(durable.WithMaxPayload(2 << 20))
		q := db.queueOn(s)
		q.add(durable.Job{Kind: "k", Payload: make([]byte, 2<<20)})
		over := durable.Job{Kind: "k", Payload: make([]byte, 2<<20+1)}
		_, err := q.Enqueue(t.Context(), over)
		mentions(t, err, "limit of 2097152")
		tx := db.begin(s)
		_, err = tx.enqueue(over)
		mentions(t, err, "limit of 2097152")
		check(t, tx.commit())
	})
}

func TestIDsMatchTheirJobsInALargeBatch(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		jobs := make([]durable.Job, 600)
		if db.isPostgres() {
			jobs = make([]durable.Job, 14_000) // too many for one statement, or for five parameters each
		}
		for i := range jobs {
			jobs[i] = durable.Job{Kind: "k", Payload: fmt.Append(nil, i)}
			if i%3 == 0 {
				jobs[i].Key = fmt.Sprint(-i)
			}
		}
		jobs[0].Key = jobs[9].Key
		q := db.queue()
		ids, err := q.Enqueue(t.Context(), jobs...)
		check(t, err)
		equal(t, "ID of a job replaced within its batch", ids[0], ids[9])
		payloads := make(map[int64]string)
		for _, job := range q.all() {
			payloads[job.ID] = string(job.Payload)
		}
		equal(t, "jobs stored", len(payloads), len(jobs)-1)
		for i := 1; i < len(jobs); i++ {
			equal(t, "payload", payloads[ids[i]], fmt.Sprint(i))
		}
	})
}

func TestJobEnqueuedInATransactionRunsOnlyAfterItsCommit(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		s, q := db.open(), db.queue()
		runs := q.intercept("k")
		q.start()

		tx := db.begin(s)
		_, err := tx.enqueue(durable.Job{Kind: "k", Key: "rolled back"})
		check(t, err)
		check(t, tx.rollback())

		tx = db.begin(s)
		check(t, tx.exec(`CREATE TABLE orders (id integer)`))
		ids, err := tx.enqueue(durable.Job{Kind: "k", Key: "committed"})
		check(t, err)
		equal(t, "jobs before the commit", len(q.all()), 0)
		check(t, tx.commit())

		r := receive(t, runs)
		equal(t, "key", r.Key, "committed")
		equal(t, "ID", r.ID, ids[0])
		equal(t, "jobs stored", len(q.all()), 1)
	})
}

func TestCancelInATransactionHoldsTheJobUntilItEnds(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		s, q := db.open(), db.queue()
		runs := q.intercept("k")
		cancel := func(key string) transaction {
			tx := db.begin(s)
			canceled, err := tx.cancel("k", key)
			check(t, err)
			equal(t, "canceled", canceled, true)
			return tx
		}
		gone, kept := q.add(durable.Job{Kind: "k", Key: "gone"}), q.add(durable.Job{Kind: "k", Key: "kept"})
		check(t, cancel("gone").commit())
		tx := cancel("kept")
		q.start()
		if db.isPostgres() {
			q.flush()
		} else { // where the transaction holds up the whole worker
			eventually(t, "the worker has begun", func() bool { return q.Health() == nil })
		}
		equal(t, "runs during the transaction", len(runs), 0)
		check(t, tx.rollback())
		equal(t, "job run", receive(t, runs).ID, kept)
		equal(t, "state", q.get(gone).State, durable.Canceled)
	})
}

func TestErrorTextComesBackAsItWas(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue(durable.WithMaxAttempts(1), quiet)
		runs := q.intercept("k")
		q.start()
		for _, text := range []string{"", "a\x00b\xff\n'\"\\", strings.Repeat("x", 256<<10+1)} {
			id := q.add(durable.Job{Kind: "k"})
			receive(t, runs).result <- errors.New(text)
			if got := q.await(id, durable.Dead).Error; got != text[:min(len(text), 256<<10)] {
				t.Errorf("%.20q came back as %.20q, %d bytes", text, got, len(got))
			}
		}
	})
}

func TestConcurrentCallersShareNoFailure(t *testing.T) {
	onEachStore(t, func(t *testing.T, db database) {
		q := db.queue()
		db.exec(`CREATE UNIQUE INDEX sabotage ON tock_jobs (kind) WHERE kind = 'twin'`)
		var callers sync.WaitGroup
		ids := make([]int64, 300)
		for i := range ids {
			callers.Go(func() {
				job := durable.Job{Kind: "k", Payload: fmt.Append(nil, i)}
				switch i % 10 {
				case 0:
					if _, err := q.Enqueue(t.Context(), durable.Job{Kind: "twin"}, durable.Job{Kind: "twin"}); err == nil {
						t.Error("a batch that the database refuses was accepted")
					}
				case 1:
					ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*10*time.Microsecond)
					defer cancel()
					_, _ = q.Enqueue(ctx, durable.Job{Kind: "impatient"}) // it may or may not be in time
				}
				got, err := q.Enqueue(t.Context(), job)
				if err != nil {
					t.Error(err)
					return
				}
				ids[i] = got[0]
			})
		}
		callers.Wait()
		other := db.queue()
		for i, id := range ids {
			equal(t, "payload", string(other.get(id).Payload), fmt.Sprint(i))
		}
		equal(t, "jobs stored", other.kind("k").Waiting, len(ids))
		equal(t, "refused jobs stored", other.kind("twin").Waiting, 0)
	})
}

func TestJobsEnqueuedWithoutNotifyAreFoundByThePollOrOnTheSameStore(t *testing.T) {
	onEachStore(t, func(_ *testing.T, db database) {
		s := db.open(durable.WithoutNotify())
		near, far := db.queueOn(s), db.queue(durable.WithPoll(20*time.Millisecond))
		for kind, q := range map[string]queue{"near": near, "far": far} {
			q.Handle(kind, succeed)
			q.start()
			q.flush()
			q.await(db.queueOn(s).add(durable.Job{Kind: kind}), durable.Done)
		}
	})
}
