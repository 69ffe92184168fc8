package sqlite

import (
	"context"
	"slices"
	"time"

	"github.com/tocklib/tock/durable/internal/plan"
	"github.com/tocklib/tock/durable/internal/store"
)

// A claimer implements [store.Claimer]. The turns of tenants are in the file,
// where all processes share them.
type claimer struct {
	*backend
	busy bool // the last claim left due jobs behind, or took what a limit allowed
}

func (b *backend) NewClaimer() store.Claimer { return &claimer{backend: b} }

func (c *claimer) Claim(ctx context.Context, want store.Want) (got store.Claim, err error) {
	// Every commit of another process leads here, so look before taking the write lock.
	if !c.busy {
		anyDue := false
		err := c.polls.read(ctx, func(s *session) error {
			got, anyDue, err = newClaim(s, want).look()
			return err
		})
		if err != nil || !anyDue {
			return got, err
		}
	}
	err = c.writer.writeUnsynced(ctx, claiming, func(s *session) error {
		got, err = newClaim(s, want).run()
		return err
	})
	c.busy = got.More || got.Full && len(got.Jobs) > 0
	if err != nil {
		return store.Claim{}, err
	}
	return got, nil
}

// A claim is one call of Claim. Under the write lock it peeks at the kinds with the
// earliest heads, at their tenants whose turn is next, and at the first jobs of those
// (line.go, peek.go). Package plan picks among them. The claim starts the picks, and then stores
// what it has learned of each tenant and kind (place.go), so that the next claim need not
// look at one that cannot start a job.
type claim struct {
	peeker
	want store.Want

	kinds    map[*plan.Kind]*kind
	sources  map[*plan.Source]*source
	input    plan.Input
	lines    []*kind        // whose lines were read
	plain    []*kind        // that were read together instead
	nextKind *plan.Position // the head of the first kind that may have due jobs and was not read
	idle     int            // tenants and kinds that were read, and had no job to start
}

func newClaim(s *session, want store.Want) *claim {
	now := now()
	return &claim{
		peeker: peeker{session: s, now: now, barredAt: want.BarredAt}, want: want,
		kinds: make(map[*plan.Kind]*kind), sources: make(map[*plan.Source]*source), input: plan.Input{Want: want, Now: now},
	}
}

// look reports whether any wanted kind may have a job to start. If none has, it returns
// the claim's result. It only reads.
func (c *claim) look() (got store.Claim, anyDue bool, err error) {
	if _, err := c.readKinds(0); err != nil || c.nextKind != nil {
		return store.Claim{}, err == nil, err
	}
	got, err = c.result(plan.Claim(c.input))
	return got, false, err
}

func (c *claim) run() (store.Claim, error) {
	p, err := c.plan()
	if err != nil {
		return store.Claim{}, err
	}
	lease, jobs, err := c.start(p.Picks)
	if err != nil {
		return store.Claim{}, err
	}
	if err := c.storeLines(p.Takes, lease); err != nil {
		return store.Claim{}, err
	}
	got, err := c.result(p)
	got.Lease, got.Jobs = lease, jobs
	return got, err
}

// plan reads until the planner has seen enough, or reading gets no further.
func (c *claim) plan() (p plan.Plan, err error) {
	for kinds := max(c.want.Limit, fewKinds); ; kinds *= 2 {
		if err := c.addKinds(kinds); err != nil {
			return p, err
		}
		for further := true; further; {
			p = plan.Claim(c.input)
			if further, err = c.readFurther(p.Reads); err != nil {
				return p, err
			}
		}
		if c.nextKind == nil {
			return p, nil
		}
		if c.idle >= mostIdle || p.More && !anyPickAfter(p.Picks, *c.nextKind) {
			p.More = true
			return p, nil
		}
	}
}

// anyPickAfter reports whether a job at a position would have gone before some pick. It
// passes over kinds with several tenants, whose picks go by turn and not by position.
func anyPickAfter(picks []plan.Pick, at plan.Position) bool {
	return slices.ContainsFunc(picks, func(pick plan.Pick) bool { return len(pick.Kind.Sources) == 1 && pick.Compare(at) > 0 })
}

// readFurther does the reads that a plan asks for, and reports whether any saw something
// new. Each read could fill the claim by itself, so it gets a share of the claim, or
// enough to double what was seen there.
func (c *claim) readFurther(reads []plan.Read) (further bool, err error) {
	for _, r := range reads {
		share := c.want.Limit/len(reads) + 1
		switch s := c.sources[r.Source]; {
		case s == nil && c.idle < mostIdle:
			further, err = true, c.readSources(c.kinds[r.Kind], min(r.N, max(share, len(r.Kind.Sources))))
		case s != nil && !s.stalled:
			further, err = true, c.readJobs(s, min(r.N, max(share, len(s.Jobs))))
		}
		if err != nil {
			return false, err
		}
	}
	return further, nil
}

// start puts the picks under a new lease.
func (c *claim) start(picks []plan.Pick) (lease int64, jobs []store.Record, err error) {
	const (
		newLease = `INSERT INTO tock_leases (ends_at) VALUES (:end)`
		start    = `
			UPDATE OR FAIL tock_jobs SET state = 'running', lease = :lease, started_at = :now, worker = :worker, expires_at = NULL
			WHERE id IN (SELECT value FROM json_each(:ids))`
	)
	if len(picks) == 0 {
		return 0, nil, nil
	}
	if lease, err = c.insert(newLease, args{"end": c.now.Add(c.want.Lease)}.named()); err != nil {
		return 0, nil, err
	}
	ids := make([]int64, len(picks))
	for i, pick := range picks {
		ids[i] = pick.ID
	}
	slices.Sort(ids)
	if err := c.exec(start, args{"ids": ids, "lease": lease, "now": c.now, "worker": c.want.Worker}); err != nil {
		return 0, nil, err
	}
	jobs, err = c.records(ids, false)
	return lease, jobs, err
}

// result returns what a plan says of the next claim. Tenants that are at their limits are
// out of line, so the plan has not seen them.
func (c *claim) result(p plan.Plan) (got store.Claim, err error) {
	const anyAtLimit = `SELECT EXISTS (SELECT 1 FROM tock_tenants INDEXED BY tock_tenants_at_limit WHERE at_limit)`
	got = store.Claim{Now: c.now, More: p.More, Next: p.Next, Full: p.Full}
	if !got.More && !got.Full {
		err = c.get(anyAtLimit, nil, &got.Full)
	}
	return got, err
}

// isDue reports whether a time has come. The zero time never does.
func (c *claim) isDue(t time.Time) bool { return !t.IsZero() && !t.After(c.now) }
