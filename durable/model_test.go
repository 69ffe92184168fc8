package durable_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
)

var modelSeeds = flag.Int("durable.seeds", 1, "the `number` of seeds for each shape of the model test")

// A model does things to a store at random. It checks each claim, list and count against
// what follows from the plain list of all jobs, and from the rules that it has set.
type model struct {
	*rand.Rand
	t       *testing.T
	db      store.Backend
	veteran store.Claimer // it remembers earlier claims

	kinds, tenants []string
	kindRules      map[string]store.KindRules
	tenantRules    map[source]store.Rule
	expired        map[int64]bool
	running        []store.Outcome
}

type source struct{ kind, tenant string }

func oneOf[T any](m *model, values ...T) T { return values[m.IntN(len(values))] }

func TestStoreAgreesWithThePlainListOfItsJobs(t *testing.T) {
	t.Parallel()
	for i, shape := range []struct{ kinds, tenants int }{{1, 3}, {3, 1}, {3, 6}, {32, 2}} {
		for seed := range *modelSeeds {
			t.Run(fmt.Sprintf("%d kinds, %d tenants, seed %d", shape.kinds, shape.tenants, seed), func(t *testing.T) {
				onEachStore(t, func(t *testing.T, db database) {
					m := &model{
						Rand: rand.New(rand.NewPCG(uint64(i), uint64(seed))), t: t, db: db.backend(),
						tenants:   []string{"", "t", "s", "é", "U", "v"}[:shape.tenants],
						kindRules: make(map[string]store.KindRules), tenantRules: make(map[source]store.Rule), expired: make(map[int64]bool),
					}
					m.veteran = m.db.NewClaimer()
					for k := range shape.kinds {
						m.kinds = append(m.kinds, fmt.Sprint("k", k))
					}
					for range 250 {
						oneOf(m, m.enqueue, m.enqueue, m.claim, m.claim, m.claim, m.finish, m.finish, m.amend, m.changeRule, m.sweep)()
					}
					m.checkLists()
					m.checkCounts()
				})
			})
		}
	}
}

func (m *model) list(filter store.Filter) []store.Record {
	jobs, err := m.db.List(m.t.Context(), filter)
	check(m.t, err)
	return jobs
}

// all returns every job. It checks what must hold of keys and batches between any two calls.
func (m *model) all() []store.Record {
	jobs := m.list(store.Filter{Limit: 1 << 20, Brief: true})
	open, keys := openBatches(jobs), make(map[[4]string]bool)
	for _, job := range jobs {
		key := [4]string{job.Kind, job.Tenant, job.Key, job.State}
		if job.Key != "" && job.Finished.IsZero() && keys[key] {
			m.t.Fatalf("two jobs of %q", key)
		}
		keys[key] = true
		if job.Blocked && (job.State != store.Waiting || !open[[2]string{job.Tenant, job.After}]) {
			m.t.Fatalf("blocked for no reason: %+v", job)
		}
	}
	return jobs
}

func openBatches(jobs []store.Record) map[[2]string]bool {
	open := make(map[[2]string]bool)
	for _, job := range jobs {
		if job.Batch != "" && job.Finished.IsZero() {
			open[[2]string{job.Tenant, job.Batch}] = true
		}
	}
	return open
}

func idsOf(jobs []store.Record) (ids []int64) {
	for _, job := range jobs {
		ids = append(ids, job.ID)
	}
	return ids
}

func (m *model) enqueue() {
	jobs := make([]store.Job, 1+m.IntN(8))
	for i := range jobs {
		past := time.UnixMicro(m.Int64N(20)).UTC()
		jobs[i] = store.Job{
			Kind: oneOf(m, m.kinds...), Key: oneOf(m, "", "", "a", "b"), Tenant: oneOf(m, m.tenants...),
			Due: oneOf(m, time.Time{}, past, past, nextWeek), Payload: make([]byte, oneOf(m, 1, 1, 1, 20_000)),
			ExpireAfter: oneOf(m, 0, 0, 0, 0, time.Hour),
		}
		if batch := oneOf(m, "", "", "", "x", "y"); m.IntN(2) == 0 {
			jobs[i].Batch = batch
		} else {
			jobs[i].After = batch
		}
	}
	ids, err := m.db.Enqueue(m.t.Context(), jobs)
	check(m.t, err)
	for i, id := range ids {
		m.expired[id] = jobs[i].ExpireAfter > 0 && jobs[i].Due.Year() == 1970
	}
	m.checkBlocked(ids...)
}

