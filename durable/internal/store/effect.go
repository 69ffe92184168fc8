package store

import "slices"

// This file is the one table of what happens to a job.
//
//	an action     waiting       running       finished
//	Retry         Requeue       ErrRunning    Requeue
//	Cancel        MarkCanceled  ErrRunning    ErrFinished
//	Abort         MarkCanceled  MarkAborted   ErrFinished
//	Delete        Remove        ErrRunning    Remove
//
//	an outcome    no mark       superseded    aborted
//	Done          Done          Done          Done
//	Dead          Dead          Dead          Canceled
//	Waiting       Waiting       Canceled      Canceled
//	Canceled      Canceled      Canceled      Canceled

// An Action is what an operator asks of a job.
type Action int

// The actions.
const (
	Retry Action = iota
	Cancel
	Abort
	Delete
)

// An Effect is what a backend does to a job's row.
type Effect int

// The effects.
const (
	// Requeue makes a job waiting and due now, unless it is waiting and due already.
	// Its Instant becomes now if it was later. It has no attempts, crashes or result, is
	// neither superseded nor aborted, and does not expire. It keeps its error and
	// failures. A finished job with After is blocked again if that batch is open. A
	// finished job whose key has a current job is left alone, with [ErrKeyInUse].
	Requeue Effect = iota + 1
	// MarkCanceled makes a job canceled, and finished now.
	MarkCanceled
	// MarkAborted leaves a job running, marked for [Worker.Aborted] and [Outcome.StateOf].
	MarkAborted
	// Remove deletes a job.
	Remove
)

var effects = [...]map[string]Effect{
	Retry:  {Waiting: Requeue, Done: Requeue, Dead: Requeue, Canceled: Requeue},
	Cancel: {Waiting: MarkCanceled},
	Abort:  {Waiting: MarkCanceled, Running: MarkAborted},
	Delete: {Waiting: Remove, Done: Remove, Dead: Remove, Canceled: Remove},
}

// States returns the states in which the action has an effect.
func (a Action) States() []string {
	return slices.DeleteFunc([]string{Waiting, Running, Done, Dead, Canceled}, func(state string) bool { return effects[a][state] == 0 })
}

// A Ref names the job that an action is for.
type Ref struct {
	ID int64
	// Version, unless zero, is the [Record.Version] that the job must still have.
	Version int64
	// Newest leaves a finished job alone, with [ErrChanged], if a job of its key has a
	// higher ID. It is set only for [Retry], and the backend checks it.
	Newest bool
}

// Decide returns what the action does to a job, or why it does nothing. It reads only
// the fields that [Record.Version] does.
func (a Action) Decide(ref Ref, job *Record) (Effect, error) {
	switch effect := effects[a][job.State]; {
	case ref.Version != 0 && ref.Version != job.Version():
		return 0, ErrChanged
	case effect != 0:
		return effect, nil
	case job.State == Running:
		return 0, ErrRunning
	}
	return 0, ErrFinished
}

// StateOf returns the state in which the outcome leaves a job with those marks.
func (o *Outcome) StateOf(superseded, aborted bool) string {
	if o.State == Waiting && superseded || o.State != Done && aborted {
		return Canceled
	}
	return o.State
}

// IsPlainSuccess reports whether the outcome is the common one. That is the same for
// all jobs, and so can be stored for many at once.
func (o *Outcome) IsPlainSuccess() bool {
	return o.State == Done && o.Attempts == 1 && o.Crashes == 0 && o.Error == nil && o.Failures == nil && o.Result == nil
}
