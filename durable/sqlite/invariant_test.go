//go:build !race

package sqlite

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// invariants select the rows that break them.
var invariants = map[string]string{
	"finished jobs are counted":   trueCounts + ` EXCEPT SELECT * FROM tock_counts`,
	"no others are counted":       `SELECT * FROM tock_counts WHERE jobs <> 0 EXCEPT ` + trueCounts,
	"members are counted":         trueBatches + ` EXCEPT SELECT * FROM tock_batches`,
	"no other batch has a row":    `SELECT * FROM tock_batches EXCEPT ` + trueBatches,
	"each payload has its job":    `SELECT id FROM tock_payloads EXCEPT SELECT payload_id FROM tock_jobs`,
	"each job has its payload":    `SELECT payload_id FROM tock_jobs WHERE payload_id EXCEPT SELECT id FROM tock_payloads`,
	"only a waiting job expires":  `SELECT id FROM tock_jobs WHERE state <> 'waiting' AND (expires_at IS NOT NULL OR blocked)`,
	"only a finished job is kept": `SELECT id FROM tock_jobs WHERE spared AND ended_at IS NULL`,
	"each job's kind has a row":   `SELECT kind FROM tock_jobs EXCEPT SELECT kind FROM tock_kinds`,
	"a job waits for its key just while a superseded job runs": `
		SELECT id FROM tock_jobs j WHERE state = 'waiting' AND blocked & 1 <> EXISTS (
			SELECT 1 FROM tock_jobs WHERE (kind, key, tenant) = (j.kind, j.key, j.tenant) AND key <> '' AND state = 'running')`,
	"a job waits only for a batch that is open": `
		SELECT id FROM tock_jobs j WHERE blocked >= 4 AND NOT EXISTS (
			SELECT 1 FROM tock_jobs WHERE (batch, tenant) = (j.after_batch, j.tenant) AND ended_at IS NULL)`,
	"a tenant is due no later than its eligible jobs": `
		SELECT id FROM tock_jobs JOIN tock_kinds USING (kind) LEFT JOIN tock_tenants t USING (kind, tenant)
		WHERE state = 'waiting' AND blocked = 0 AND (t.due_at IS NULL OR NOT ordered AND t.due_at > tock_jobs.due_at)`,
	"a tenant is at its limit only while it runs a job": `
		SELECT tenant FROM tock_tenants t WHERE at_limit AND NOT EXISTS (
			SELECT 1 FROM tock_jobs WHERE (kind, tenant) = (t.kind, t.tenant) AND state = 'running')`,
	"a kind is due no later than a job that a tenant in line may start": `
		SELECT id FROM tock_jobs j JOIN tock_tenants t USING (kind, tenant) JOIN tock_kinds USING (kind)
		WHERE state = 'waiting' AND blocked = 0 AND ready_at IS NOT NULL
			AND (head_due_at IS NULL OR head_due_at > max(j.due_at, ready_at, unixepoch('subsec') * 1e6 + 1e3))`,
}

func (f file) verify() {
	f.t.Helper()
	for name, query := range invariants {
		f.inTurn(func(s *session) error {
			var broken int
			if err := s.get(`SELECT count(*) FROM (`+query+`)`, nil, &broken); err != nil || broken == 0 {
				return err
			}
			return fmt.Errorf("%d rows break the rule that %s", broken, name)
		})
	}
}

// A trial does things to a file at random. Package durable has the test of what they
// return; this one is of the tables that follow from the jobs.
type trial struct {
	file
	*rand.Rand
	kinds   []string
	running []store.Outcome
}

func oneOf[T any](r *trial, values ...T) T { return values[r.IntN(len(values))] }

func TestTheOtherTablesFollowFromTheJobs(t *testing.T) {
	t.Parallel()
	for seed, kinds := range []int{1, 3, 2 * fewKinds} {
		t.Run(fmt.Sprint(kinds, " kinds"), func(t *testing.T) {
			r := &trial{file: newFile(t), Rand: rand.New(rand.NewPCG(uint64(seed), 1)), kinds: numberedKinds(kinds)}
			for range 300 {
				oneOf(r, r.enqueueSome, r.enqueueSome, r.claimSome, r.claimSome, r.finishSome, r.finishSome, r.amendOne, r.changeRule, r.tidy)()
				r.verify()
			}
			if kinds == 1 {
				r.checkLists()
			}
		})
	}
}

