package alarm

import (
	"container/heap"
	"math"
	"slices"
)

// A queue decides when alarms ring. It has no clock and starts nothing.
type queue struct {
	alarms   byDue
	lastWake int64 // zero before the first
}

const never = math.MaxInt64

// next returns when the process must wake.
func (q *queue) next() int64 {
	if len(q.alarms) == 0 {
		return never
	}
	return q.alarms[0].due
}

func (q *queue) set(a *Alarm, at int64, slack Slack) {
	a.at, a.slack, a.due = at, slack, at
	if a.place == 0 {
		heap.Push(&q.alarms, a)
	} else {
		heap.Fix(&q.alarms, a.place-1)
	}
	q.delayForCompany()
}

func (q *queue) remove(a *Alarm) {
	if a.place != 0 {
		heap.Remove(&q.alarms, a.place-1)
		q.delayForCompany()
	}
}

// wake takes out the alarms that are due, and appends them to due.
func (q *queue) wake(now int64, due []*Alarm) []*Alarm {
	for q.next() <= now {
		due = append(due, heap.Pop(&q.alarms).(*Alarm))
	}
	if len(due) > 0 {
		q.lastWake = now
		q.delayForCompany()
	}
	return due
}

// delayForCompany uses up the slack of the first alarms, while they follow the last
// wake-up closely.
func (q *queue) delayForCompany() {
	for len(q.alarms) > 0 && q.lastWake > 0 {
		a := q.alarms[0]
		if a.due == a.slack.After(a.at) || a.at-q.lastWake > a.slack.near() {
			return
		}
		a.due = a.slack.After(a.at)
		heap.Fix(&q.alarms, 0)
	}
}

// byDue is a heap of alarms.
type byDue []*Alarm

func (h byDue) Len() int           { return len(h) }
func (h byDue) Less(i, j int) bool { return h[i].due < h[j].due }

func (h byDue) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i+1, j+1
}

func (h *byDue) Push(x any) {
	a := x.(*Alarm)
	*h = append(*h, a)
	a.place = len(*h)
}

func (h *byDue) Pop() any {
	last := len(*h) - 1
	a := (*h)[last]
	a.place, (*h)[last] = 0, nil
	*h = (*h)[:last]
	if cap(*h) > 64 && last < cap(*h)/4 {
		*h = slices.Clone(*h)
	}
	return a
}
