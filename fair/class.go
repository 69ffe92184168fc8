package fair

import (
	"context"
	"errors"
	"time"
)

// A Class is a group of tasks with one share of the CPU and one queue limit.
// Under the [Fair] policy, classes that have work share the CPU in proportion to
// their weights, however many tasks each starts; what one leaves unused goes to
// the others. The other policies ignore weights.
//
// Make one with [Scheduler.NewClass]. It is safe for concurrent use. The scheduler
// does not keep a class that has no tasks, so it needs no closing.
type Class struct {
	s    *Scheduler
	name string

	// Guarded by s.mu.
	weight   int
	counters counters
	share    classShare
}

// NewClass returns a new class. The name is only a label, and need not be
// unique. NewClass panics unless weight is positive.
func (s *Scheduler) NewClass(name string, weight int) *Class {
	s.check()
	checkWeight(weight)
	now := s.lock()
	defer s.mu.Unlock()
	if s.onOtherClock() {
		now = s.counters.updated
	}
	return newClass(s, name, weight, now)
}

func newClass(s *Scheduler, name string, weight int, now time.Duration) *Class {
	c := &Class{s: s, name: name, weight: weight, counters: newCounters(now)}
	c.share.flow.Init(c, weight)
	return c
}

// Name returns the name that the class was made with.
func (c *Class) Name() string { return c.name }

// Scheduler returns the scheduler that the class belongs to.
func (c *Class) Scheduler() *Scheduler { return c.s }

// Weight returns the weight that the class has now.
func (c *Class) Weight() int {
	c.check()
	c.s.mu.Lock()
	defer c.s.mu.Unlock()
	return c.weight
}

// SetWeight changes the weight of the class, from its next turn on. It panics
// unless weight is positive.
func (c *Class) SetWeight(weight int) {
	c.check()
	checkWeight(weight)
	c.s.mu.Lock()
	defer c.s.mu.Unlock()
	if weight != c.weight {
		c.weight = weight
		c.s.policy.reweigh(c)
	}
}

func (c *Class) check() {
	if c == nil || c.s == nil {
		panic("fair: uninitialized Class; use Scheduler.NewClass")
	}
}

func checkWeight(weight int) {
	if weight <= 0 {
		panic("fair: non-positive weight")
	}
}

// Stats returns a snapshot of the class alone.
func (c *Class) Stats() Stats {
	c.check()
	return c.s.stats(&c.counters)
}

// Do is [Scheduler.Do] for a task of this class.
func (c *Class) Do(ctx context.Context, f func(context.Context) error) error {
	c.check()
	if f == nil {
		panic("fair: nil function")
	}
	if outer := taskOf(ctx); outer != nil && outer.scheduled() || c.s.onOtherClock() {
		if err := ctx.Err(); err != nil {
			return err
		}
		return f(ctx)
	}

	t := newTask(ctx, c)
	result := failed // stands if f panics or calls Goexit
	defer func() { c.s.finish(t, result) }()

	err := c.s.admit(t)
	if errors.Is(err, ErrFull) {
		result = refused
		return err
	}
	if err == nil {
		err = f(t)
	}
	if err == nil {
		result = done
	} else if cause := ctx.Err(); cause != nil && errors.Is(err, cause) {
		result = canceled
	}
	return err
}
