// Package wfq shares servers among weighted flows, a turn at a time. It has no
// clock, lock or goroutine, and choosing a flow takes O(log n) steps.
//
// The algorithm is WF²Q+ (Bennett and Zhang, "Hierarchical Packet Fair Queueing
// Algorithms", 1996). Virtual time advances by the service given, divided by the
// weight of all flows that have work. A flow's start advances by the service that it
// gets, divided by its own weight. The flow is eligible once virtual time has reached
// its start, its deadline is one turn after its start, and the eligible flow with the
// earliest deadline goes next. With one server and a fixed set of flows, that keeps
// each within a turn of its exact share.
//
// Three things are added to it.
//
// Several servers. A turn in progress counts against its flow at full length, and is
// corrected when it ends. A flow may have too little work to use its share, so what
// it can save up is limited.
//
// Flows that leave. The weight of a flow stops counting as soon as it has no work, so
// that a stream of short-lived flows counts for no more than those present. But when
// many leave straight after a turn, the others' shares grow faster than they can be
// served, and deadlines pass. In order of deadline, a heavy flow would then wait for
// every overdue light one. So among overdue flows the heaviest goes first.
//
// Early turns. A flow may ask for a short turn out of order. It is charged as for any
// other, so its share does not grow, and early.go bounds the delay to the others.
package wfq

import "time"

// deferredTurns is how much overrun a flow may leave for later turns to pay.
const deferredTurns = 8

// A Demand is what a flow is waiting for.
type Demand uint8

// The demands.
const (
	None     Demand = iota
	Ordinary        // a turn, in order
	Urgent          // a short turn, early if that is allowed
)

// A Flow is one of those that share the servers. A [Queue] refers to it only while it
// has a demand or a turn in progress.
type Flow[T any] struct {
	owner    T
	weight   uint64
	demand   Demand
	start    vtime         // with all turns that have ended
	reserved time.Duration // the length of its turns in progress
	deferred time.Duration // service beyond the length of its turns, not yet charged
	known    bool          // start has a meaning

	inOrder node[*Flow[T]]
	urgent  node[*Flow[T]]
	credit  *credit // nil until its first early turn
}

// Init readies a flow. The weight must be positive.
func (f *Flow[T]) Init(owner T, weight int) {
	f.owner, f.weight = owner, uint64(weight)
	f.inOrder.owner, f.urgent.owner = f, f
}

// Active reports whether the flow has a demand or a turn in progress.
func (f *Flow[T]) Active() bool { return f.demand != None || f.reserved > 0 }

// A Queue orders flows. Call [Queue.Configure] first.
type Queue[T any] struct {
	turn, shortTurn time.Duration
	allowance       time.Duration // the most that one flow may save up, and that all may take early

	now     vtime
	weight  weightSum      // of the active flows
	inOrder tree[*Flow[T]] // the flows with any demand
	urgent  tree[*Flow[T]] // those whose demand is Urgent
	credits credits
}

// Configure sets the length of an ordinary turn and of a short one, and of a round: a
// turn on every server, and one more. It may be called again at any time.
func (q *Queue[T]) Configure(turn, shortTurn, round time.Duration) {
	q.turn, q.shortTurn, q.allowance = turn, shortTurn, 2*round
}

// Next returns the owner of the flow that should have the next turn, and whether that
// turn is early. Some flow must have a demand.
func (q *Queue[T]) Next() (owner T, early bool) {
	if f := q.nextEarly(); f != nil {
		return f.owner, true
	}
	n := q.inOrder.heaviestOverdue(q.now)
	if n == nil {
		// If none is eligible, the one that will be first goes: no server stays idle.
		n = q.inOrder.firstEligible(later(q.now, q.inOrder.root.minEligible))
	}
	return n.owner.owner, false
}

// Lag returns how far a flow is behind its share, with its turns in progress counted
// in full. It is negative if the flow is ahead.
func (q *Queue[T]) Lag(f *Flow[T]) time.Duration {
	return q.now.sub(f.start).times(f.weight) - f.reserved
}

// Join prepares a flow that is not active for a new demand. One that resumes, having
// left only for a moment, keeps what it was owed. Any other has saved nothing up.
// Both still owe what they had taken ahead of their share.
func (q *Queue[T]) Join(f *Flow[T], resumes bool) {
	switch {
	case !f.known:
		f.known, f.start = true, q.now
	case resumes:
		q.limitSavings(f)
	default:
		f.start = later(f.start, q.now)
	}
}

