package tockweb

import (
	"github.com/tocklib/tock"
	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/fair"
	"github.com/tocklib/tock/internal/display"
	"github.com/tocklib/tock/sched"
)

// A Source is one named thing for a [Handler] to show. The functions that make
// one panic if they are given nil or an empty name. Handlers may share a Source,
// and then share its charts and its readings of a store.
type Source struct {
	sourceID
	read    func() sample
	history history

	group *groupReader // of a group
	class *fair.Class  // of a class
	store *queueStore  // of a queue
}

// A sourceID is unique among a Handler's sources.
type sourceID struct {
	typ             *sourceType
	name, className string
}

func newSource(typ *sourceType, name string, read func() sample) *Source {
	require(name != "", "empty name")
	s := &Source{sourceID: sourceID{typ: typ, name: name}, read: read}
	s.observe() // so that the first visitor's rates have a starting point
	return s
}

// Wheel shows the timers of w. For those of package tock's own functions, give it
// [tock.Default]. Sleeps, channel timers and tickers are run by the runtime, and not shown.
func Wheel(w *tock.Wheel, name string) *Source {
	require(w != nil, "nil Wheel")
	return newSource(wheelType, name, func() sample { return timerSample(w.Stats()) })
}

// Timeouts shows how many keys t holds, and how they expire. It shows no key.
func Timeouts[K comparable, V any](t *tock.Timeouts[K, V], name string) *Source {
	require(t != nil, "nil Timeouts")
	return newSource(timeoutsType, name, func() sample { return timerSample(t.Stats()) })
}

// Group shows the tasks of g, each of its series and work queues under its [sched.Name],
// and the keys that fail or are held back the most, as [fmt.Sprint] writes them.
func Group(g *sched.Group, name string) *Source {
	require(g != nil, "nil Group")
	s := newSource(groupType, name, func() sample {
		st := g.Stats()
		return sample{
			pending: st.Pending, running: st.Running, held: st.Held, retrying: st.Retrying, overdue: st.Overdue,
			ended: st.Ended, endedByFailure: display.EndedByFailure(&st), endErr: st.Err,
			lastFailure: st.LastFailure, failuresInARow: st.FailuresInARow,
			done: st.Done, failed: st.Failed, canceled: st.Canceled, refused: st.Refused,
			retried: st.Retried, skipped: st.Skipped, coalesced: st.Coalesced, lateness: st.Lateness,
		}
	})
	s.group = newGroupReader(g)
	return s
}

// Scheduler shows the tasks of all of s's classes together.
func Scheduler(s *fair.Scheduler, name string) *Source {
	require(s != nil, "nil Scheduler")
	return newSource(schedulerType, name, func() sample { return fairSample(s.Stats()) })
}

// Class shows the tasks of c under the class's own name. Give it the name of the
// class's scheduler: the shares of the classes with the same one are compared.
func Class(c *fair.Class, scheduler string) *Source {
	require(c != nil, "nil Class")
	s := newSource(classType, scheduler, func() sample {
		now := fairSample(c.Stats())
		now.schedulerSeconds = c.Scheduler().Stats().RunningSeconds
		return now
	})
	s.class, s.className, s.history.brief = c, c.Name(), true
	return s
}

// Queue shows the kinds, tenants, repeats, batches and jobs in q's store, whichever
// process they belong to, and the runs of q itself. The queue need not be running.
func Queue(q *durable.Queue, name string) *Source {
	require(q != nil, "nil Queue")
	s := newSource(queueType, name, func() sample {
		st := q.LocalStats()
		return sample{
			running: st.Running, done: st.Done, failed: st.Failed, canceled: st.Canceled, refused: st.Refused,
			snoozed: st.Snoozed, aborted: st.Aborted, lateness: st.Lateness, health: q.Health(),
		}
	})
	s.store = newQueueStore(q)
	return s
}

func timerSample(st tock.Stats) sample {
	return sample{pending: st.Pending, overdue: st.Overdue, done: st.Fired, canceled: st.Stopped, lateness: st.Lateness}
}

func fairSample(st fair.Stats) sample {
	return sample{
		pending: st.Pending, running: st.Running, waiting: st.Waiting, slots: st.Slots, slotless: st.Slotless, overdue: st.Overdue,
		done: st.Done, failed: st.Failed, canceled: st.Canceled, refused: st.Refused, stalls: st.Stalls,
		runningSeconds: st.RunningSeconds, lateness: st.Lateness,
	}
}

// observe reads the source's figures, and adds them to its history.
func (s *Source) observe() timeline { return s.history.observe(s.read) }

func (s *Source) label() string {
	if s.typ == classType {
		return s.name + " / " + s.className
	}
	return s.name
}

// url returns the address of the source's own screen.
func (s *Source) url() string {
	return link(s.typ.page, "name", inLink(s.name), "class", inLink(s.className))
}

func (s *Source) anchor() anchor { return anchor{s.label(), s.url()} }

// link returns the address of a route about a queue, with more parameters as link takes them.
func (s *Source) link(route string, more ...string) string {
	return link(route, append([]string{"queue", inLink(s.name)}, more...)...)
}
