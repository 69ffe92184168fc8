// Package schedgroup is a drop-in replacement for github.com/mdlayher/schedgroup.
// A program moves to it by changing its import, and nothing else.
//
// New code is better served by package sched, which can also cancel, move, retry
// and limit tasks, and whose Wait never returns while one is running.
package schedgroup

import (
	"context"
	"sync"
	"time"

	"github.com/tocklib/tock/sched"
)

// A Group runs functions at set times, each on a goroutine of its own, with no
// limit on how many run at once. Make one with [New]. It is safe for concurrent
// use, and cannot be used again after Wait.
type Group struct {
	ctx context.Context
	// starter only starts each function's goroutine when it is due. With one
	// worker it does so in order of deadline.
	starter *sched.Group
	// finished is closed once Wait has been called and no function is left.
	finished chan struct{}

	mu         sync.Mutex
	waitCalled bool
	unfinished int // functions that are scheduled or running
}

// New returns an empty Group. Once ctx ends, the Group starts no more functions.
func New(ctx context.Context) *Group {
	if ctx == nil {
		panic("schedgroup: nil context")
	}
	return &Group{ctx: ctx, starter: sched.New(ctx, sched.WithWorkers(1)), finished: make(chan struct{})}
}

// Delay runs fn once delay has passed, or at once if delay is not positive. It
// panics if Wait has been called, or if fn is nil.
func (g *Group) Delay(delay time.Duration, fn func()) {
	start := g.add(fn)
	g.starter.Delay(delay, start)
}

// Schedule runs fn at the time when, or at once if that has passed. It panics if
// Wait has been called, or if fn is nil.
func (g *Group) Schedule(when time.Time, fn func()) {
	start := g.add(fn)
	g.starter.Schedule(when, start)
}

// Wait returns nil when every scheduled function has returned. If the context
// given to New has ended, or ends first, Wait returns its error at once, even
// while functions are still running. A second call of Wait panics.
func (g *Group) Wait() error {
	g.beginWait()
	select {
	case <-g.finished:
	case <-g.ctx.Done():
	}
	return g.ctx.Err()
}

// add counts fn as unfinished, and returns the function that starts it.
func (g *Group) add(fn func()) (start func()) {
	g.checkMade()
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.waitCalled {
		panic("schedgroup: attempted to schedule task after Group.Wait was called")
	}
	if fn == nil {
		panic("schedgroup: nil function")
	}
	g.unfinished++
	return func() { go g.run(fn) }
}

// run calls fn and counts it as finished, also if it calls [runtime.Goexit]. A
// function that panics does not count, or Wait could return and the program exit
// with status 0 before the panic had crashed it.
func (g *Group) run(fn func()) {
	defer func() {
		if v := recover(); v != nil {
			panic(v)
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		g.unfinished--
		g.closeIfFinished()
	}()
	fn()
}

func (g *Group) beginWait() {
	g.checkMade()
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.waitCalled {
		panic("schedgroup: multiple calls to Group.Wait")
	}
	g.waitCalled = true
	g.closeIfFinished()
}

// closeIfFinished is called with g.mu held.
func (g *Group) closeIfFinished() {
	if g.waitCalled && g.unfinished == 0 {
		close(g.finished)
	}
}

func (g *Group) checkMade() {
	if g.starter == nil {
		panic("schedgroup: uninitialized Group; use New")
	}
}
