//go:build !unix

package soak

import (
	"testing"
	"time"
)

// runInPausedChild does nothing where no signal stops a process.
func runInPausedChild(*testing.T, time.Duration) bool { return false }
