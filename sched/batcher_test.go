package sched_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tocklib/tock/sched"
)

// flush returns a function that notes its key and values, takes d, and returns err.
func (j *journal) flush(d time.Duration, err error) func(context.Context, string, []int) error {
	return func(ctx context.Context, key string, values []int) error {
		return j.task(fmt.Sprint(key, values), d, err)(ctx)
	}
}

func addAll(t *testing.T, b *sched.Batcher[string, int], key string, values ...int) {
	t.Helper()
	for _, v := range values {
		is(t, "Add", b.Add(key, v), nil)
	}
}

func TestBatchIsFlushedWhenFullOrOld(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context())
		b := sched.NewBatcher(g, 3, 10*sec, j.flush(2*sec, nil))
		addAll(t, b, "a", 1, 2, 3, 4, 5, 6, 7)
		addAll(t, b, "b", 1)
		pass(9 * sec)
		addAll(t, b, "b", 2)
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "a[1 2 3]@0s", "a[4 5 6]@2s", "a[7]@10s", "b[1 2]@10s")
	})
}

func TestBatchesKeepTheirOrderThroughRetriesAndLimits(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g, l := limited(t, sched.Limit{Every: sec}, sched.WithErrorHandler(j.outcome("handler")), sched.WithMaxPending(2))
		b := sched.NewBatcher(g, 2, 0, j.flush(0, sched.RetryAfter(errBoom, 5*sec)), sched.Retry(2, 0, 0), l.Key(""))
		addAll(t, b, "a", 1)
		pass(sec)
		addAll(t, b, "a", 2)
		pass(sec)
		addAll(t, b, "a", 3)
		is(t, "Add to a full group", b.Add("a", 4), sched.ErrFull)
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "a[1]@0s", "a[1]@5s", "handler:batch of 1 for a: boom@5s", "a[2 3]@6s", "a[2 3]@11s", "handler:batch of 2 for a: boom@11s")
	})
}

func TestShutdownFlushesAtOnce(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context())
		b := sched.NewBatcher(g, 2, time.Hour, j.flush(sec, nil))
		addAll(t, b, "a", 1, 2, 3)
		addAll(t, b, "b", 4)
		is(t, "Shutdown", g.Shutdown(t.Context()), nil)
		is(t, "Add", b.Add("a", 5), sched.ErrStopped)
		j.want(t, "a[1 2]@0s", "b[4]@0s", "a[3]@1s")
	})
}

func TestDroppedBatchesAreReported(t *testing.T) {
	for _, ending := range []string{"Stop", "group's context", "own context", "failure"} {
		for _, listener := range []string{"OnDone", "handler", "Wait"} {
			if ending == "failure" && listener == "handler" {
				continue // The group would carry on.
			}
			t.Run(ending+" to "+listener, func(t *testing.T) {
				inBubble(t, func(t *testing.T, j *journal) { testDroppedBatches(t, j, ending, listener) })
			})
		}
	}
}

func testDroppedBatches(t *testing.T, j *journal, ending, listener string) {
	var report func(error)
	report = func(err error) {
		if all, ok := err.(interface{ Unwrap() []error }); ok {
			for _, part := range all.Unwrap() {
				report(part)
			}
		} else if lost, ok := errors.AsType[*sched.BatchError[string, int]](err); ok {
			j.note(fmt.Sprint("lost ", lost.Key, lost.Values))
		}
	}
	parent, cancelParent := context.WithCancel(t.Context())
	defer cancelParent()
	own, cancelOwn := context.WithCancel(t.Context())
	defer cancelOwn()
	g := sched.New(parent, map[string][]sched.Option{"handler": {sched.WithErrorHandler(report)}}[listener]...)
	opts := keys{sched.Context(own)}
	if listener == "OnDone" {
		opts = append(opts, sched.OnDone(report))
	}
	b := sched.NewBatcher(g, 2, time.Hour, j.flush(time.Minute, nil), opts...)
	addAll(t, b, "a", 1, 2, 3, 4, 5)
	addAll(t, b, "b", 6)
	pass(0)
	map[string]func(){"Stop": g.Stop, "group's context": cancelParent, "own context": cancelOwn, "failure": func() { g.Go(0, fail) }}[ending]()
	pass(0)
	is(t, "Add", b.Add("b", 7), sched.ErrStopped)
	report(g.Wait())
	want := "a[1 2]@0s,lost a[3 4]@0s,lost a[5]@0s,lost b[6]@0s"
	if listener == "Wait" {
		want = "a[1 2]@0s,lost a[3 4]@1m0s,lost a[5]@1m0s,lost b[6]@1m0s"
	}
	j.want(t, strings.Split(want, ",")...)
}

func TestWaitHasEveryDroppedBatchButPrintsOnlyAFew(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *journal) {
		const keys = 1000
		g := sched.New(t.Context())
		b := sched.NewBatcher(g, 10, time.Hour, func(context.Context, int, []int) error { return nil })
		for key := range keys {
			is(t, "Add", b.Add(key, key), nil)
		}
		g.Stop()
		err := g.Wait()
		equal(t, "errors", len(err.(interface{ Unwrap() []error }).Unwrap()), keys)
		equal(t, "the text is short", len(err.Error()) < 1000, true)
	})
}