// SetDemand says what a flow is waiting for.
func (q *Queue[T]) SetDemand(f *Flow[T], d Demand) {
	if d != f.demand {
		q.detach(f)
		q.attach(f, d)
	}
}

// A Turn is a flow's time on a server.
type Turn struct {
	length     time.Duration
	early      bool
	concurrent bool    // the flow had another in progress
	competing  float64 // the weight of the active flows when it began
}

// Begin starts a turn of the flow that Next returned, whose demand is then d. The turn
// is expected to last for length, which must be positive.
func (q *Queue[T]) Begin(f *Flow[T], length time.Duration, early bool, d Demand) Turn {
	t := Turn{length: length, early: early, concurrent: f.reserved > 0, competing: q.weight.float()}
	q.detach(f)
	if !early {
		q.now = later(q.now, f.start)
	}
	q.limitSavings(f)
	f.reserved += length
	q.attach(f, d)
	return t
}

// End ends a turn that really lasted for ran. The flow's demand is then d.
func (q *Queue[T]) End(f *Flow[T], t Turn, ran time.Duration, d Demand) {
	// A flow that held many servers when a crowd arrived pays for only one of those
	// turns. At its new share, each of the others would cost it another long wait.
	if t.concurrent && !t.early && q.weight.float() > 2*t.competing {
		ran = max(ran-t.length, 0)
	}
	charge := q.charge(f, t.length, ran)
	if t.early {
		q.chargeEarly(f, charge)
	} else {
		// Deadlines allow for no overrun. If it moved virtual time, a stream of heavy flows
		// that overrun and leave would always be overdue, and starve the lighter ones.
		q.now = q.now.add(q.weight.divide(min(ran, t.length)))
		q.credits.expire(q.now)
	}
	q.detach(f)
	f.reserved -= t.length
	f.start = f.start.add(perWeight(charge, f.weight))
	q.attach(f, d)
}

// charge returns what a flow pays now for a turn. A turn overruns most often because
// the kernel or the collector held it up, and paying for that at once would stop a flow
// with a small share for many times as long. So each turn costs at most a quarter more
// than it should, and up to deferredTurns are left for later turns to pay.
func (q *Queue[T]) charge(f *Flow[T], length, ran time.Duration) time.Duration {
	owed, usual := f.deferred+ran, min(ran, length)
	f.deferred = min(max(owed-usual-usual/4, 0), deferredTurns*q.turn)
	return owed - f.deferred
}

// SetWeight changes a flow's weight. It stays as far ahead or behind, in service.
func (q *Queue[T]) SetWeight(f *Flow[T], weight int) {
	q.detach(f)
	lag := q.now.sub(f.start).times(f.weight)
	f.weight = uint64(weight)
	if lag > 0 {
		f.start = q.now.sub(perWeight(min(lag, q.allowance), f.weight))
	} else {
		f.start = q.now.add(perWeight(-lag, f.weight))
	}
	if f.credit != nil {
		q.credits.remove(f.credit)
		f.credit = nil
	}
	q.attach(f, f.demand)
}

func (q *Queue[T]) limitSavings(f *Flow[T]) {
	if f.start.before(q.now) {
		f.start = later(f.start, q.now.sub(perWeight(q.allowance, f.weight)))
	}
}

// detach takes a flow out of the queue's trees and sums, so that it can be changed.
func (q *Queue[T]) detach(f *Flow[T]) {
	if f.Active() {
		q.weight.sub(f.weight)
	}
	q.inOrder.remove(&f.inOrder)
	q.urgent.remove(&f.urgent)
}

// attach undoes detach, for a flow whose demand is now d.
func (q *Queue[T]) attach(f *Flow[T], d Demand) {
	f.demand = d
	if f.Active() {
		q.weight.add(f.weight)
	}
	if d == None {
		return
	}
	n := &f.inOrder
	n.weight = f.weight
	n.eligible = f.start.add(perWeight(f.reserved, f.weight))
	n.deadline = n.eligible.add(perWeight(q.turn, f.weight))
	q.inOrder.insert(n)
	if d == Urgent {
		q.attachUrgent(f)
	}
}
