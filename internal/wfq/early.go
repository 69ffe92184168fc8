package wfq

import "time"

// An early turn is taken on credit. It moves its flow's start but not virtual time,
// which thus keeps pace with the flows that wait in order. The credit is paid off when
// virtual time has advanced by as much as the turn moved the start.
//
// Two limits keep shares intact. A flow may take early turns only while it is less than
// leadTurns ahead of its share, beyond its turns in progress. And all flows together
// may have only the queue's allowance on credit, however many they are. When that is
// used up, the heaviest urgent flow may still use its own part of the allowance.
const leadTurns = 2

// A credit is the early service that one flow has not yet paid for. It does not refer
// to the flow, which may be dropped meanwhile.
type credit struct {
	place  node[*credit] // its deadline is when it will be paid off
	amount time.Duration // as of the flow's last early turn
}

// credits holds the credits that are not paid off.
type credits struct {
	byDeadline tree[*credit]
	amount     time.Duration
	weight     weightSum
}

func (cs *credits) add(c *credit) {
	cs.byDeadline.insert(&c.place)
	cs.amount += c.amount
	cs.weight.add(c.place.weight)
}

// remove takes c out, if it is in.
func (cs *credits) remove(c *credit) {
	if c.amount > 0 {
		cs.byDeadline.remove(&c.place)
		cs.amount -= c.amount
		cs.weight.sub(c.place.weight)
		c.amount = 0
	}
}

// expire removes the credits that are paid off at now. An early turn adds at most one,
// so this takes O(log n) steps for each turn on average.
func (cs *credits) expire(now vtime) {
	for n := cs.byDeadline.first(); n != nil && !now.before(n.deadline); n = cs.byDeadline.first() {
		cs.remove(n.owner)
	}
}

func (q *Queue[T]) attachUrgent(f *Flow[T]) {
	n := &f.urgent
	n.weight = f.weight
	n.eligible = f.start.sub(perWeight(leadTurns*q.turn+f.reserved, f.weight))
	n.deadline = f.start.add(perWeight(q.shortTurn, f.weight))
	q.urgent.insert(n)
}

// nextEarly returns the flow that may have an early turn, or nil.
func (q *Queue[T]) nextEarly() *Flow[T] {
	n := q.urgent.firstEligible(q.now)
	if n == nil {
		return nil
	}
	if q.credits.amount < q.allowance {
		return n.owner
	}
	n = q.urgent.root.heaviest()
	f := n.owner
	part := float64(q.allowance) * float64(f.weight) / (q.weight.float() + q.credits.weight.float())
	if q.now.before(n.eligible) || float64(q.unpaid(f).times(f.weight)+q.shortTurn) > part {
		return nil
	}
	return f
}

// unpaid returns the virtual time until a flow's credit is paid off.
func (q *Queue[T]) unpaid(f *Flow[T]) vtime {
	if f.credit == nil || f.credit.amount == 0 {
		return vtime{}
	}
	return later(f.credit.place.deadline, q.now).sub(q.now)
}

func (q *Queue[T]) chargeEarly(f *Flow[T], ran time.Duration) {
	if ran == 0 {
		return
	}
	if f.credit == nil {
		f.credit = new(credit)
		f.credit.place.owner = f.credit
	}
	c, unpaid := f.credit, q.unpaid(f).add(perWeight(ran, f.weight))
	q.credits.remove(c)
	c.place.deadline, c.place.weight = q.now.add(unpaid), f.weight
	c.amount = max(unpaid.times(f.weight), ran)
	q.credits.add(c)
}
