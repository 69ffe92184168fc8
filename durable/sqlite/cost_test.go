//go:build !race

package sqlite

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
)

// Each case stores n jobs of some sort, and returns the kinds to claim. Those
// also have due jobs of kind k0, which come later than the rest.
var crowds = map[string]func(f file, n int) []string{
	"backlog": func(f file, n int) []string {
		f.fill(n, `'k0'`, `''`, inSQLWaiting, `i`)
		return numberedKinds(1)
	},
	"finished jobs": func(f file, n int) []string {
		f.fill(n, `'k0'`, `''`, `iif(i % 2, 'done', 'dead')`, `i`)
		return numberedKinds(1)
	},
	"a kind for each job": func(f file, n int) []string {
		f.fill(n, `'k' || i`, `''`, inSQLWaiting, `i`)
		return numberedKinds(n)
	},
	"kinds that take turns": func(f file, n int) []string {
		f.fill(n, `'k' || (i % 30)`, `''`, inSQLWaiting, `i`)
		return numberedKinds(30)
	},
	"kinds with nothing due": func(f file, n int) []string {
		f.fill(n, `'k' || i`, `''`, inSQLWaiting, farFuture)
		return numberedKinds(n)
	},
	"kinds that are not wanted": func(f file, n int) []string {
		f.fill(n, `'other' || i`, `''`, inSQLWaiting, `i`)
		return numberedKinds(1)
	},
	"paused kind": func(f file, n int) []string {
		f.fill(n, `'k1'`, `''`, inSQLWaiting, `i`)
		f.rule("k1", pause)
		return numberedKinds(2)
	},
	"full kind": func(f file, n int) []string {
		f.fill(n, `'k1'`, `''`, inSQLWaiting, `i`)
		f.rule("k1", store.Change{Limit: store.Limit{Running: 1}})
		f.claim(wantOf(1, "k1"))
		return numberedKinds(2)
	},
	"one tenant's backlog": func(f file, n int) []string {
		f.fill(n, `'k0'`, `'a'`, inSQLWaiting, `i`)
		return numberedKinds(1)
	},
	"a tenant for each job": func(f file, n int) []string {
		f.fill(n, `'k0'`, `'t' || i`, inSQLWaiting, `i`)
		return numberedKinds(1)
	},
	"tenants with nothing due": func(f file, n int) []string {
		f.fill(n, `'k0'`, `'t' || i`, inSQLWaiting, farFuture)
		return numberedKinds(1)
	},
	"a held tenant's backlog": func(f file, n int) []string {
		f.fill(n, `'k0'`, `'a'`, inSQLWaiting, `i`)
		f.rule("k0", store.Change{Op: store.Hold, For: time.Hour, Scope: ofTenant("a")})
		return numberedKinds(1)
	},
	"paused tenants": func(f file, n int) []string {
		f.fill(n, `'k0'`, `'t' || i`, inSQLWaiting, `i`)
		f.sql(`UPDATE tock_tenants SET paused = 1`)
		return numberedKinds(1)
	},
	"tenants at their limits": func(f file, n int) []string {
		return exhaust(f, n, store.Change{Limit: store.Limit{Running: 1}, Scope: store.Scope{Level: store.EachTenant}})
	},
	"tenants that have spent their rates": func(f file, n int) []string {
		return exhaust(f, n, store.Change{Limit: store.Limit{Every: time.Hour}, Scope: store.Scope{Level: store.EachTenant}})
	},
	"ordered tenants that run a job": func(f file, n int) []string {
		return exhaust(f, n, store.Change{Op: store.SetOrdered, Ordered: true})
	},
	"jobs that wait for a batch": func(f file, n int) []string {
		f.add(store.Job{Kind: "member", Batch: "b"})
		f.add(slices.Repeat([]store.Job{{Kind: "k0", After: "b", Due: time.UnixMicro(1)}}, n)...)
		return numberedKinds(1)
	},
	"expired jobs": func(f file, n int) []string {
		f.add(slices.Repeat([]store.Job{{Kind: "k0", Due: time.UnixMicro(1), ExpireAfter: time.Second}}, n)...)
		for range n / mostExpired {
			f.claim(wantOf(1, "k0"))
		}
		return numberedKinds(1)
	},
	"members of one batch": func(f file, n int) []string {
		f.add(store.Job{Kind: "after", After: "b"}, store.Job{Kind: "member", Batch: "b"})
		f.add(slices.Repeat([]store.Job{{Kind: "k0", Batch: "b", Due: time.UnixMicro(1)}}, n)...)
		return numberedKinds(1)
	},
	"statistics of two jobs": func(f file, n int) []string {
		f.fill(2, `'k0'`, `''`, inSQLWaiting, `i`)
		f.analyze()
		f.fill(n, `'k0'`, `''`, inSQLWaiting, `i`)
		return numberedKinds(1)
	},
}

