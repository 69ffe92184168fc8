// Package copies has mistakes that go vet must report.
package copies

import "github.com/tocklib/tock"

func timer(tock.Timer)       {}
func deadline(tock.Deadline) {}
