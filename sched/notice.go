package sched

import (
	"slices"
	"time"

	"github.com/tocklib/tock"
)

// A notice is a call of an error handler or an OnDone. It is decided under the lock,
// and made outside it.
type notice struct {
	to  func(error)
	err error
}

// tell puts a notice in the outbox, unless to is nil.
func (g *Group) tell(to func(error), err error) {
	if to != nil {
		g.outbox = append(g.outbox, notice{to, err})
	}
}

// raise makes err an error of the group: it is for the handler, or else it cancels
// the group.
func (g *Group) raise(err error) {
	if g.onError == nil {
		g.fail(err)
	}
	g.tell(g.onError, err)
}

// takeOutbox moves the notices after the first mark to buffer. The caller must deliver them.
func (g *Group) takeOutbox(buffer []notice, mark int) []notice {
	if len(g.outbox) > mark {
		buffer = append(buffer, g.outbox[mark:]...)
		g.outbox = slices.Delete(g.outbox, mark, len(g.outbox))
		g.delivering++
	}
	return buffer
}

// couriers delivers the notices of dropped tasks, a million if need be, so that none
// that blocks holds up the rest. It is not the default Wheel, whose Stats are the
// user's. In a synctest bubble it leaves the work to package time.
var couriers = tock.NewWheel()

// deliverLater has the notices after the first mark delivered on another goroutine.
func (g *Group) deliverLater(mark int) {
	if notices := g.takeOutbox(nil, mark); notices != nil {
		couriers.AfterFunc(0, func() { g.deliver(notices, true) })
	}
}

// deliver needs the lock released. onWorker says that it is called on a goroutine of
// ours, where nobody recovers a panic.
func (g *Group) deliver(notices []notice, onWorker bool) {
	defer func() {
		if r := recover(); r != nil {
			g.deliveredAfterPanic(onWorker)
			panic(r)
		}
		g.delivered()
	}()
	callAll(notices)
}

// callAll makes each call, even if one before it calls Goexit.
func callAll(notices []notice) {
	if len(notices) > 1 {
		defer callAll(notices[1:])
	}
	notices[0].to(notices[0].err)
}

// delivered takes one off g.delivering. It takes the lock itself.
func (g *Group) delivered() {
	g.queue.Lock()
	defer g.queue.Unlock()
	g.delivering--
	g.settle()
}

// crashTime is ample for a panic that nobody recovers to end the program.
const crashTime = time.Second

// deliveredAfterPanic is delivered while a panic is in progress. If Wait returned
// now, main could exit with status 0 before the crash. So on a worker the delivery
// never ends. On the user's goroutine the panic may yet be recovered, and the
// delivery ends once it evidently has been.
func (g *Group) deliveredAfterPanic(onWorker bool) {
	if !onWorker {
		time.AfterFunc(crashTime, g.delivered)
	}
}
