package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"
)

// A cluster is a pretend one, which knows how many replicas of each service are wanted
// and how many are running.
type cluster struct {
	mu              sync.Mutex
	wanted, running map[string]int
	failureRate     float64
	changed         func(name string)
}

func newCluster(failureRate float64) *cluster {
	return &cluster{wanted: map[string]int{}, running: map[string]int{}, failureRate: failureRate}
}

// watch has changed called after each change of a service. It must come before any.
func (c *cluster) watch(changed func(name string)) { c.changed = changed }

func (c *cluster) get(name string) (wanted, running int, exists bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	wanted, exists = c.wanted[name]
	return wanted, c.running[name], exists
}

func (c *cluster) want(name string, replicas int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wanted[name] = replicas
	c.changed(name)
}

// scale takes a moment, and may fail. Either way it changes the service's status.
func (c *cluster) scale(ctx context.Context, name string, replicas int) error {
	select {
	case <-time.After(50 * time.Millisecond):
	case <-ctx.Done():
		return ctx.Err()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changed(name)
	if rand.Float64() < c.failureRate {
		return errors.New("the cluster is unavailable")
	}
	c.running[name] = replicas
	return nil
}
