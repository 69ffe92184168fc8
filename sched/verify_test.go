package sched

import (
	"errors"
	"fmt"

	"github.com/tocklib/tock/internal/engine"
)

// Verify returns the invariants of g that do not hold. No worker may be between taking
// an item and starting its task, which synctest.Wait ensures.
func (g *Group) Verify() error {
	g.queue.Lock()
	defer g.queue.Unlock()
	v := verifier{g: g, now: g.now(), lanes: map[*lane]*laneCounts{}}
	v.tasks()
	v.keys()
	for l, counted := range v.lanes {
		v.lane(l, counted)
	}
	v.check(len(g.outbox) == 0, "notices were left in the outbox")
	v.check(g.freeRoom() >= 0, "%d tasks beyond WithMaxPending", -g.freeRoom())
	v.check(g.submitters.inGroup.Len() == 0 || g.phase == open && g.freeRoom() == 0, "Submit waits for the group in vain")
	v.check(g.idle() || !g.parentCanEnd || g.parentWatch.stop != nil, "the group's context is not watched")
	v.check(g.queue.Live(g.ranking.usher) == (len(g.ranking.tasks) > 0), "the usher is live without tasks, or the reverse")
	v.check(len(g.ranking.tasks) == 0 || g.queue.Filed(g.ranking.usher.ID()), "the usher is not filed")
	return errors.Join(v.broken...)
}

type verifier struct {
	g      *Group
	now    int64
	lanes  map[*lane]*laneCounts
	broken []error
}

// laneCounts are the tasks of a lane, as counted from the group's.
type laneCounts struct{ users, held, later, room, running int }

func (v *verifier) check(ok bool, format string, args ...any) {
	if !ok {
		v.broken = append(v.broken, fmt.Errorf(format, args...))
	}
}

func count(n *int, ok bool) {
	if ok {
		*n++
	}
}

// filed reports whether a worker will come to t by the given time.
func (v *verifier) filed(t *task, by int64) bool {
	id := t.item.ID()
	return t.marks&ranked != 0 || v.g.queue.Filed(id) && v.g.queue.Deadline(id) <= max(by, v.now)
}

// tasks counts the tasks afresh, and compares that with the group's counts.
func (v *verifier) tasks() {
	g := v.g
	var want counts
	var items, onWall, inRanking, watching int
	visit := func(t *task) {
		want.in[t.state]++
		if t.state.pending() {
			want.addPending(t, 1)
		}
		count(&onWall, t.state == scheduled && t.wall != nil)
		count(&inRanking, t.marks&ranked != 0)
		count(&watching, t.marks&watched != 0)
		v.check(t.state.pending() || t.state.started(), "a task in state %d is kept", t.state)
		v.check(t.state.started() == (t.attempt != nil), "a task in state %d has an attempt, or lacks one", t.state)
		if t.link != nil {
			v.countInLane(t)
		}
	}
	for t := range g.tasks.All() {
		items++
		visit(t)
		if t.state == scheduled && !t.queuesInLane() {
			v.check(v.filed(t, t.due), "a scheduled task is not filed")
		} else if t.state != scheduled && t.state != held {
			v.check(!v.filed(t, engine.Never), "a task in state %d is filed", t.state)
		}
	}
	for _, t := range g.active.stillRunning {
		visit(t)
	}
	want.in[scheduled] += int64(g.queue.Len() - items - min(len(g.ranking.tasks), 1)) // plain tasks
	got := g.counts
	v.check(got.in[running] >= want.in[running], "too few count as running") // Plain tasks leave no trace.
	for _, s := range []state{absent, running, done, failed, canceled} {
		want.in[s] = got.in[s]
	}
	v.check(got == want, "counts are %+v, want %+v", got, want)
	v.check(onWall == g.wall.watched, "%d wall-clock deadlines are watched, want %d", g.wall.watched, onWall)
	v.check(inRanking == len(g.ranking.tasks), "%d tasks are ranked, want %d", len(g.ranking.tasks), inRanking)
	g.active.watches.visit(func() {}, func(w *watch) { watching -= w.live })
	v.check(watching == 0, "the watches are off by %d tasks", watching)
}

