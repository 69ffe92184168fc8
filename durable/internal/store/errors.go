package store

import (
	"errors"
	"fmt"
)

// The errors that package durable exports.
var (
	ErrInvalid   = errors.New("invalid argument")
	ErrNotFound  = errors.New("no such job")
	ErrRunning   = errors.New("the job is running")
	ErrFinished  = errors.New("the job has finished")
	ErrChanged   = errors.New("the job has changed since it was read")
	ErrKeyInUse  = errors.New("another job with its key is waiting or running")
	ErrAmbiguous = errors.New("several tenants have one of that name; choose one with OfTenant")
	ErrLeaseLost = errors.New("the job's lease was lost")
	ErrAborted   = errors.New("the job was aborted")
	ErrNoQueue   = errors.New("the database holds no job queue")
	ErrOldFormat = errors.New("the queue needs an upgrade")
	ErrClosed    = errors.New("the store is closed")
)

// ErrCannotWatch comes from [Worker.Watch], wrapped with the reason.
var ErrCannotWatch = errors.New("the store cannot announce new jobs")

// Format is the format of the tables that this release reads and writes.
const Format = 3

// CheckFormat returns why a queue of that format cannot be used as it is, or nil.
func CheckFormat(format int) error {
	switch {
	case format == 0:
		return ErrNoQueue
	case format < Format:
		return oldFormatError(format)
	case format > Format:
		return fmt.Errorf("the queue has format %d, from a newer release of tock, and this one knows format %d: upgrade this program", format, Format)
	}
	return nil
}

// An oldFormatError is [ErrOldFormat] for a queue of that format.
type oldFormatError int

func (e oldFormatError) Error() string {
	return fmt.Sprintf(`%v from format %d to %d: stop the processes that use it, take a backup, and run "tockjobs migrate"`,
		ErrOldFormat, e.Found(), Format)
}

func (oldFormatError) Unwrap() error { return ErrOldFormat }

// Found returns the format, from which "tockjobs migrate --print" starts.
func (e oldFormatError) Found() int { return int(e) }

// Invalidf returns an error that has the given text alone, and is [ErrInvalid].
func Invalidf(format string, args ...any) error { return invalidError{fmt.Errorf(format, args...)} }

type invalidError struct{ error }

func (e invalidError) Unwrap() []error { return []error{ErrInvalid, e.error} }
