package durable

import (
	"cmp"
	"encoding/json"
	"time"
	"unicode/utf8"

	"github.com/tocklib/tock/durable/internal/store"
)

const (
	maxErrorText = 256 << 10
	maxFailures  = 10
)

// A Failure is a run that failed or crashed.
type Failure struct {
	Time   time.Time // when it ended, or was found to have crashed
	Worker string
	Error  string // up to 1 KiB
	Cut    bool   // Error is only the start of the text
	Number int    // 1 for the job's first failure
}

// A storedFailure is an element of the JSON array in which a store keeps a job's
// failures. It is part of the stored format.
type storedFailure struct {
	Time   int64  `json:"time"` // in microseconds since 1970
	Worker string `json:"worker"`
	Error  []byte `json:"error"` // need not be valid text
	// Format 2 has neither of these.
	Cut    bool `json:"cut,omitempty"`
	Number int  `json:"n,omitempty"`
}

// decodeFailures returns nil for a history that was not written by
// appendFailure, which is no reason to hold up its job.
func decodeFailures(history []byte) []Failure {
	var failures []Failure
	for _, f := range unmarshalFailures(history) {
		failures = append(failures, Failure{time.UnixMicro(f.Time).UTC(), f.Worker, string(f.Error), f.Cut, f.Number})
	}
	return failures
}

func unmarshalFailures(history []byte) []storedFailure {
	if len(history) == 0 {
		return nil
	}
	var stored []storedFailure
	if json.Unmarshal(history, &stored) != nil {
		return nil
	}
	for i := range stored {
		stored[i].Number = cmp.Or(stored[i].Number, i+1)
	}
	return stored
}

// appendFailure returns a history with a failure added, and the oldest dropped if it is full.
func appendFailure(history []byte, at time.Time, worker, text string) []byte {
	stored, number := unmarshalFailures(history), 1
	if len(stored) > 0 {
		number += stored[len(stored)-1].Number
	}
	stored = append(stored, storedFailure{at.UnixMicro(), worker, cut(text, store.BriefError), len(text) > store.BriefError, number})
	history, _ = json.Marshal(stored[max(len(stored)-maxFailures, 0):]) // these types always encode
	return history
}

// cut returns up to n bytes of text, without splitting a character.
func cut(text string, n int) []byte {
	if len(text) <= n {
		return []byte(text)
	}
	for end := n; end > n-utf8.UTFMax; end-- {
		if utf8.RuneStart(text[end]) {
			return []byte(text[:end])
		}
	}
	return []byte(text[:n])
}
