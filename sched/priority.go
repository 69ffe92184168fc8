package sched

import (
	"context"

	"github.com/tocklib/tock/internal/engine"
)

// A ranking orders the tasks that wait for a worker by priority.
//
// The group's queue knows only the order of deadlines. So while any pending task has a
// priority, a task whose item fires goes into the ranking instead of starting. One more
// item, the usher, is then kept due in the queue, and starts the best task each time
// that it fires. A group without priorities never uses any of this.
type ranking struct {
	tasks   heap[task]
	usher   engine.Handle // live while there are tasks
	yielded bool          // the usher has let the items behind it go first
}

// usesRanking reports whether a task that is due may have to let others go first.
func (g *Group) usesRanking() bool { return g.counts.prioritized > 0 || len(g.ranking.tasks) > 0 }

// mustRank reports whether the task whose item has just fired has rivals for its worker.
func (g *Group) mustRank() bool {
	return len(g.ranking.tasks) > 0 || g.counts.prioritized > 0 && g.queue.Ready()
}

// rank puts a task whose item has fired in the ranking.
func (g *Group) rank(t *task) {
	r := &g.ranking
	t.marks |= ranked
	r.tasks.push(g.newRank(t.priority, g.queue.Deadline(t.item.ID())), t, &t.place)
	if len(r.tasks) == 1 {
		r.usher = g.queue.AddParked(nil)
		g.fileUsher()
	}
}

// unrank takes t out of the ranking, if it is there.
func (g *Group) unrank(t *task) {
	if t.marks&ranked == 0 {
		return
	}
	r := &g.ranking
	t.marks &^= ranked
	r.tasks.remove(&t.place)
	if len(r.tasks) == 0 {
		g.queue.Remove(r.usher.ID())
		r.usher, r.yielded = engine.Handle{}, false
	}
}

func (g *Group) isUsher(id engine.ID) bool {
	return len(g.ranking.tasks) > 0 && id == g.ranking.usher.ID()
}

// fileUsher puts the usher behind all that is due.
func (g *Group) fileUsher() {
	since := g.ranking.tasks[0].at
	g.queue.Move(g.ranking.usher.ID(), since, since)
}

// usherIn starts the best task of the ranking, once all that is due has entered it.
func (g *Group) usherIn() {
	r := &g.ranking
	r.yielded = g.queue.Ready() && !r.yielded
	if r.yielded {
		g.fileUsher()
		return
	}
	t := r.tasks.first()
	g.unrank(t)
	if len(r.tasks) > 0 {
		g.fileUsher()
	}
	if g.stillDue(t) {
		g.start(t)
	}
}

// A plainFunction is the client of a plain task that has needed a place in the ranking.
type plainFunction func()

func (f plainFunction) run(context.Context) error { f(); return nil }
func (plainFunction) started(*task)               {}
func (plainFunction) finished(*task, verdict)     {}
func (plainFunction) explain(err error) error     { return err }
func (plainFunction) ended(*Group, *task, error)  {}

var plainSettings = settings{traits: traits{hasNoContext: true}}

// rankPlain is rank for the plain task of an item, whose function is f.
func (g *Group) rankPlain(id engine.ID, f func()) {
	if g.queue.Value(id) == nil {
		g.jobs.Delete(id)
	}
	g.queue.SetValue(id, nil)
	t := &task{client: plainFunction(f), settings: &plainSettings, item: g.queue.Handle(id), state: scheduled}
	g.tasks.Put(id, t)
	g.rank(t)
}
