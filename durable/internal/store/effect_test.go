package store

import (
	"errors"
	"fmt"
	"testing"
)

func TestEachActionInEachState(t *testing.T) {
	names := map[Effect]string{Requeue: "requeue", MarkCanceled: "cancel", MarkAborted: "abort", Remove: "remove"}
	refusals := map[error]string{ErrRunning: "(running)", ErrFinished: "(finished)"}
	for action, want := range map[Action]string{
		Retry:  "[requeue (running) requeue requeue requeue] in [waiting done dead canceled]",
		Cancel: "[cancel (running) (finished) (finished) (finished)] in [waiting]",
		Abort:  "[cancel abort (finished) (finished) (finished)] in [waiting running]",
		Delete: "[remove (running) remove remove remove] in [waiting done dead canceled]",
	} {
		var effects []string
		for _, state := range []string{Waiting, Running, Done, Dead, Canceled} {
			job := &Record{State: state}
			effect, err := action.Decide(Ref{Version: job.Version()}, job)
			effects = append(effects, names[effect]+refusals[err])
			if _, err := action.Decide(Ref{Version: job.Version() + 1}, job); !errors.Is(err, ErrChanged) {
				t.Errorf("action %d on a %s job that has changed: %v", action, state, err)
			}
		}
		if got := fmt.Sprint(effects, " in ", action.States()); got != want {
			t.Errorf("action %d:\n got %s\nwant %s", action, got, want)
		}
	}
}

func TestEachOutcomeUnderEachMark(t *testing.T) {
	for state, want := range map[string][4]string{
		Done:     {Done, Done, Done, Done},
		Dead:     {Dead, Dead, Canceled, Canceled},
		Waiting:  {Waiting, Canceled, Canceled, Canceled},
		Canceled: {Canceled, Canceled, Canceled, Canceled},
	} {
		o := Outcome{State: state}
		if got := [4]string{o.StateOf(false, false), o.StateOf(true, false), o.StateOf(false, true), o.StateOf(true, true)}; got != want {
			t.Errorf("%s with no mark, superseded, aborted and both: %v", state, got)
		}
	}
}