func (r *trial) enqueueSome() {
	if r.IntN(10) == 0 { // so that a list has gaps to look across
		r.sql(`UPDATE sqlite_sequence SET seq = seq + ? WHERE name = 'tock_jobs'`, searchWindow)
	}
	jobs := make([]store.Job, 1+r.IntN(6))
	for i := range jobs {
		jobs[i] = store.Job{
			Kind: oneOf(r, r.kinds...), Key: oneOf(r, "", "", "a", "b"), Tenant: oneOf(r, "", "s", "t"),
			Due:     oneOf(r, time.Time{}, time.Time{}, time.UnixMicro(r.Int64N(20)), now().Add(time.Hour)),
			Payload: make([]byte, oneOf(r, 1, 1, 2*inlinePayload)), ExpireAfter: oneOf(r, 0, 0, 0, time.Minute),
			Batch: oneOf(r, "", "", "x", "y"), After: oneOf(r, "", "", "", "x"),
		}
		if jobs[i].After == jobs[i].Batch {
			jobs[i].After = ""
		}
	}
	r.add(jobs...)
}

func (r *trial) claimSome() {
	want := wantOf(oneOf(r, 1, 2, 5, 20), r.kinds...)
	want.BarredAt = oneOf(r, 1, 100)
	got := r.claim(want)
	for _, job := range got.Jobs {
		r.running = append(r.running, outcomeOf(job, got.Lease, oneOf(r, store.Done, store.Done, store.Dead, store.Waiting)))
	}
}

func (r *trial) finishSome() {
	r.Shuffle(len(r.running), func(i, j int) { r.running[i], r.running[j] = r.running[j], r.running[i] })
	some := r.running[:r.IntN(len(r.running)+1)]
	r.running = r.running[len(some):]
	for i := range some {
		some[i].Crashes, some[i].Delay = oneOf(r, 0, 0, 0, 1), oneOf(r, 0, 0, time.Hour)
	}
	verdicts, err := r.Finish(r.t.Context(), some)
	must(r.t, err)
	equal(r.t, "outcomes refused", slices.Contains(verdicts, store.Refused), false)
}

func (r *trial) amendOne() {
	if ids := idsOf(r.all()); len(ids) > 0 {
		r.amend(oneOf(r, store.Retry, store.Cancel, store.Delete, store.Abort), oneOf(r, ids...))
	}
}

func (r *trial) changeRule() {
	limit := store.Limit{Running: r.IntN(3), Every: oneOf(r, 0, 0, time.Hour)}
	scope := oneOf(r, store.Scope{}, ofTenant(""), ofTenant("s"))
	r.rule(oneOf(r, r.kinds...), oneOf(r,
		store.Change{Limit: limit, Scope: scope}, store.Change{Limit: limit, Scope: store.Scope{Level: store.EachTenant}},
		store.Change{Op: oneOf(r, store.Pause, store.Hold), For: time.Hour, Scope: scope},
		store.Change{Op: store.Resume, Scope: scope}, store.Change{Op: store.Resume, Scope: scope},
		store.Change{Op: store.SetOrdered, Ordered: r.IntN(2) == 0}))
}

func (r *trial) tidy() {
	must(r.t, r.Shift(r.t.Context(), oneOf(r, 0, 0, 40*time.Minute)))
	must(r.t, errorOf(r.Sweep(r.t.Context(), 2)))
	must(r.t, r.PutTerms(r.t.Context(), r.kinds[:1], store.Terms{KeepDead: time.Hour, KeepFinished: oneOf(r, 0, time.Hour)}, 0, 0))
	r.add(store.Job{Kind: "without terms"})
	r.prune(r.IntN(4))
}

// checkLists checks each of the queries that a filter can lead to.
func (r *trial) checkLists() {
	all := r.all()
	for _, filter := range everyFilter("k0", "a", "t", "x") {
		matches := func(want, got string) bool { return want == "" || want == got }
		want := idsOf(slices.DeleteFunc(slices.Clone(all), func(job store.Record) bool {
			return !matches(filter.State, job.State) || !matches(filter.Kind, job.Kind) || !matches(filter.Key, job.Key) ||
				!matches(filter.Tenant, job.Tenant) || !matches(filter.Batch, job.Batch) || filter.Retrying && job.Attempts == 0
		}))
		if filter.Descending {
			slices.Reverse(want)
		}
		var got []int64
		for filter.Limit = len(want)/2 + 1; ; filter.After = got[len(got)-1] {
			page := idsOf(r.list(filter))
			if got = append(got, page...); len(page) < filter.Limit {
				break
			}
		}
		if !slices.Equal(got, want) {
			r.t.Fatalf("%+v:\n got %v\nwant %v", filter, got, want)
		}
		must(r.t, errorOf(r.Count(r.t.Context(), store.Action(r.IntN(4)), filter)))
	}
}

