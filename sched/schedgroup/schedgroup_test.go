package schedgroup_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tocklib/tock/sched/schedgroup"
)

// Programs may spell out the original's signatures.
var _ func(context.Context) *schedgroup.Group = schedgroup.New

var _ interface {
	Delay(time.Duration, func())
	Schedule(time.Time, func())
	Wait() error
} = (*schedgroup.Group)(nil)

func nop() {}

func mustWait(t *testing.T, g *schedgroup.Group, want error) {
	t.Helper()
	if err := g.Wait(); err != want { //nolint:errorlint // Programs compare it with ==.
		t.Errorf("Wait() = %v, want %v", err, want)
	}
}

func panicOf(f func()) (text string) {
	defer func() { text = fmt.Sprint(recover()) }()
	f()
	return ""
}

func TestTasksRunOnTimeAndWaitOutlastsThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, start := schedgroup.New(t.Context()), time.Now()
		ran := make([]time.Duration, 5)
		task := func(i int) func() {
			return func() {
				time.Sleep(time.Minute)
				ran[i] = time.Since(start) - time.Minute
			}
		}
		g.Delay(3*time.Second, task(0))
		g.Schedule(start.Add(time.Second), task(1))
		g.Delay(-time.Hour, task(2))
		g.Schedule(time.Time{}, task(3))
		g.Schedule(start.Add(time.Hour).Round(0), task(4))
		mustWait(t, g, nil)
		if want := []time.Duration{3 * time.Second, time.Second, 0, 0, time.Hour}; !slices.Equal(ran, want) {
			t.Errorf("ran at %v, want %v", ran, want)
		}
	})
}

func TestWaitWithNothingLeftReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mustWait(t, schedgroup.New(t.Context()), nil)

		g := schedgroup.New(t.Context())
		g.Delay(0, nop)
		synctest.Wait()
		mustWait(t, g, nil)
	})
}

func TestWaitReturnsWhenTheContextEndsThoughATaskIsBlocked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		g := schedgroup.New(ctx)
		messages := make(chan int)
		for i := range 2 {
			g.Delay(0, func() { messages <- i })
		}
		synctest.Wait()
		<-messages
		cancel(errors.New("a cause, which Wait does not return"))
		mustWait(t, g, context.Canceled)
		<-messages
	})
}

func TestContextEndsAWaitInProgressAndNothingMoreStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		g, start := schedgroup.New(ctx), time.Now()
		g.Delay(0, func() { time.Sleep(time.Minute) })
		g.Delay(2*time.Second, func() { t.Error("a task started after the context had ended") })
		mustWait(t, g, context.DeadlineExceeded)
		if waited := time.Since(start); waited != time.Second {
			t.Errorf("Wait returned after %v, want 1s", waited)
		}
		time.Sleep(time.Hour)
	})
}

func TestSchedulingAfterTheContextEndedIsHarmless(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		mustWait(t, schedgroup.New(ctx), context.Canceled)

		g := schedgroup.New(ctx)
		g.Delay(0, func() { t.Error("the task ran") })
		synctest.Wait()
		mustWait(t, g, context.Canceled)
	})
}

func TestMoreTasksRunAtOnceThanSchedAllowsByDefault(t *testing.T) {
	const tasks = 10_001
	g := schedgroup.New(t.Context())
	var started sync.WaitGroup
	started.Add(tasks)
	for range tasks {
		g.Delay(0, func() {
			started.Done()
			started.Wait()
		})
	}
	mustWait(t, g, nil)
}

func TestTaskMayEndItsGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, ran := schedgroup.New(t.Context()), false
		g.Delay(0, runtime.Goexit)
		g.Delay(time.Second, func() { ran = true })
		mustWait(t, g, nil)
		if !ran {
			t.Error("the next task did not run")
		}
	})
}

func TestTaskThatRacesWithWaitIsRefusedOrWaitedFor(t *testing.T) {
	for range 200 {
		g := schedgroup.New(t.Context())
		var accepted, ran atomic.Int32
		var callers sync.WaitGroup
		for range 4 {
			callers.Go(func() {
				panicOf(func() {
					g.Delay(0, func() { ran.Add(1) })
					accepted.Add(1)
				})
			})
		}
		runtime.Gosched()
		mustWait(t, g, nil)
		ranByThen := ran.Load()
		callers.Wait()
		if ranByThen != accepted.Load() {
			t.Fatalf("%d tasks were accepted, but %d had run when Wait returned", accepted.Load(), ranByThen)
		}
	}
}

func TestMisusePanicsWithTheCause(t *testing.T) {
	used := schedgroup.New(t.Context())
	mustWait(t, used, nil)
	var noContext context.Context
	const afterWait = "attempted to schedule task after Group.Wait was called"
	for _, c := range []struct {
		call func()
		want string
	}{
		{func() { used.Delay(0, nop) }, afterWait},
		{func() { used.Schedule(time.Now(), nop) }, afterWait},
		{func() { _ = used.Wait() }, "multiple calls to Group.Wait"},
		{func() { schedgroup.New(t.Context()).Delay(0, nil) }, "nil function"},
		{func() { schedgroup.New(noContext) }, "nil context"},
		{func() { new(schedgroup.Group).Delay(0, nop) }, "uninitialized Group; use New"},
	} {
		if got := panicOf(c.call); got != "schedgroup: "+c.want {
			t.Errorf("got the panic %q, want %q", got, c.want)
		}
	}
}

func TestPanicInATaskCrashesBeforeWaitReturns(t *testing.T) {
	const child = "SCHEDGROUP_TEST_PANIC"
	if os.Getenv(child) != "" {
		g := schedgroup.New(t.Context())
		g.Delay(0, func() { panic("on fire") })
		fmt.Println("Wait returned", g.Wait())
		return
	}
	if runtime.GOOS == "js" {
		t.Skip("no processes")
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), child+"=1")
	out, err := cmd.CombinedOutput()
	if err == nil || !strings.Contains(string(out), "panic: on fire") || strings.Contains(string(out), "Wait returned") {
		t.Errorf("exit: %v\n%s", err, out)
	}
}
