// Package leaktest finds goroutines that tests have left behind.
package leaktest

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"
)

// patience is how long a goroutine may take to end.
const patience = 10 * time.Second

// Main is the whole of a TestMain that fails if goroutines outlive the tests.
func Main(m *testing.M) {
	before := Now()
	status := m.Run()
	if status == 0 {
		if leaked := before.leaked(); leaked != "" {
			fmt.Fprintln(os.Stderr, "goroutines outlived the tests:\n\n"+leaked)
			status = 1
		}
	}
	os.Exit(status)
}

// Goroutines are the stacks of goroutines, by their numbers.
type Goroutines map[string]string

// Now returns the goroutines that exist.
func Now() Goroutines {
	var dump []byte
	for size := 1 << 16; len(dump) == cap(dump); size *= 2 {
		dump = make([]byte, size)
		dump = dump[:runtime.Stack(dump, true)]
	}
	all := Goroutines{}
	for stack := range bytes.SplitSeq(dump, []byte("\n\n")) {
		number, _, _ := bytes.Cut(stack, []byte(" ["))
		all[string(number)] = string(stack)
	}
	return all
}

// Check fails the test unless every goroutine that is not in g soon ends.
func (g Goroutines) Check(t testing.TB) {
	t.Helper()
	if leaked := g.leaked(); leaked != "" {
		t.Errorf("goroutines were left behind:\n\n%s", leaked)
	}
}

// leaked returns the stacks of the new goroutines that do not end in time.
func (g Goroutines) leaked() string {
	for pause, start := time.Millisecond, time.Now(); ; pause *= 2 {
		var stacks []string
		for number, stack := range Now() {
			// Fuzzing listens for signals, which leaves a goroutine for good.
			if _, old := g[number]; !old && !strings.Contains(stack, "os/signal.") {
				stacks = append(stacks, stack)
			}
		}
		if len(stacks) == 0 || time.Since(start) > patience {
			return strings.Join(stacks, "\n\n")
		}
		time.Sleep(pause)
	}
}
