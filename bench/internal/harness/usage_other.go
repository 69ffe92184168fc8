//go:build !unix && !windows

package harness

// Used returns the process's usage so far, which this system does not count.
func Used() Usage { return Usage{} }