func (v *verifier) countInLane(t *task) {
	c := v.lanes[t.link.lane]
	if c == nil {
		c = new(laneCounts)
		v.lanes[t.link.lane] = c
	}
	c.users++
	count(&c.held, t.state == held)
	count(&c.later, t.state == scheduled && t.queuesInLane())
	count(&c.room, t.state.takesRoom() && t.marks&borrowing == 0)
	count(&c.running, t.state.started())
	v.check(t.priority == t.link.lane.turn.priority, "a task is in a lane of another priority")
}

// lane checks that every task of l will be come to.
func (v *verifier) lane(l *lane, c *laneCounts) {
	v.check(int(l.users) == c.users && int(l.held) == c.held && len(l.later) == c.later, "a lane's counts are not %+v", *c)
	for i, e := range l.later {
		v.check(v.filed(e.value, engine.Never) == (i == 0), "later task %d is filed, or the first is not", i)
		v.check(i == 0 || !e.before(&l.later[(i-1)/2].rank), "the later tasks are out of order")
	}
	listed := 0
	for t := l.first; t != nil; t = t.link.next {
		listed++
		v.check(t.state == held && t.due <= v.now, "a task among the held is not due")
		v.check(t == l.first || !v.filed(t, engine.Never), "a held task is filed, though it is not the first")
	}
	v.check(listed == c.held && l.inTurn == (listed > 0), "%d of %d held tasks are listed; in a turn: %v", listed, c.held, l.inTurn)
	for i, s := range l.stands {
		v.check(s.inLine == 0 || l.blocker != 0, "a lane with no blocker is in a line")
		if !l.waitsFor(s.key) {
			continue
		}
		v.check(s.key.shared == nil || s.inLine != 0, "a lane is not in its blocker's line")
		if at := s.key.allowsAt(l.first.link.cost(i), v.now); s.key.front() == l && at != engine.Never {
			v.check(v.filed(l.first, at), "the front of a line is not filed for when its key allows it")
		}
	}
	v.check(l.first == nil || l.blocker != 0 || v.filed(l.first, v.now), "a lane with no blocker waits for no worker")
}

// keys compares each key's counts with those of its lanes.
func (v *verifier) keys() {
	type keyCounts struct{ users, room, running, turns int }
	want, shared := map[*keyState]keyCounts{}, 0
	for l, c := range v.lanes {
		count(&shared, !l.isOwn())
		for i, s := range l.stands {
			k := want[s.key]
			k.users, k.room, k.running = k.users+1, k.room+c.room, k.running+c.running
			count(&k.turns, i == 0 && l.inTurn)
			want[s.key] = k
		}
	}
	v.check(shared == v.g.lanes.values.Len(), "%d lanes are kept, want %d", v.g.lanes.values.Len(), shared)
	for _, l := range v.g.limiters.live() {
		l.table.visit(func() {}, func(k *keyState) {
			got := keyCounts{int(k.users), int(k.room), int(k.running), want[k].turns}
			if k.shared != nil {
				waiting := k.shared.submitters.Len()
				got.users, got.turns = got.users-waiting, int(k.shared.turns)
				v.check(waiting == 0 || v.g.phase == open && k.freeRoom() <= 0, "Submit waits for a key in vain")
			}
			v.check(got == want[k], "a key's counts are %+v, want %+v", got, want[k])
			v.check(k.freeRoom() >= 0, "%d tasks beyond SetMaxPending", -k.freeRoom())
			v.check(!k.unused() || k.sweepAt >= v.now || k.forgetAt()|sweepMask == engine.Never, "an unused key will not be forgotten")
		})
	}
}
