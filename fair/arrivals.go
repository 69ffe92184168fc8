package fair

import "time"

// arrivals lists queued tasks in the order in which they were queued. A policy's own
// order does not tell who has waited longest.
type arrivals struct{ first, last *arrival }

// An arrival is a task's place in such a list.
type arrival struct {
	at             time.Duration
	previous, next *arrival
}

func (l *arrivals) add(a *arrival, now time.Duration) {
	*a = arrival{at: now, previous: l.last}
	if l.last == nil {
		l.first = a
	} else {
		l.last.next = a
	}
	l.last = a
}

func (l *arrivals) remove(a *arrival) {
	if a.previous == nil {
		l.first = a.next
	} else {
		a.previous.next = a.next
	}
	if a.next == nil {
		l.last = a.previous
	} else {
		a.next.previous = a.previous
	}
	*a = arrival{}
}

func (l *arrivals) longestWait(now time.Duration) time.Duration {
	if l.first == nil {
		return 0
	}
	return now - l.first.at
}
