package display

import (
	"time"

	"github.com/tocklib/tock/durable"
)

// States are those of a job, in the order in which they are shown.
var States = []durable.State{durable.Waiting, durable.Running, durable.Done, durable.Dead, durable.Canceled}

// Count returns how many jobs of a kind are in a state, or in any if it is empty.
func Count(k durable.KindInfo, state durable.State) int {
	switch state {
	case durable.Waiting:
		return k.Waiting
	case durable.Running:
		return k.Running
	case durable.Done:
		return k.Done
	case durable.Dead:
		return k.Dead
	case durable.Canceled:
		return k.Canceled
	}
	return k.Waiting + k.Running + k.Done + k.Dead + k.Canceled
}

// SumKinds adds the counts of kinds and keeps the worst of their other figures, so
// that an alert which any of them would raise is raised by the sum. That has no name
// and no limit.
func SumKinds(kinds ...durable.KindInfo) (sum durable.KindInfo) {
	for _, k := range kinds {
		sum.Waiting += k.Waiting
		sum.Running += k.Running
		sum.Done += k.Done
		sum.Dead += k.Dead
		sum.Canceled += k.Canceled
		sum.Due += k.Due
		sum.Retrying += k.Retrying
		sum.Lag = max(sum.Lag, k.Lag)
		sum.LongestRunning = max(sum.LongestRunning, k.LongestRunning)
		sum.Paused = sum.Paused || k.Paused
		sum.PausedTenants += k.PausedTenants
		sum.HeldTenants += k.HeldTenants
		if k.HeldUntil.After(sum.HeldUntil) {
			sum.HeldUntil = k.HeldUntil
		}
	}
	return sum
}

// A RepeatHealth is one word for how a repeat is doing.
type RepeatHealth string

// The healths of a repeat, from the worst.
const (
	RepeatBroken  RepeatHealth = "broken"  // no job can be made of it
	RepeatOverdue RepeatHealth = "overdue" // its instant has passed, and no worker has enqueued its job
	RepeatFailing RepeatHealth = "failing" // its latest run failed
	RepeatOK      RepeatHealth = "ok"
)

// RepeatGrace is how long after its instant a repeat is overdue. Workers that
// restart take some of that time.
const RepeatGrace = time.Minute

// HealthOf judges a repeat.
func HealthOf(r durable.RepeatInfo) RepeatHealth {
	switch {
	case r.Error != "":
		return RepeatBroken
	case r.Overdue > RepeatGrace:
		return RepeatOverdue
	case r.Failures > 0:
		return RepeatFailing
	}
	return RepeatOK
}

// HasEnded reports whether a repeat's spec has no more instants.
func HasEnded(r durable.RepeatInfo) bool { return r.Next.Year() == 9999 }