func TestJobsMayBeDeletedWithSQL(t *testing.T) {
	t.Parallel()
	f := newFile(t)
	large := make([]byte, 2*inlinePayload)
	f.add(store.Job{Kind: "k", Batch: "b", Tenant: "t", Payload: large})
	f.end(f.claim(wantOf(1, "k")), store.Dead)
	f.add(store.Job{Kind: "k", Batch: "b", Tenant: "t", Payload: large}, store.Job{Kind: "after", After: "b", Tenant: "t"})
	must(t, errorOf(connect(t, f.path).Exec(`DELETE FROM tock_jobs WHERE kind = 'k'`)))
	swept, err := f.Sweep(t.Context(), 1)
	must(t, err)
	equal(t, "jobs released", swept.Released, 1)
	f.verify()
}

func TestTenantsThatWereServedByAClockThatWasAheadGetTheirTurns(t *testing.T) {
	t.Parallel()
	f := newFile(t)
	f.fill(20, `'k'`, `iif(i % 2, 'a', 'b')`, inSQLWaiting, `i`)
	f.claim(wantOf(2, "k"))
	must(t, f.Shift(t.Context(), -24*time.Hour))
	got := f.claim(wantOf(2, "k"))
	equal(t, "jobs", len(got.Jobs), 2)
	equal(t, "different tenants", got.Jobs[0].Tenant != got.Jobs[1].Tenant, true)
}

func TestClaimsGetPastMoreIdleTenantsThanOneStepsOver(t *testing.T) {
	t.Parallel()
	f := newFile(t)
	f.fill(mostIdle+10, `'k'`, `'t' || i`, inSQLWaiting, `i`)
	f.sql(`DELETE FROM tock_jobs`)
	f.add(slices.Repeat([]store.Job{{Kind: "k", Tenant: "a"}}, 4)...)
	equal(t, "more after the first claim", f.claim(wantOf(2, "k")).More, true)
	equal(t, "jobs of the second", len(f.claim(wantOf(2, "k")).Jobs), 2)
	f.prune(1)
	equal(t, "tenants remembered", f.number(`SELECT count(*) FROM tock_tenants`), 1)
}

// A claim reads plain kinds together, and not their lines.
func TestRulesHoldAmongManyKindsWithABacklog(t *testing.T) {
	t.Parallel()
	each, none := store.Scope{Level: store.EachTenant}, ofTenant("")
	for name, c := range map[string]struct {
		prepare func(f file)
		allowed int
	}{
		"no rule":        {func(file) {}, 10},
		"limit":          {func(f file) { f.rule("k0", store.Change{Limit: store.Limit{Running: 2}}) }, 2},
		"limit for each": {func(f file) { f.rule("k0", store.Change{Limit: store.Limit{Running: 2}, Scope: each}) }, 2},
		"tenant's rate":  {func(f file) { f.rule("k0", store.Change{Limit: store.Limit{Every: time.Hour}, Scope: none}) }, 1},
		"order":          {func(f file) { f.rule("k0", store.Change{Op: store.SetOrdered, Ordered: true}) }, 1},
		"paused tenant":  {func(f file) { f.rule("k0", store.Change{Op: store.Pause, Scope: none}) }, 0},
		"held tenant":    {func(f file) { f.rule("k0", store.Change{Op: store.Hold, For: time.Hour, Scope: none}) }, 0},
		"expired jobs":   {func(f file) { f.sql(`UPDATE tock_jobs SET expires_at = 1 WHERE id <= 7`) }, 3},
		"barred jobs":    {func(f file) { f.sql(`UPDATE tock_jobs SET crashes = 5 WHERE id <= 6`) }, 4},
		"another tenant": {func(f file) { f.sql(`UPDATE tock_jobs SET tenant = 'a' WHERE id <= 5`); f.rebuild() }, 10},
	} {
		f := newFile(t)
		f.fill(100, `iif(i <= 10, 'k0', 'k' || (i % 20 + 1))`, `''`, inSQLWaiting, `i`)
		c.prepare(f)
		want := wantOf(8, numberedKinds(21)...)
		want.BarredAt = 5
		got := slices.Concat(f.claim(want).Jobs, f.claim(want).Jobs)
		equal(t, name+": jobs", len(got), 16)
		equal(t, name+": jobs of the first kind", len(slices.DeleteFunc(got, func(job store.Record) bool { return job.Kind != "k0" })), c.allowed)
		f.verify()
	}
}
