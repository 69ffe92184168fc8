package sched

import (
	"time"

	"github.com/tocklib/tock"
)

// An outcome is what the user has yet to be told of a task. It is decided under
// the lock, and delivered outside it.
type outcome struct {
	err     error
	onError func(error) // nil unless err is for the error handler
	onDone  func(error)

	ended    *series // a series that has ended with this task, and has an OnDone
	onWorker bool    // delivered on a goroutine of ours, where nobody recovers a panic
}

func (o *outcome) empty() bool { return o.onError == nil && o.onDone == nil && o.ended == nil }

// recordError treats o as an error of the group: it is for the handler, or else it
// cancels the group.
func (g *Group) recordError(o *outcome) {
	o.onError = g.config.onError
	if o.onError == nil {
		g.fail(o.err)
	}
}

// report releases the lock, and delivers o on the calling goroutine.
func (g *Group) report(o outcome) {
	if o.empty() {
		g.settle()
		g.queue.Unlock()
		return
	}
	g.reporting++
	g.settle()
	g.queue.Unlock()
	g.deliver(o)
}

// reporters runs the outcomes of dropped tasks, a million if need be, so that none
// that blocks holds up the rest. It is not the default Wheel, whose Stats are the
// user's. In a synctest bubble it leaves the work to package time.
var reporters = tock.NewWheel()

// reportLater has o delivered on another goroutine. The caller must settle.
func (g *Group) reportLater(o outcome) {
	if o.empty() {
		return
	}
	g.reporting++
	later := o // so that o is on the heap only if it is delivered
	later.onWorker = true
	reporters.AfterFunc(0, func() { g.deliver(later) })
}

// deliver needs the lock released. Each step is deferred, so that it is taken
// even if the one before calls Goexit.
func (g *Group) deliver(o outcome) {
	defer func() {
		if r := recover(); r != nil {
			g.endReportAfterPanic(o.onWorker)
			panic(r)
		}
		g.endReport()
	}()
	if s := o.ended; s != nil {
		defer s.onDone(s.named(s.endReason))
	}
	if o.onDone != nil {
		defer o.onDone(o.err)
	}
	if o.onError != nil {
		o.onError(o.err)
	}
}

// endReport takes one off g.reporting. It takes the lock itself.
func (g *Group) endReport() {
	g.queue.Lock()
	defer g.queue.Unlock()
	g.reporting--
	g.settle()
}

// crashTime is ample for a panic that nobody recovers to end the program.
const crashTime = time.Second

// endReportAfterPanic is endReport while a panic is in progress. If Wait returned
// now, main could exit with status 0 before the crash. So on a worker the report
// never ends. On the user's goroutine the panic may yet be recovered, and the
// report ends once it evidently has been.
func (g *Group) endReportAfterPanic(onWorker bool) {
	if !onWorker {
		time.AfterFunc(crashTime, g.endReport)
	}
}