// checkBlocked checks jobs that have just been enqueued or have come back from their end.
func (m *model) checkBlocked(ids ...int64) {
	jobs := m.all()
	open := openBatches(jobs)
	for _, job := range jobs {
		if slices.Contains(ids, job.ID) {
			equal(m.t, "blocked", job.Blocked, open[[2]string{job.Tenant, job.After}])
		}
	}
}

func (m *model) finish() {
	m.Shuffle(len(m.running), func(i, j int) { m.running[i], m.running[j] = m.running[j], m.running[i] })
	some := m.running[:m.IntN(len(m.running)+1)]
	m.running = m.running[len(some):]
	if len(some) == 0 {
		return
	}
	for i := range some {
		some[i].State, some[i].Attempts = oneOf(m, store.Done, store.Done, store.Dead, store.Waiting), 1
		some[i].Crashes, some[i].Delay = oneOf(m, 0, 0, 0, 1), oneOf(m, 0, 0, time.Microsecond, time.Hour)
	}
	verdicts, err := m.db.Finish(m.t.Context(), some)
	check(m.t, err)
	equal(m.t, "some were not stored", slices.ContainsFunc(verdicts, func(v store.Verdict) bool { return v != store.Stored }), false)
}

func (m *model) amend() {
	jobs := m.all()
	if len(jobs) == 0 {
		return
	}
	job, action := oneOf(m, jobs...), oneOf(m, store.Retry, store.Retry, store.Cancel, store.Delete, store.Abort)
	ref := store.Ref{ID: job.ID, Version: job.Version()}
	answers, err := m.db.Amend(m.t.Context(), action, []store.Ref{ref})
	check(m.t, err)
	effect, want := action.Decide(ref, &job)
	if effect == store.Requeue && errors.Is(answers[0], durable.ErrKeyInUse) && job.Key != "" && job.State != store.Waiting {
		return
	}
	is(m.t, answers[0], want)
	if effect == store.Requeue {
		delete(m.expired, job.ID)
		if job.State != store.Waiting {
			m.checkBlocked(job.ID)
		}
	}
}

func (m *model) sweep() {
	want := 0
	for _, job := range m.all() {
		if job.State == store.Waiting && m.expired[job.ID] {
			want++
		}
	}
	swept, err := m.db.Sweep(m.t.Context(), 1000)
	check(m.t, err)
	equal(m.t, "jobs expired", swept.Expired, want)
}

// changeRule sets rates that earn nothing while the test runs.
func (m *model) changeRule() {
	kind, tenant := oneOf(m, m.kinds...), store.Scope{Level: store.OneTenant, Tenant: oneOf(m, m.tenants...)}
	change := store.Change{
		Op:    oneOf(m, store.SetLimit, store.SetLimit, store.SetLimit, store.SetOrdered, store.Pause, store.Hold, store.Resume, store.Resume, store.Resume),
		Scope: oneOf(m, store.Scope{}, tenant), For: 2 * time.Hour, Ordered: m.IntN(2) == 0,
		Limit: oneOf(m, store.Limit{}, store.Limit{}, store.Limit{Running: 1}, store.Limit{Running: 3}, store.Limit{Every: 3 * time.Hour, Burst: 2 + m.IntN(9)}),
	}
	switch {
	case change.Op == store.SetOrdered:
		change.Scope = store.Scope{}
	case change.Op == store.SetLimit && m.IntN(3) == 0:
		change.Scope = store.Scope{Level: store.EachTenant}
	}
	check(m.t, m.db.ChangeRule(m.t.Context(), kind, change))
	now, err := m.db.Now(m.t.Context())
	check(m.t, err)
	for _, name := range m.tenants {
		if s := (source{kind, name}); change.Scope.Level == store.EachTenant || change.Scope == tenant && name == tenant.Tenant {
			m.tenantRules[s] = change.Tenant(m.kindRules[kind], m.tenantRules[s], now)
		}
	}
	m.kindRules[kind] = change.Kind(m.kindRules[kind], now)
}

// A line is what a claim may choose from.
type line struct {
	jobs     []store.Record // eligible, and earliest first; of an ordered kind's tenant, only its next
	ofKind   map[string]int // running jobs
	ofSource map[source]int
}

