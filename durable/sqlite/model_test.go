package sqlite

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// A trial does things to a file at random, and checks each claim, list and count
// against what follows from the plain list of all jobs.
type trial struct {
	file
	*rand.Rand
	kinds   []string
	paused  map[string]bool
	limits  map[string]int
	running []store.Outcome
}

func oneOf[T any](r *trial, values ...T) T { return values[r.IntN(len(values))] }

func TestStoreAgreesWithThePlainListOfItsJobs(t *testing.T) {
	t.Parallel()
	for seed, kinds := range []int{1, 3, 8, 2 * fewKinds} {
		t.Run(fmt.Sprint(kinds, " kinds"), func(t *testing.T) {
			r := &trial{
				file: newFile(t), Rand: rand.New(rand.NewPCG(uint64(seed), 1)), kinds: numberedKinds(kinds),
				paused: make(map[string]bool), limits: make(map[string]int),
			}
			r.sql(`PRAGMA synchronous = OFF`)
			for range 300 {
				oneOf(r, r.enqueueSome, r.enqueueSome, r.checkClaim, r.checkClaim, r.finishSome, r.finishSome, r.amendOne, r.control)()
			}
			r.checkLists()
			r.checkCounts()
		})
	}
}

func (r *trial) enqueueSome() {
	if r.IntN(10) == 0 { // so that a list has gaps to look across
		r.sql(`UPDATE sqlite_sequence SET seq = seq + ? WHERE name = 'tock_jobs'`, searchWindow)
	}
	for range r.IntN(8) {
		r.add(store.Job{
			Kind: oneOf(r, r.kinds...), Key: oneOf(r, "", "", "a", "b"), Tenant: oneOf(r, "", "", "", "s", "t"),
			Due:     oneOf(r, time.Time{}, time.UnixMicro(r.Int64N(20)), time.UnixMicro(r.Int64N(20)), now().Add(time.Hour)),
			Payload: make([]byte, oneOf(r, 1, 1, 2*inlinePayload)),
		})
	}
}

func (r *trial) finishSome() {
	r.Shuffle(len(r.running), func(i, j int) { r.running[i], r.running[j] = r.running[j], r.running[i] })
	some := r.running[:r.IntN(len(r.running)+1)]
	r.running = r.running[len(some):]
	for i := range some {
		some[i].State, some[i].Attempts = oneOf(r, store.Done, store.Done, store.Dead, store.Waiting), 1
		some[i].Crashes, some[i].Delay = oneOf(r, 0, 0, 0, 1), oneOf(r, 0, 0, time.Hour)
	}
	verdicts, err := r.Finish(r.t.Context(), some)
	must(r.t, err)
	equal(r.t, "outcomes refused", slices.Contains(verdicts, store.Refused), false)
}

func (r *trial) amendOne() {
	if ids := idsOf(r.all()); len(ids) > 0 {
		_, err := r.Amend(r.t.Context(), oneOf(r, ids...), oneOf(r, store.Retry, store.Cancel, store.Delete, store.Abort))
		if !errors.Is(err, store.ErrKeyInUse) {
			must(r.t, err)
		}
	}
}

func (r *trial) control() {
	kind := oneOf(r, r.kinds...)
	r.paused[kind], r.limits[kind] = r.IntN(4) == 0, oneOf(r, 0, 0, 1, 3)
	must(r.t, r.SetPaused(r.t.Context(), kind, r.paused[kind]))
	must(r.t, r.SetLimit(r.t.Context(), kind, store.Limit{Running: r.limits[kind]}))
}

// claimable returns the jobs that a claim may take once they are due, earliest first.
func (r *trial) claimable(want store.Want) (jobs []store.Record, running map[string]int) {
	jobs, running = r.all(), make(map[string]int)
	busyKeys := make(map[[2]string]bool)
	for _, job := range jobs {
		if job.State == store.Running {
			running[job.Kind]++
			busyKeys[[2]string{job.Kind, job.Key}] = job.Key != ""
		}
	}
	jobs = slices.DeleteFunc(jobs, func(job store.Record) bool {
		return job.State != store.Waiting || !slices.Contains(want.Kinds, job.Kind) || r.paused[job.Kind] ||
			busyKeys[[2]string{job.Kind, job.Key}] || job.Crashes >= want.BarredAt
	})
	slices.SortFunc(jobs, func(a, b store.Record) int { return cmp.Or(a.Due.Compare(b.Due), cmp.Compare(a.ID, b.ID)) })
	return jobs, running
}

