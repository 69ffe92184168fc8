package tockweb

import "strings"

// A state is a word or two for how something is doing. A thing may be in several.
type state int

// The states, from the worst.
const (
	unreachable state = iota
	cutOff
	endedByFailure
	stalled
	broken
	overdue
	interrupted
	failing
	withDeadJobs
	refusing
	losingLeases
	slow
	longRunning
	lagging
	late
	skipping
	held
	paused
	stopped

	active
	running
	scheduled
	idle

	stateCount
)

// stateLooks gives every state a shape and a word, so that none rests on its color.
var stateLooks = [stateCount]struct {
	word, icon, tone string
	ofMany           string // ends a sentence such as "3 kinds have dead jobs"
}{
	unreachable:    {"not answering", "broken", "bad", "are not answering"},
	cutOff:         {"cut off", "broken", "bad", "cannot work in this process"},
	endedByFailure: {"ended", "dead", "bad", "have been ended by a failure"},
	stalled:        {"stalled", "long-running", "bad", "are stalled"},
	broken:         {"broken", "broken", "bad", "cannot run"},
	overdue:        {"overdue", "lagging", "bad", "are overdue"},
	interrupted:    {"interrupted", "broken", "bad", "were interrupted"},
	failing:        {"failing", "failing", "bad", "are failing"},
	withDeadJobs:   {"dead jobs", "dead", "bad", "have dead jobs"},
	refusing:       {"refusing", "canceled", "bad", "are refusing tasks"},
	losingLeases:   {"losing leases", "failing", "bad", "are losing leases"},
	slow:           {"slow", "broken", "warn", "are slow to answer"},
	longRunning:    {"long-running", "long-running", "warn", "have a long run in progress"},
	lagging:        {"lagging", "lagging", "warn", "are behind"},
	late:           {"late", "lagging", "warn", "are late"},
	skipping:       {"skipping", "skipping", "warn", "are skipping runs"},
	held:           {"held", "paused", "held", "are held back"},
	paused:         {"paused", "paused", "held", "are paused"},
	stopped:        {"stopped", "canceled", "held", "have been stopped"},
	active:         {word: "active", icon: "running", tone: "good"},
	running:        {word: "running", icon: "running", tone: "running"},
	scheduled:      {word: "scheduled", icon: "waiting", tone: "idle"},
	idle:           {word: "idle", icon: "idle", tone: "idle"},
}

func (s state) String() string { return stateLooks[s].word }

// Icon names a symbol of icons.html.
func (s state) Icon() string { return stateLooks[s].icon }

// Tone is a CSS class.
func (s state) Tone() string { return stateLooks[s].tone }

// parseState returns the state with that word, in any case.
func parseState(word string) (state, bool) {
	for s := range stateCount {
		if strings.EqualFold(s.String(), strings.TrimSpace(word)) {
			return s, true
		}
	}
	return 0, false
}

// statesThatHold returns, from the worst, the states whose condition is true, or
// otherwise if there is none.
func statesThatHold(conditions [stateCount]bool, otherwise state) (states []state) {
	for s := range stateCount {
		if conditions[s] {
			states = append(states, s)
		}
	}
	if states == nil {
		return []state{otherwise}
	}
	return states
}

func activeIf(busy bool) state {
	if busy {
		return active
	}
	return idle
}