// exhaust gives the kind k1 a rule, and n/2 tenants that have started all that it allows.
func exhaust(f file, n int, rule store.Change) []string {
	f.fill(n, `'k1'`, `'t' || (i / 2)`, inSQLWaiting, `i`)
	f.rule("k1", rule)
	for range n/mostIdle + 2 {
		f.claim(wantOf(mostIdle, "k1"))
	}
	return numberedKinds(2)
}

func TestCostOfAClaimFollowsTheJobsThatItTakes(t *testing.T) {
	t.Parallel()
	const jobs = 4
	for name, crowd := range crowds {
		t.Run(name, func(t *testing.T) {
			cost := func(n int) int {
				f := newFile(t)
				want := wantOf(jobs, crowd(f, n)...)
				f.fill(2*jobs, `'k0'`, `''`, inSQLWaiting, `1e9 + i`)
				f.end(f.claim(want), store.Done) // loads the schema
				return f.pagesRead(func() {
					got := f.claim(want)
					equal(t, "jobs", len(got.Jobs), jobs)
					f.end(got, store.Done)
				})
			}
			// From 1,000 to 10,000 entries a B-tree stays two pages deep, while a
			// scan of the smallest grows by some 30 pages.
			small, large := cost(1000), cost(10_000)
			atMost(t, "pages read among ten times as many", large, small+20)
		})
	}
}

func TestClaimThatFindsNothingWritesNothing(t *testing.T) {
	t.Parallel()
	f := newFile(t)
	f.add(store.Job{Kind: "later", Due: now().Add(time.Hour)}, store.Job{Kind: "barred"}, store.Job{Kind: "gone", Key: "a"})
	f.sql(`UPDATE tock_jobs SET crashes = 3 WHERE kind = 'barred'`)
	_, err := f.Cancel(t.Context(), "gone", "a", store.Scope{})
	must(t, err)
	want := wantOf(10, "later", "barred", "gone")
	want.BarredAt = 3
	f.claim(want) // learns that the canceled job is gone

	equal(t, "pages written", f.pagesWritten(func() { f.claim(want) }), 0)
	equal(t, "transactions", len(f.commits(func() { f.claim(wantOf(10, "later", "gone")) })), 0)
}

func TestLargePayloadIsWrittenOnceAndFreedWithItsJob(t *testing.T) {
	t.Parallel()
	f, payload := newFile(t), bytes.Repeat([]byte("x"), 1<<20)
	job := store.Job{Kind: "k", Key: "a", Payload: payload}
	f.add(job, job)
	equal(t, "payloads after a replacement", f.number(`SELECT count(*) FROM tock_payloads`), 1)
	written := f.pagesWritten(func() {
		for _, state := range []string{store.Waiting, store.Done} {
			got := f.claim(wantOf(1, "k"))
			equal(t, "payload", bytes.Equal(got.Jobs[0].Payload, payload), true)
			f.end(got, state)
		}
	})
	atMost(t, "pages written by two runs", written, 64) // the payload alone is 256

	var brief []store.Record
	read := f.pagesRead(func() {
		f.inTurn(func(s *session) (err error) {
			brief, err = s.records([]int64{1}, true)
			return err
		})
	})
	equal(t, "size", brief[0].PayloadSize, len(payload))
	atMost(t, "pages read for a brief list", read, 10)

	f.prune(10)
	equal(t, "payloads after pruning", f.number(`SELECT count(*) FROM tock_payloads`), 0)
}

func TestWorkThatCanBeDividedIsDoneInSmallTransactions(t *testing.T) {
	t.Parallel()
	const mostPages = transactionBytes/4096 + 100
	f, ctx, payload := newFile(t), t.Context(), bytes.Repeat([]byte("x"), 1<<20)
	large := slices.Repeat([]store.Job{{Kind: "k", Payload: payload}}, 13)
	pages := f.commits(func() { f.add(large...) })
	atMost(t, "pages in one commit of an Enqueue", slices.Max(pages), mostPages)
	equal(t, "staged payloads", f.number(`SELECT count(*) FROM tock_staged`), 0)

	got := f.claim(wantOf(len(large), "k"))
	var outcomes []store.Outcome
	for _, job := range got.Jobs {
		equal(t, "payload", bytes.Equal(job.Payload, payload), true)
		outcomes = append(outcomes, store.Outcome{ID: job.ID, Lease: got.Lease, State: store.Dead, Result: payload})
	}
	verdicts, err := f.Finish(ctx, outcomes)
	must(t, err)
	equal(t, "outcomes stored at once", slices.Index(verdicts, store.Busy), 4)
	equal(t, "jobs pruned at once", f.prune(1000), 2)

	var firings []store.Firing
	for i := range 9 {
		firings = append(firings, f.putRepeat(fmt.Sprint(i), durable.Job{Kind: "k", Payload: payload}))
	}
	pages = f.commits(func() { verdicts, err = f.Fire(ctx, firings) })
	must(t, err)
	equal(t, "all fired", slices.Equal(verdicts, slices.Repeat([]store.Verdict{store.Stored}, 9)), true)
	equal(t, "commits of Fire", len(pages), 3)

	f.add(store.Job{Kind: "member", Key: "a", Batch: "b"})
	f.add(slices.Repeat([]store.Job{{Kind: "after", After: "b"}}, 2*transactionJobs+1)...)
	pages = f.commits(func() { _, err = f.Cancel(ctx, "member", "a", store.Scope{}) })
	must(t, err)
	equal(t, "commits that release a batch's jobs", len(pages), 3)
	equal(t, "jobs still blocked", f.number(`SELECT count(*) FROM tock_jobs WHERE blocked`), 0)
}

