package tockweb

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tocklib/tock/durable"
)

const (
	bulkStep    = 1000 // jobs in one transaction
	maxBulkJobs = 1_000_000
	maxBulks    = 100       // of one queue that are not running
	bulkLife    = time.Hour // of one that is not running
)

// A bulk is an action on many jobs. It holds the jobs that were counted, each with its
// version, so it covers exactly those however long it waits to be confirmed. It runs
// on a goroutine of its own, whether or not anybody looks.
type bulk struct {
	token  string
	verb   *verb
	filter durable.Filter

	// The lock of its bulkSet guards the rest.
	bulkProgress
	left   []durable.Ref
	expiry *time.Timer
}

type bulkProgress struct {
	phase                bulkPhase
	starts               int // how often it has been started or continued
	total, done, skipped int
	err                  error     // that interrupted it
	since                time.Time // when it entered its phase
}

type bulkPhase int

const (
	bulkCounted bulkPhase = iota // and not yet confirmed
	bulkRunning
	bulkStopping
	bulkHalted // stopped or interrupted, with jobs left
	bulkFinished
)

func (p bulkProgress) running() bool { return p.phase == bulkRunning || p.phase == bulkStopping }

// A bulkSet holds the bulks of a queue, oldest first.
type bulkSet struct {
	mu  sync.Mutex
	all []*bulk
}

// add keeps a bulk that has been counted. To make room it drops the oldest of those
// that nobody has confirmed, and then of those that have ended.
func (s *bulkSet) add(v *verb, f durable.Filter, refs []durable.Ref) *bulk {
	b := &bulk{token: rand.Text(), verb: v, filter: f, left: first(maxBulkJobs, refs)}
	b.total, b.since = len(b.left), time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.full() {
		i := slices.IndexFunc(s.all, func(old *bulk) bool { return old.phase == bulkCounted })
		if i < 0 {
			i = slices.IndexFunc(s.all, func(old *bulk) bool { return !old.running() })
		}
		s.all[i].expiry.Stop()
		s.all = slices.Delete(s.all, i, i+1)
	}
	b.expiry = time.AfterFunc(bulkLife, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.all = slices.DeleteFunc(s.all, func(other *bulk) bool { return other == b && !b.running() })
	})
	s.all = append(s.all, b)
	return b
}

func (s *bulkSet) full() bool {
	var bulks, jobs int
	for _, b := range s.all {
		if !b.running() {
			bulks, jobs = bulks+1, jobs+len(b.left)
		}
	}
	return bulks >= maxBulks || jobs > maxBulkJobs
}

// each calls f with every bulk and its progress.
func (s *bulkSet) each(f func(*bulk, bulkProgress)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range s.all {
		f(b, b.bulkProgress)
	}
}

// with calls f with the bulk that has that token, under the lock, and reports
// whether there is one.
func (s *bulkSet) with(token string, f func(*bulk)) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.all, func(b *bulk) bool { return b.token == token })
	if i >= 0 {
		f(s.all[i])
	}
	return i >= 0
}

// startBulk is called under the set's lock. It returns a channel that is closed when
// the bulk no longer runs.
func (s *queueStore) startBulk(b *bulk) <-chan struct{} {
	b.phase, b.err, b.since = bulkRunning, nil, time.Now()
	b.starts++
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for s.stepBulk(b) {
			continue
		}
	}()
	return ended
}

// stepBulk acts on some of the jobs, and reports whether to go on. A step that fails is
// kept for when the bulk is continued: any job that it did change has another version.
func (s *queueStore) stepBulk(b *bulk) bool {
	s.bulks.mu.Lock()
	step := first(bulkStep, b.left)
	s.bulks.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	n, err := s.apply(ctx, b.verb.action, step...)
	if errors.Is(err, durable.ErrKeyInUse) || errors.Is(err, durable.ErrNotFound) || hasChanged(err) {
		err = nil // Apply says why it skipped a job that is alone in its step
	}

	s.bulks.mu.Lock()
	defer s.bulks.mu.Unlock()
	if b.err = err; err == nil {
		b.done, b.skipped, b.left = b.done+n, b.skipped+len(step)-n, b.left[len(step):]
	}
	switch {
	case len(b.left) == 0:
		b.phase, b.left = bulkFinished, nil
	case err != nil || b.phase == bulkStopping:
		b.phase = bulkHalted
	default:
		return true
	}
	b.since = time.Now()
	b.expiry.Reset(bulkLife)
	s.jobsChanged()
	return false
}
