package durable

import (
	"slices"
	"strings"

	"github.com/tocklib/tock/durable/internal/store"
)

// A State is where a job is in its life.
type State string

// The states. The last three are final, unless [Queue.Retry] is called.
const (
	Waiting  State = "waiting"  // for its time, a worker, a rule, its key or a batch
	Running  State = "running"  // under a lease
	Done     State = "done"     // its handler returned nil, or completed it in a transaction
	Dead     State = "dead"     // it failed for good, or too many workers died with it
	Canceled State = "canceled" // by a call, by expiry, or by a replacement that superseded its retry
)

var states = []State{Waiting, Running, Done, Dead, Canceled}

// MarshalText returns the state's name.
func (s State) MarshalText() ([]byte, error) { return []byte(s), nil }

// UnmarshalText reads a state's name, in any case and with any space around it. It
// accepts the spelling "cancelled". Empty text is the empty State, which in a [Filter]
// matches any.
func (s *State) UnmarshalText(text []byte) error {
	state := State(strings.ToLower(strings.TrimSpace(string(text))))
	if state == "cancelled" {
		state = Canceled
	}
	if state != "" && !slices.Contains(states, state) {
		return unknownState(string(text))
	}
	*s = state
	return nil
}

func unknownState(name string) error {
	return store.Invalidf("unknown state %.40q; the states are waiting, running, done, dead and canceled", name)
}