// Finish and Prune get the write lock in turns.
func TestOneTransactionPrunesAsManyJobsAsOneFinishes(t *testing.T) {
	t.Parallel()
	const finishedAtOnce = 1000
	f := newFile(t)
	f.fill(4*finishedAtOnce, `'k' || (i % 7)`, `''`, `iif(i % 2, 'done', 'canceled')`, `i`)
	commits := f.commits(func() { equal(t, "jobs pruned", f.prune(4096), 4*finishedAtOnce) })
	atMost(t, "commits", len(commits), 4)
}

func TestPruningStepsOverTheMembersOfAnOpenBatchOnlyOnce(t *testing.T) {
	t.Parallel()
	const members = 5000
	f := newFile(t)
	f.fill(members, `'k'`, `''`, `'done'`, `i`)
	f.sql(`UPDATE tock_jobs SET batch = 'b'`)
	f.rebuild()
	last := f.add(store.Job{Kind: "k", Batch: "b"})
	equal(t, "jobs pruned", f.prune(2*members), 0)
	atMost(t, "pages read the next time", f.pagesRead(func() { f.prune(2 * members) }), 40)

	f.amend(store.Cancel, last...)
	pruned := 0
	for n := 1; n > 0; pruned += n {
		n = f.prune(2 * members)
	}
	equal(t, "jobs pruned once it has closed", pruned, members+1)
	f.verify()
}

func TestPruningStepsOverAKindThatIsKeptLongerOnlyOnce(t *testing.T) {
	t.Parallel()
	const jobs = 5000
	f := newFile(t)
	f.fill(jobs, `iif(i % 10, 'billing', 'mail')`, `''`, `'done'`, `i`)
	keep := func(d time.Duration) {
		must(t, f.PutTerms(t.Context(), []string{"billing"}, store.Terms{KeepFinished: d}, 0, 0))
	}
	keep(store.MaxDuration)
	equal(t, "jobs pruned", f.prune(2*jobs), jobs/10)
	atMost(t, "pages read the next time", f.pagesRead(func() { f.prune(2 * jobs) }), 60)
	equal(t, "jobs listed", len(f.list(store.Filter{Kind: "billing", Limit: jobs})), jobs-jobs/10)
	keep(time.Second)
	equal(t, "jobs pruned on shorter terms", f.prune(2*jobs), jobs-jobs/10)
}

func TestProgressOfABatchIsHadWithoutReadingItsMembers(t *testing.T) {
	t.Parallel()
	cost := func(members int) int {
		f := newFile(t)
		f.add(slices.Repeat([]store.Job{{Kind: "k", Batch: "b"}}, members)...)
		batches := []store.Batch{{Name: "b", Census: store.Census{Waiting: members}}}
		pages := f.pagesRead(func() { f.inTurn(func(s *session) error { return newCensus(s).completeBatches(batches) }) })
		equal(t, "members that are due", batches[0].Due, members)
		return pages
	}
	atMost(t, "pages read among four times as many", cost(4*lagRows), cost(lagRows)+20)
}

func TestClaimIsBoundedByLargeErrorsToo(t *testing.T) {
	t.Parallel()
	f := newFile(t)
	f.fill(10, `'k'`, `''`, inSQLWaiting, `i`)
	f.sql(`UPDATE tock_jobs SET error = zeroblob(1000), meta = zeroblob(1000), failures = zeroblob(1000)`)
	want := wantOf(10, "k")
	want.Bytes = 9000
	equal(t, "jobs", len(f.claim(want).Jobs), 3)
}

