package display

import (
	"context"
	"errors"

	"github.com/tocklib/tock/sched"
)

// EndedByFailure reports whether a failure has ended a group. One whose context has
// ended has an error too, but was stopped on purpose.
func EndedByFailure(st *sched.Stats) bool {
	byContext := errors.Is(st.Err, context.Canceled) || errors.Is(st.Err, context.DeadlineExceeded)
	return st.Ended && st.Err != nil && (!byContext || errors.Is(st.Err, st.LastFailure.Err))
}
