package tockweb

import (
	"errors"
	"fmt"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/internal/display"
)

// ownProblems returns how a source is failing in this process, as its samples tell.
func (r *request) ownProblems(s *Source) []*problem {
	t := r.timelines[s]
	h := health{
		reporter: reporter{of: s.typ.plural, before: "The " + s.typ.noun + " ", name: s.label(), url: s.url()},
		now:      t.now, recent: t.last(latenessSpan), limits: r.handler.thresholds, items: s.typ.items,
	}
	var found []*problem
	add := func(checks ...func() *problem) {
		for _, check := range checks {
			if p := check(); p != nil {
				found = append(found, p)
			}
		}
	}
	switch s.typ {
	case wheelType, timeoutsType:
		add(h.punctuality)
	case groupType:
		add(h.ending, h.punctuality, h.refusals)
		if !r.failureIsReported(s, h.now.lastFailure) && !h.now.endedByFailure {
			add(h.failingTasks)
		}
	case schedulerType, classType:
		add(h.starvation, h.onlyFailures, h.refusals)
	case queueType:
		add(h.worker, h.lostLeases)
	}
	return found
}

// A health has a method for each way in which a source can be failing. Each returns nil
// if it is not.
type health struct {
	reporter
	now    *sample
	recent interval
	limits Thresholds
	items  string
}

func (h health) lately() string { return "in the last " + formatDuration(h.recent.length()) }

// punctuality looks at what is overdue first, since lateness is counted only when
// something starts.
func (h health) punctuality() *problem {
	if d := h.now.overdue; d > h.limits.Lateness {
		detail := fmt.Sprintf("Its %s are overdue by up to %s, and wait for workers that are busy or stuck", h.items, formatDuration(d))
		return h.problem(stalled, " is stalled", detail).sized(d.Seconds())
	}
	if p99 := h.recent.lateness(0.99); p99 > h.limits.Lateness.Seconds() {
		detail := fmt.Sprintf("Its %s were %s late at the 99th percentile, %s", h.items, formatLateness(p99), h.lately())
		return h.problem(late, " is late", detail).sized(p99)
	}
	return nil
}

func (h health) ending() *problem {
	switch {
	case h.now.endedByFailure:
		return h.problem(endedByFailure, " has been ended by a failure", "It runs no more tasks").because(display.Message(h.now.endErr))
	case h.now.ended:
		return h.problem(stopped, " has been stopped", "It runs no more tasks").because(display.Message(h.now.endErr))
	}
	return nil
}

func (h health) failingTasks() *problem {
	var detail string
	failure, allowed := h.now.lastFailure, h.limits.Retrying
	switch failed := h.recent.rise(failedCounter); {
	case h.now.failuresInARow > uint64(allowed):
		detail = plural(h.now.failuresInARow, "failed attempt") + " since one succeeded"
	case h.now.retrying > allowed:
		detail = plural(h.now.retrying, "task") + " waiting for another attempt"
	case failed > uint64(allowed) && time.Since(failure.At) < latenessSpan:
		detail = plural(failed, "task") + " failed " + h.lately()
	default:
		return nil
	}
	return h.problem(failing, " has failing tasks", detail).because(describeFailure(failure))
}

func (h health) refusals() *problem {
	if n := h.recent.rise(refusedCounter); n > 0 && !h.now.ended {
		return h.problem(refusing, " is refusing tasks", formatCount(n)+" refused "+h.lately()).sized(float64(n))
	}
	return nil
}

// starvation has the threshold of a queue, since a scheduler's tasks are meant to take turns.
func (h health) starvation() *problem {
	if d := h.now.overdue; d > h.limits.Lag {
		return h.problem(stalled, " is stalled", "A task has waited "+formatDuration(d)+" for a slot").sized(d.Seconds())
	}
	// A task that hangs loses its slot, so nothing waits behind it.
	ended := h.recent.rise(doneCounter) + h.recent.rise(failedCounter)
	if n := h.now.slotless; n > 0 && ended == 0 && h.recent.length() >= rateSpan {
		return h.problem(stalled, " is stalled", plural(n, "task")+" lost a slot by blocking or by not yielding, and none has ended "+h.lately())
	}
	return nil
}

// onlyFailures is for a scheduler, whose errors go to callers that may expect some.
func (h health) onlyFailures() *problem {
	if n := h.recent.rise(failedCounter); n > uint64(h.limits.Retrying) && h.recent.rise(doneCounter) == 0 {
		return h.problem(failing, " has failing tasks", plural(n, "task")+" failed "+h.lately()+", and none succeeded").sized(float64(n))
	}
	return nil
}

// worker says nothing of a queue that has never run a job, which may be there only to
// be looked at. If no other process runs its jobs either, they lag.
func (h health) worker() *problem {
	switch err := h.now.health; {
	case err == nil:
	case !errors.Is(err, durable.ErrNotRunning):
		return h.problem(cutOff, " cannot work in this process", "").because(err.Error())
	case h.now.lateness.Count() > 0:
		return h.problem(stopped, " has stopped in this process", "Its Run has returned, so only other processes run its jobs")
	}
	return nil
}

func (h health) lostLeases() *problem {
	if n := h.recent.rise(refusedCounter); n > 0 {
		return h.problem(losingLeases, " is losing leases", plural(n, "run")+" in this process did not count "+h.lately())
	}
	return nil
}
