package engine

import "github.com/tocklib/tock/internal/wheel"

// A Queue is a shard of functions that are known by handles.
type Queue struct{ Shard[func()] }

// Init readies the queue, as [Shard.Init] does.
func (q *Queue) Init(config *Config, fire func(wheel.ID)) {
	q.Shard.Init(config, fire)
	q.Items.Touch = TouchFunc
}

// Live reports whether the item of h has not been removed.
func (q *Queue) Live(h wheel.Handle) bool { return q.Items.Live(h) }

// Filed reports whether a live item waits for its deadline or for a worker.
func (q *Queue) Filed(id wheel.ID) bool { return q.Items.Filed(id) }

// Func returns the function of a live item.
func (q *Queue) Func(id wheel.ID) func() { return *q.Items.Value(id) }

// Deadline returns the latest deadline that a live item was given.
func (q *Queue) Deadline(id wheel.ID) int64 { return q.Items.Deadline(id) }

// Park keeps a live item from firing until it is moved.
func (q *Queue) Park(id wheel.ID) { q.Items.Park(id) }
