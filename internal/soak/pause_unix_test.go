//go:build unix

package soak

import (
	"flag"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

const childMark = "TOCK_SOAK_CHILD"

// runInPausedChild runs the test in a child process, which it keeps stopping and
// continuing, and returns true. In that child it returns false. The child runs for up to
// the given time between two stops.
func runInPausedChild(t *testing.T, between time.Duration) bool {
	if os.Getenv(childMark) != "" {
		go func() { // so as not to outlive a parent that is killed
			_, _ = io.Copy(io.Discard, os.Stdin)
			os.Exit(1)
		}()
		return false
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	child := exec.Command(self, "-test.run=^"+t.Name()+"$", "-test.v")
	flag.Visit(func(f *flag.Flag) {
		if strings.HasPrefix(f.Name, "soak.") {
			child.Args = append(child.Args, "-"+f.Name+"="+f.Value.String())
		}
	})
	child.Env = append(os.Environ(), childMark+"=1")
	child.Stdout, child.Stderr = t.Output(), t.Output()
	if _, err := child.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan error)
	go func() { exited <- child.Wait() }()

	random := rand.New(rand.NewPCG(*seed, ^uint64(0)))
	upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
	for pauses := 0; ; {
		select {
		case err := <-exited:
			if err != nil {
				t.Errorf("the child: %v", err)
			}
			t.Logf("the process was stopped and continued %d times", pauses)
			return true
		case <-time.After(upTo(between)):
		}
		// A signal fails only if the child has exited, which the next turn sees.
		if child.Process.Signal(syscall.SIGSTOP) == nil {
			time.Sleep(upTo(100 * time.Millisecond))
			_ = child.Process.Signal(syscall.SIGCONT)
			pauses++
		}
	}
}