func TestSuccessesAreStoredBesideOneWhoseLeaseHasGone(t *testing.T) {
	t.Parallel()
	f := newFile(t)
	f.fill(10, `'k'`, `''`, inSQLWaiting, `i`)
	lease := f.claim(wantOf(10, "k")).Lease
	f.sql(`UPDATE tock_jobs SET lease = lease + 1 WHERE id = 3`)
	succeed := func(ids ...int64) string {
		var outcomes []store.Outcome
		for _, id := range ids {
			outcomes = append(outcomes, store.Outcome{ID: id, Lease: lease, Kind: "k", State: store.Done, Attempts: 1})
		}
		verdicts, err := f.Finish(t.Context(), outcomes)
		must(t, err)
		return fmt.Sprint(verdicts)
	}
	equal(t, "verdicts, of which 0 is a refusal", succeed(4, 3, 2, 1), "[1 0 1 1]")
	equal(t, "verdicts of the others", succeed(9, 5, 6, 8), "[1 1 1 1]")
	equal(t, "jobs still running", fmt.Sprint(idsOf(f.list(store.Filter{State: store.Running, Limit: 10}))), "[3 7 10]")
}

func TestPayloadsOfAFailedEnqueueAreDeletedInTime(t *testing.T) {
	t.Parallel()
	f := newFile(t)
	f.sql(`CREATE TRIGGER refuse BEFORE INSERT ON tock_jobs WHEN new.kind = 'bad' BEGIN SELECT RAISE(ABORT, 'refused'); END`)
	jobs := slices.Repeat([]store.Job{{Kind: "k", Payload: make([]byte, 1<<20)}}, 9)
	_, err := f.Enqueue(t.Context(), append(jobs, store.Job{Kind: "bad"}))
	equal(t, "failed", err != nil, true)
	equal(t, "jobs", len(f.all()), 0)

	payloadsAfterPruning := func() int {
		f.prune(1)
		return f.number(`SELECT count(*) FROM tock_payloads`)
	}
	equal(t, "payloads that a call may yet need", payloadsAfterPruning(), 8)
	f.sql(`UPDATE tock_staged SET staged_at = staged_at - ?`, stagedFor.Microseconds())
	equal(t, "payloads an hour later", payloadsAfterPruning(), 0)
}

func TestStagedPayloadThatWasPrunedTooSoonIsWrittenAgain(t *testing.T) {
	t.Parallel()
	f, ctx := newFile(t), t.Context()
	jobs := slices.Repeat([]store.Job{{Kind: "k", Payload: make([]byte, 3<<20)}}, 2)
	staged, err := f.stage(ctx, jobs)
	must(t, err)
	equal(t, "staged", len(staged), 1)
	f.sql(`UPDATE tock_staged SET staged_at = 0`)
	f.prune(1)
	must(t, f.edit(ctx, caller, func(e *edit) error { return errorOf(e.enqueue(ctx, jobs, staged)) }))
	equal(t, "payload", len(f.all()[0].Payload), 3<<20)
}

func TestRareJobsAreListedWithoutReadingTheOthers(t *testing.T) {
	t.Parallel()
	f := newFile(t)
	f.fill(3*searchWindow, `'k'`, `''`, `'done'`, `i`)
	f.sql(`UPDATE tock_jobs SET payload = zeroblob(200)`)
	f.add(store.Job{Kind: "rare", Key: "a", Tenant: "t", Due: time.UnixMicro(1)})
	f.add(slices.Repeat([]store.Job{{Kind: "rare", Batch: "b"}}, 2)...)
	f.end(f.claim(wantOf(1, "rare")), store.Dead)
	f.claim(wantOf(1, "rare"))
	table := f.number(`SELECT count(*) FROM dbstat WHERE name = 'tock_jobs'`)

	for filter, mostPages := range map[store.Filter]int{
		{State: store.Dead}:                  20,
		{State: store.Running, Kind: "rare"}: 20,
		{Key: "a"}:                           20,
		{Tenant: "t"}:                        20,
		{Batch: "b"}:                         20,
		{Batch: "b", State: store.Waiting}:   table / 2,
		{State: store.Done}:                  20,
		{State: store.Waiting}:               table / 2, // the window, and then an index
		{Kind: "rare", State: store.Dead}:    20,
		{Kind: "rare"}:                       table / 2,
	} {
		filter.Limit = 50
		var ids []int64
		pages := f.pagesRead(func() {
			f.inTurn(func(s *session) (err error) {
				ids, err = newSearch(filter).page(s)
				return err
			})
		})
		equal(t, fmt.Sprintf("%+v finds jobs", filter), len(ids) > 0, true)
		atMost(t, fmt.Sprintf("pages for %+v", filter), pages, mostPages)
	}
	pages := f.pagesRead(func() {
		f.inTurn(func(s *session) error { return errorOf(newCensus(s).kinds()) })
	})
	atMost(t, "pages to count all jobs", pages, 100)
}
