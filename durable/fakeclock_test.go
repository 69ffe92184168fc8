package durable

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// A distantStore has one job. It acts on a call at once, and takes a while to answer. It
// renews a lease a given number of times, and then falls silent. Tests use it on a fake clock.
type distantStore struct {
	store.Backend // nil, so any other call panics
	answerAfter   time.Duration

	mu        sync.Mutex
	renewals  int
	claimed   bool
	leaseEnds time.Time
}

func (s *distantStore) NewClaimer() store.Claimer { return s }

func (s *distantStore) Claim(_ context.Context, want store.Want) (store.Claim, error) {
	c := store.Claim{Now: time.Now(), Lease: 1}
	s.mu.Lock()
	if !s.claimed {
		s.claimed, s.leaseEnds = true, c.Now.Add(want.Lease)
		c.Jobs = []store.Record{{ID: 1, Job: store.Job{Kind: "k"}, State: store.Running}}
	}
	s.mu.Unlock()
	time.Sleep(s.answerAfter)
	return c, nil
}

func (s *distantStore) Renew(ctx context.Context, leases []int64, lease time.Duration) ([]int64, error) {
	s.mu.Lock()
	s.renewals--
	silent := s.renewals < 0
	if !silent {
		s.leaseEnds = time.Now().Add(lease)
	}
	s.mu.Unlock()
	if silent {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	time.Sleep(s.answerAfter)
	return leases, nil
}

func (*distantStore) Finish(_ context.Context, outcomes []store.Outcome) ([]store.Verdict, error) {
	return make([]store.Verdict, len(outcomes)), nil
}

func (*distantStore) Watch(ctx context.Context, _ func(string)) error {
	<-ctx.Done()
	return ctx.Err()
}

func (*distantStore) Aborted(context.Context) ([]int64, error)             { return nil, nil }
func (*distantStore) Sweep(context.Context, int) (store.Swept, error)      { return store.Swept{}, nil }
func (*distantStore) Prune(context.Context, store.Terms, int) (int, error) { return 0, nil }

func (*distantStore) Expire(context.Context, int) ([]store.Orphan, time.Duration, error) {
	return nil, 0, nil
}

func (*distantStore) PutTerms(context.Context, []string, store.Terms, time.Duration, time.Duration) error {
	return nil
}

func (*distantStore) Upcoming(context.Context, []string, store.RepeatCursor, int) ([]store.Upcoming, time.Time, error) {
	return nil, time.Now(), nil
}

func (*distantStore) MovedInFuture(context.Context, []string, int) ([]store.Upcoming, time.Time, error) {
	return nil, time.Now(), nil
}

type fakeStore struct{ store.Handle }

func (fakeStore) Close() error { return nil }

// run runs a queue on s, whose handler waits for its context. It returns once that has
// started. The channel gets the cause with which the context ends.
func (s *distantStore) run(t *testing.T, opts ...Option) (q *Queue, cause <-chan error, stop func()) {
	opts = append(opts, WithLogger(slog.New(slog.DiscardHandler)))
	q = New(fakeStore{store.Seal(s, store.Configure[StoreOption](nil))}, opts...)
	started, causes := make(chan struct{}), make(chan error, 1)
	q.Handle("k", func(ctx context.Context, _ JobInfo) error {
		close(started)
		<-ctx.Done()
		causes <- context.Cause(ctx)
		return ctx.Err()
	})
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := q.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	<-started
	return q, causes, stop
}

func TestWorkerGivesUpItsLeaseBeforeTheStoreDoes(t *testing.T) {
	for _, answerAfter := range []time.Duration{0, 3 * time.Second} {
		for renewals := range 3 {
			synctest.Test(t, func(t *testing.T) {
				s := &distantStore{answerAfter: answerAfter, renewals: renewals}
				_, causes, _ := s.run(t)
				cause := <-causes
				s.mu.Lock()
				defer s.mu.Unlock()
				if left := time.Until(s.leaseEnds); !errors.Is(cause, ErrLeaseLost) || left < time.Second || left > 2*time.Second {
					t.Errorf("after %d renewals that took %v, the handler was told %v with %v of the lease left", renewals, answerAfter, cause, left)
				}
			})
		}
	}
}

// Docker kills a process 10 s after it has asked it to stop.
func TestDefaultShutdownEndsWellWithinTenSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, _, stop := (&distantStore{renewals: 100, answerAfter: time.Second}).run(t)
		began := time.Now()
		stop()
		if took := time.Since(began); took > 8*time.Second || q.LocalStats().Running > 0 {
			t.Errorf("Run returned after %v, with %+v", took, q.LocalStats())
		}
	})
}

func TestCallWithoutAnAnswerIsUnhealthy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, _, _ := (&distantStore{answerAfter: time.Second}).run(t, WithLease(time.Hour))
		time.Sleep(15*time.Minute + 8*time.Second) // the claim took a second
		if err := q.Health(); err != nil {
			t.Errorf("9 s into the first heartbeat: %v", err)
		}
		time.Sleep(2 * time.Second)
		if err := q.Health(); err == nil || !strings.Contains(err.Error(), "renew leases: the store has not answered for 11s") {
			t.Errorf("11 s into the first heartbeat: %v", err)
		}
	})
}