func (r *trial) checkClaim() {
	want := wantOf(oneOf(r, 1, 2, 5, 20), slices.DeleteFunc(slices.Clone(r.kinds), func(string) bool { return r.IntN(5) == 0 })...)
	want.BarredAt = oneOf(r, 1, 100)
	jobs, running := r.claimable(want)
	got := r.claim(want)
	hasRoom := func(kind string) bool { return r.limits[kind] == 0 || running[kind] < r.limits[kind] }

	shares, total := make(map[string]int), 0
	for _, job := range jobs {
		if !job.Due.After(got.Now) && hasRoom(job.Kind) && total < want.Limit {
			shares[job.Kind]++
			running[job.Kind]++
			total++
		}
	}
	taken, gotShares := idsOf(got.Jobs), make(map[string]int)
	passedOver := make(map[[2]string]bool)
	for _, job := range jobs {
		tenant := [2]string{job.Kind, job.Tenant}
		switch {
		case slices.Contains(taken, job.ID):
			equal(r.t, "taken early or out of order", job.Due.After(got.Now) || passedOver[tenant], false)
			gotShares[job.Kind]++
			r.running = append(r.running, store.Outcome{ID: job.ID, Lease: got.Lease})
		case !got.More && hasRoom(job.Kind):
			equal(r.t, "Next comes by every job", got.Next.After(got.Now) && !got.Next.After(job.Due), true)
			fallthrough
		default:
			passedOver[tenant] = true
			equal(r.t, "a due job is left with no word", !got.More && !got.Full && !job.Due.After(got.Now), false)
		}
	}
	if !maps.Equal(gotShares, shares) || len(taken) != total {
		r.t.Fatalf("took %d jobs in shares %v, want %v", len(taken), gotShares, shares)
	}
	equal(r.t, "More", got.More, total == want.Limit)

	const unlisted = `SELECT count(*) FROM tock_jobs j WHERE state = 'waiting' AND tenant <> '' AND ` + keyIsFree + `
		AND NOT EXISTS (SELECT 1 FROM tock_tenants WHERE kind = j.kind AND tenant = j.tenant
			AND ready_at <= max(j.due_at, unixepoch('subsec') * 1e6 + 1000))`
	equal(r.t, "jobs whose tenants will not be ready", r.number(unlisted), 0)
}

func (r *trial) checkLists() {
	all := r.all()
	for _, filter := range everyFilter("k0", "a", "t") {
		matches := func(want, got string) bool { return want == "" || want == got }
		want := idsOf(slices.DeleteFunc(slices.Clone(all), func(job store.Record) bool {
			return !matches(filter.State, job.State) || !matches(filter.Kind, job.Kind) ||
				!matches(filter.Key, job.Key) || !matches(filter.Tenant, job.Tenant)
		}))
		if filter.Descending {
			slices.Reverse(want)
		}
		var got []int64
		for filter.Limit = len(want)/3 + 1; ; filter.After = got[len(got)-1] {
			page := idsOf(r.list(filter))
			if got = append(got, page...); len(page) < filter.Limit {
				break
			}
		}
		if !slices.Equal(got, want) {
			r.t.Fatalf("%+v:\n got %v\nwant %v", filter, got, want)
		}
	}
}

func (r *trial) checkCounts() {
	want, large := make(map[[2]string]int), 0
	for _, job := range r.all() {
		want[[2]string{job.Kind, job.State}]++
		if job.PayloadSize > inlinePayload {
			large++
		}
	}
	kinds, err := r.Kinds(r.t.Context())
	must(r.t, err)
	got := make(map[[2]string]int)
	for _, k := range kinds {
		for state, n := range map[string]int{
			store.Waiting: k.Waiting, store.Running: k.Running, store.Done: k.Done, store.Dead: k.Dead, store.Canceled: k.Canceled,
		} {
			if n != 0 {
				got[[2]string{k.Name, state}] = n
			}
		}
	}
	if !maps.Equal(got, want) {
		r.t.Errorf("counts:\n got %v\nwant %v", got, want)
	}
	equal(r.t, "payloads kept apart", r.number(`SELECT count(*) FROM tock_payloads`), large)
}

func TestTenantServedByAClockThatWasAheadGetsItsTurns(t *testing.T) {
	t.Parallel()
	f := newFile(t)
	f.fill(20, `'k'`, `iif(i % 2, 'a', 'b')`, inSQLWaiting, `i`)
	f.sql(`UPDATE tock_tenants SET ready_at = 1e17 WHERE tenant = 'a'`)
	got := f.claim(wantOf(2, "k"))
	equal(t, "tenants", got.Jobs[0].Tenant+got.Jobs[1].Tenant, "ab")
}

func TestClaimGetsPastMoreIdleTenantsThanItStepsOver(t *testing.T) {
	t.Parallel()
	f := newFile(t)
	f.fill(mostIdle+10, `'k'`, `'t' || i`, inSQLWaiting, `i`)
	f.sql(`DELETE FROM tock_jobs`)
	f.add(slices.Repeat([]store.Job{{Kind: "k", Tenant: "a"}}, 4)...)
	for range 2 {
		equal(t, "jobs", len(f.claim(wantOf(2, "k")).Jobs), 2)
	}
	equal(t, "tenants remembered", f.number(`SELECT count(*) FROM tock_tenants`), 0)
}
