package durable

import "slices"

// A pool is a number of workers and the kinds that they serve. Each has a claim
// loop of its own, so a pool with room never waits for one without.
type pool struct {
	shared                 bool
	jobsChanged, roomFreed signal

	// Guarded by Queue.mu.
	kinds     []string // sorted, and never changed in place
	size      int
	running   int    // runs that have not ended
	held      int    // jobs claimed whose outcomes the store has not answered for, unless excused
	jobsEnded uint64 // counts the calls of JobEnded
	atLimit   bool   // the last claim found that a job may be waiting for another to end
	claims    contact
}

// room returns how many more jobs may start. A job's worker is free before its
// outcome is stored, but outcomes may not pile up without bound. The caller holds mu.
func (p *pool) room() int {
	unstored := p.held - p.running
	return p.size - p.running - max(unstored-p.size, 0)
}

// poolName returns the key in worker.pools of the pool that serves a kind.
func poolName(kind string, k kindSetup) string {
	if k.policy.Workers > 0 {
		return kind
	}
	return ""
}

// assignKinds gives each handled kind to its pool, and starts the pools that are
// new. A pool that is no longer needed stays, without kinds. The caller holds mu.
func (w *worker) assignKinds() {
	w.handled = nil
	for kind, k := range w.kinds {
		if k.handler != nil {
			w.handled = append(w.handled, kind)
		}
	}
	slices.Sort(w.handled)
	for _, p := range w.pools {
		p.kinds = nil
	}
	for _, kind := range w.handled {
		k := w.kinds[kind]
		p := w.pool(poolName(kind, k))
		p.kinds, p.size = append(p.kinds, kind), k.policy.Workers
		if p.shared {
			p.size = w.workers
		}
		p.roomFreed.send()
	}
	w.wakeAll()
}

// pool returns the pool of that name, which it starts if need be. The caller holds mu.
func (w *worker) pool(name string) *pool {
	if p := w.pools[name]; p != nil {
		return p
	}
	p := &pool{shared: name == "", jobsChanged: newSignal(), roomFreed: newSignal()}
	w.pools[name] = p
	if !w.stepped {
		w.dutyLoops.Go(func() { w.loop(w.runCtx, "claim jobs", p.jobsChanged, w.newClaimer(p).step) })
	}
	return p
}

// handledKinds returns the kinds that have handlers, sorted.
func (w *worker) handledKinds() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.handled
}

// poolOf returns the pool that serves a kind, or nil. The caller holds mu.
func (w *worker) poolOf(kind string) *pool {
	if k := w.kinds[kind]; k.handler != nil {
		return w.pools[poolName(kind, k)]
	}
	return nil
}
