package store

import (
	"slices"
	"sync"
	"sync/atomic"
)

// A Listener is a running queue, or the callers that wait for its jobs to end.
type Listener interface {
	// Wake is told what [Worker.Watch] would report.
	Wake(kind string)
	// JobEnded is told that a job has given up its place under its kind's limit,
	// if the kind has one.
	JobEnded(kind string)
}

// Listeners passes news among the queues that share one store in one process,
// without a trip through the database.
type Listeners struct {
	// CannotWatch is set once [Worker.Watch] has failed with [ErrCannotWatch].
	CannotWatch atomic.Bool

	mu  sync.Mutex
	all []Listener // never changed in place
}

// Add adds l.
func (ls *Listeners) Add(l Listener) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.all = append(slices.Clone(ls.all), l)
}

// Remove removes l, which may yet get the calls that have begun.
func (ls *Listeners) Remove(l Listener) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.all = slices.DeleteFunc(slices.Clone(ls.all), func(other Listener) bool { return other == l })
}

// Wake calls each listener's Wake.
func (ls *Listeners) Wake(kind string) {
	for _, l := range ls.list() {
		l.Wake(kind)
	}
}

// JobEnded calls each listener's JobEnded.
func (ls *Listeners) JobEnded(kind string) {
	for _, l := range ls.list() {
		l.JobEnded(kind)
	}
}

func (ls *Listeners) list() []Listener {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return ls.all
}