func (m *model) line(want store.Want) line {
	l := line{jobs: m.all(), ofKind: make(map[string]int), ofSource: make(map[source]int)}
	busyKeys, hasNext := make(map[[3]string]bool), make(map[source]bool)
	for _, job := range l.jobs {
		if job.State == store.Running {
			l.ofKind[job.Kind]++
			l.ofSource[source{job.Kind, job.Tenant}]++
			busyKeys[[3]string{job.Kind, job.Tenant, job.Key}] = job.Key != ""
		}
	}
	slices.SortStableFunc(l.jobs, func(a, b store.Record) int { return a.Instant.Compare(b.Instant) })
	l.jobs = slices.DeleteFunc(l.jobs, func(job store.Record) bool {
		s := source{job.Kind, job.Tenant}
		if job.State != store.Waiting || job.Blocked || m.expired[job.ID] || busyKeys[[3]string{job.Kind, job.Tenant, job.Key}] || hasNext[s] {
			return true
		}
		hasNext[s] = m.kindRules[job.Kind].Ordered
		return !slices.Contains(want.Kinds, job.Kind) || job.Crashes >= want.BarredAt
	})
	slices.SortFunc(l.jobs, func(a, b store.Record) int { return cmp.Or(a.Due.Compare(b.Due), cmp.Compare(a.ID, b.ID)) })
	return l
}

// rules returns the two rules that a job is under.
func (m *model) rules(job store.Record) (ofKind, ofTenant store.Rule) {
	k := m.kindRules[job.Kind]
	return k.Rule, k.Tenant(m.tenantRules[source{job.Kind, job.Tenant}])
}

func (m *model) mayStart(l line, job store.Record, now time.Time) bool {
	k, t := m.rules(job)
	return !job.Due.After(now) && k.Allow(l.ofKind[job.Kind], now) > 0 && t.Allow(l.ofSource[source{job.Kind, job.Tenant}], now) > 0
}

func (m *model) start(l line, job store.Record, now time.Time) {
	s := source{job.Kind, job.Tenant}
	k, t := m.rules(job)
	kind, own := m.kindRules[job.Kind], m.tenantRules[s]
	kind.Full, own.Full = k.Spend(1, now), t.Spend(1, now)
	m.kindRules[job.Kind], m.tenantRules[s] = kind, own
	l.ofKind[job.Kind]++
	l.ofSource[s]++
}

func (m *model) claim() {
	want := wantOf(oneOf(m, 1, 2, 5, 20), slices.DeleteFunc(slices.Clone(m.kinds), func(kind string) bool { return kind != "k0" && m.IntN(5) == 0 })...)
	want.BarredAt = oneOf(m, 1, 100, 100)
	// One that remembers may find late what has turned up behind it, but must say when to look again.
	claimer, fresh := m.veteran, m.IntN(2) == 0
	if fresh {
		claimer = m.db.NewClaimer()
	}
	l := m.line(want)
	got, err := claimer.Claim(m.t.Context(), want)
	check(m.t, err)

	var (
		taken      = idsOf(got.Jobs)
		passedOver = make(map[source]bool)
		left       []store.Record
	)
	for i, job := range l.jobs {
		s := source{job.Kind, job.Tenant}
		if !slices.Contains(taken, job.ID) {
			passedOver[s], left = true, append(left, job)
			overtaken := len(taken) > i+1-len(left)
			if overtaken && fresh && len(m.tenants) == 1 && m.mayStart(l, job, got.Now) {
				m.t.Fatalf("took %v, and left the earlier %+v", taken, job)
			}
			continue
		}
		if !m.mayStart(l, job, got.Now) || fresh && passedOver[s] {
			m.t.Fatalf("took early, against a rule or out of order: %+v", job)
		}
		m.start(l, job, got.Now)
		m.running = append(m.running, store.Outcome{ID: job.ID, Lease: got.Lease, Kind: job.Kind, Tenant: job.Tenant, Batch: job.Batch})
	}
	if len(taken) != len(l.jobs)-len(left) || len(taken) > want.Limit || len(taken) == want.Limit && !got.More {
		m.t.Fatalf("took %v of %v, with room for %d; more: %v", taken, idsOf(l.jobs), want.Limit, got.More)
	}
	if !got.More {
		m.checkLeft(l, left, got, fresh)
	}
}

// checkLeft checks that a claim says when each job that it left may start.
func (m *model) checkLeft(l line, left []store.Record, got store.Claim, fresh bool) {
	for _, job := range left {
		k, t := m.rules(job)
		switch {
		case k.Paused || t.Paused:
		case k.AtLimit(l.ofKind[job.Kind]) || t.AtLimit(l.ofSource[source{job.Kind, job.Tenant}]):
			if !got.Full && !k.Stopped(got.Now) && !t.Stopped(got.Now) && !job.Due.After(got.Now) && got.Next.IsZero() {
				m.t.Fatalf("no word of a job that waits for another to end: %+v", job)
			}
		case fresh && m.mayStart(l, job, got.Now):
			m.t.Fatalf("left a job that may start: %+v", job)
		default:
			// The model's rules were changed a moment after the store's.
			ready := slices.MaxFunc([]time.Time{job.Due, k.NextStart(got.Now), t.NextStart(got.Now)}, time.Time.Compare).Add(10 * time.Minute)
			if got.Next.IsZero() && job.Due.Before(nextWeek) || got.Next.After(ready) {
				m.t.Fatalf("the next claim is at %v, but this job is ready before %v: %+v", got.Next, ready, job)
			}
		}
	}
}

