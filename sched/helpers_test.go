package sched_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/tocklib/tock/internal/leaktest"
	"github.com/tocklib/tock/sched"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

const sec = time.Second

var errBoom = errors.New("boom")

func nop()                          {}
func succeed(context.Context) error { return nil }
func fail(context.Context) error    { return errBoom }

// block runs until its context ends.
func block(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

// pass lets d of fake time go by, and all that it sets off.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func is(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func panics(t *testing.T, want string, f func()) {
	t.Helper()
	defer func() {
		t.Helper()
		if got := fmt.Sprint(recover()); !strings.HasPrefix(got, "sched: ") || !strings.Contains(got, want) {
			t.Errorf("panic %q, want one from sched about %q", got, want)
		}
	}()
	f()
}

func liveHeap() int64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

// awaitCollected waits until nothing refers to g. One collection may not do, as the
// runtime lets go of a stopped timer only when it next tidies its heap.
func awaitCollected(t *testing.T, g weak.Pointer[sched.Group]) {
	t.Helper()
	for start := time.Now(); g.Value() != nil; runtime.GC() {
		if time.Since(start) > 30*sec {
			t.Fatal("something holds on to an idle group")
		}
		time.Sleep(time.Millisecond)
	}
}

// A journal records what happens and when, as "name@time".
type journal struct {
	mu      sync.Mutex
	start   time.Time
	entries []string
}

// inBubble runs test on fake time, with a journal.
func inBubble(t *testing.T, test func(*testing.T, *journal)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, &journal{start: time.Now()}) })
}

func (j *journal) note(name string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, fmt.Sprint(name, "@", time.Since(j.start)))
}

// plain returns a task that notes its start.
func (j *journal) plain(name string) func() { return func() { j.note(name) } }

// task returns a task that notes its start, takes d, and returns err.
func (j *journal) task(name string, d time.Duration, err error) func(context.Context) error {
	return func(context.Context) error {
		j.note(name)
		time.Sleep(d)
		return err
	}
}

// outcome returns a function that notes the error it is given.
func (j *journal) outcome(name string) func(error) {
	return func(err error) { j.note(fmt.Sprint(name, ":", err)) }
}

// want checks the journal. Entries of one instant may be in any order.
func (j *journal) want(t *testing.T, entries ...string) {
	t.Helper()
	j.mu.Lock()
	defer j.mu.Unlock()
	if !slices.Equal(slices.Sorted(slices.Values(j.entries)), slices.Sorted(slices.Values(entries))) {
		t.Errorf("journal is\n\t%s\nwant\n\t%s", strings.Join(j.entries, "\n\t"), strings.Join(entries, "\n\t"))
	}
}