func (m *model) checkLists() {
	all := m.all()
	for range 60 {
		filter := store.Filter{
			Kind: oneOf(m, "", "k0"), Key: oneOf(m, "", "", "a"), Tenant: oneOf(m, "", "t"), Batch: oneOf(m, "", "", "x"),
			State:      oneOf(m, "", "", store.Waiting, store.Running, store.Done, store.Dead, store.Canceled),
			Descending: m.IntN(2) == 0, Brief: true,
		}
		filter.Retrying = filter.State == store.Waiting && m.IntN(2) == 0
		matches := func(want, got string) bool { return want == "" || want == got }
		selected := slices.DeleteFunc(slices.Clone(all), func(job store.Record) bool {
			return !matches(filter.State, job.State) || !matches(filter.Kind, job.Kind) || !matches(filter.Key, job.Key) ||
				!matches(filter.Tenant, job.Tenant) || !matches(filter.Batch, job.Batch) || filter.Retrying && job.Attempts == 0
		})
		if filter.Descending {
			slices.Reverse(selected)
		}
		m.checkSelect(filter, selected)
		var got []int64
		for filter.Limit = len(selected)/3 + 1; ; filter.After = got[len(got)-1] {
			page := idsOf(m.list(filter))
			if got = append(got, page...); len(page) < filter.Limit {
				break
			}
		}
		if !slices.Equal(got, idsOf(selected)) {
			m.t.Fatalf("%+v:\n got %v\nwant %v", filter, got, idsOf(selected))
		}
	}
}

func (m *model) checkSelect(filter store.Filter, listed []store.Record) {
	action := oneOf(m, store.Cancel, store.Abort, store.Delete)
	if filter.State != "" && !slices.Contains(action.States(), filter.State) {
		return
	}
	var want []store.Ref
	for _, job := range listed {
		if slices.Contains(action.States(), job.State) {
			want = append(want, store.Ref{ID: job.ID, Version: job.Version()})
		}
	}
	filter.Limit = 1 << 20
	got, err := m.db.Select(m.t.Context(), action, filter)
	check(m.t, err)
	n, err := m.db.Count(m.t.Context(), action, filter)
	check(m.t, err)
	if !slices.Equal(got, want) || n != len(want) {
		m.t.Fatalf("action %d, %+v: counted %d\n got %v\nwant %v", action, filter, n, got, want)
	}
}

// tally counts jobs under names.
type tally map[string]int

func (t tally) add(group string, c store.Census) {
	for what, n := range map[string]int{
		store.Waiting: c.Waiting, store.Running: c.Running, store.Done: c.Done, store.Dead: c.Dead, store.Canceled: c.Canceled,
		"retrying": c.Retrying, "due": c.Due,
	} {
		if n != 0 {
			t[group+" "+what] += n
		}
	}
}

func (m *model) checkCounts() {
	ctx, got, want := m.t.Context(), make(tally), make(tally)
	kinds, kindsErr := m.db.Kinds(ctx)
	tenants, tenantsErr := m.db.Tenants(ctx, "", store.Scope{})
	batches, batchesErr := m.db.Batches(ctx, "x", store.Scope{})
	check(m.t, cmp.Or(kindsErr, tenantsErr, batchesErr))
	for _, k := range kinds {
		got.add("kind "+k.Name, k.Census)
	}
	for _, t := range tenants {
		got.add("tenant "+t.Kind+"/"+t.Name, t.Census)
	}
	for _, b := range batches {
		got.add("batch "+b.Tenant, b.Census)
	}

	for _, job := range m.all() {
		groups := []string{"kind " + job.Kind}
		if job.State != store.Done && job.State != store.Canceled {
			groups = append(groups, "tenant "+job.Kind+"/"+job.Tenant)
		}
		if job.Batch == "x" {
			groups = append(groups, "batch "+job.Tenant)
		}
		for _, group := range groups {
			want[group+" "+job.State]++
			if job.State == store.Waiting && job.Attempts > 0 {
				want[group+" retrying"]++
			}
			if job.State == store.Waiting && !job.Blocked && !job.Due.After(kinds[0].Now) {
				want[group+" due"]++
			}
		}
	}
	if !maps.Equal(got, want) {
		m.t.Errorf("counts:\n got %v\nwant %v", got, want)
	}
}
