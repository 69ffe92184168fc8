package sched_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tocklib/tock/sched"
)

type keys = []sched.TaskOption

// eitherOrder runs test with a task's keys as given, and reversed.
func eitherOrder(t *testing.T, test func(t *testing.T, j *journal, order func(...sched.TaskOption) keys)) {
	for _, reversed := range []bool{false, true} {
		t.Run(fmt.Sprint("reversed ", reversed), func(t *testing.T) {
			inBubble(t, func(t *testing.T, j *journal) {
				test(t, j, func(opts ...sched.TaskOption) keys {
					if reversed {
						slices.Reverse(opts)
					}
					return opts
				})
			})
		})
	}
}

func TestAllKeysAreChargedAtOneInstant(t *testing.T) {
	eitherOrder(t, func(t *testing.T, j *journal, order func(...sched.TaskOption) keys) {
		g, tenants := limited(t, sched.Limit{Every: sec})
		account := sched.NewLimiter[int](g, sched.Limit{Every: sec, Burst: 100})
		account.Hold(0, 30*sec)
		for range 3 {
			g.Go(0, j.task("a", 0, nil), order(tenants.Key("a"), account.Key(0))...)
		}
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "a@30s", "a@31s", "a@32s")
	})
}

func TestWaitingTaskIsInNobodysWay(t *testing.T) {
	eitherOrder(t, func(t *testing.T, j *journal, order func(...sched.TaskOption) keys) {
		g, tenants := limited(t, sched.Limit{Running: 1}, sched.WithWorkers(1))
		hosts := sched.NewLimiter[string](g, sched.Limit{Running: 1})
		hosts.Hold("down", time.Hour)
		g.Go(0, j.task("down", 0, nil), order(tenants.Key("a"), hosts.Key("down"))...)
		g.Go(0, j.task("up", sec, nil), order(tenants.Key("a"), hosts.Key("up"))...)
		g.Go(0, j.task("no host", sec, nil), tenants.Key("a"))
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "up@0s", "no host@1s", "down@1h0m0s")
	})
}

func TestTenantsTakeTurnsAtASharedLimit(t *testing.T) {
	for _, limit := range []sched.Limit{{Every: sec}, {Running: 1}} {
		eitherOrder(t, func(t *testing.T, _ *journal, order func(...sched.TaskOption) keys) {
			g, tenants := limited(t, sched.Limit{})
			account := sched.NewLimiter[int](g, limit)
			account.Hold(0, sec)
			started := ""
			for _, tenant := range "aaaabbbcc" {
				g.Go(0, func(context.Context) error {
					started += string(tenant)
					time.Sleep(sec / 2)
					return nil
				}, order(tenants.Key(string(tenant)), account.Key(0))...)
			}
			is(t, "Wait", g.Wait(), nil)
			equal(t, "order", started, "abcabcaba")
		})
	}
}

func TestTenantGainsNoTurnsByHavingManyKeys(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *journal) {
		g, tenants := limited(t, sched.Limit{})
		users, account := sched.NewLimiter[int](g, sched.Limit{}), sched.NewLimiter[int](g, sched.Limit{Running: 1})
		account.Hold(0, sec)
		started := ""
		for i, tenant := range "aaaaaabbb" {
			g.Go(0, func(context.Context) error { started += string(tenant); return nil },
				tenants.Key(string(tenant)), users.Key(min(i, 6)), account.Key(0))
		}
		is(t, "Wait", g.Wait(), nil)
		equal(t, "order", started, "abababaaa")
	})
}

// stream keeps some tasks with the given options pending, until the group ends.
func stream(g *sched.Group, length time.Duration, opts ...sched.TaskOption) *atomic.Int64 {
	var runs atomic.Int64
	var again func(context.Context) error
	again = func(ctx context.Context) error {
		runs.Add(1)
		g.Go(0, again, opts...)
		time.Sleep(length)
		return ctx.Err()
	}
	g.Go(0, again, opts...)
	return &runs
}

func TestTaskWithTwoBusyKeysIsNotStarved(t *testing.T) {
	for _, limits := range [][2]sched.Limit{
		{{Every: 10 * sec}, {Every: 10 * sec}},
		{{Every: 10 * sec}, {Every: 7 * sec}},
		{{Running: 1}, {Running: 1}},
		{{Running: 1}, {Every: 10 * sec}},
	} {
		eitherOrder(t, func(t *testing.T, _ *journal, order func(...sched.TaskOption) keys) {
			g, a := limited(t, limits[0])
			b := sched.NewLimiter[string](g, limits[1])
			stream(g, 10*sec, a.Key(""))
			pass(sec + 1)
			stream(g, 10*sec, b.Key(""))
			pass(sec)
			both := stream(g, 0, order(a.Key(""), b.Key(""))...)
			pass(time.Minute)
			equal(t, fmt.Sprint("starved under ", limits), both.Load() == 0, false)
			g.Stop()
			is(t, "Wait", g.Wait(), nil)
		})
	}
}

func TestSlowKeyDoesNotStallAFastOne(t *testing.T) {
	eitherOrder(t, func(t *testing.T, _ *journal, order func(...sched.TaskOption) keys) {
		g, slow := limited(t, sched.Limit{Every: time.Minute + 1})
		fast := sched.NewLimiter[string](g, sched.Limit{Every: sec})
		defer g.Stop()
		stream(g, 0, slow.Key(""))
		others, both := stream(g, 0, fast.Key("")), stream(g, 0, order(slow.Key(""), fast.Key(""))...)
		pass(time.Hour)
		if used := others.Load() + both.Load(); used < 3550 || both.Load() < 15 {
			t.Errorf("%d of the fast key's 3,600 starts were used, %d of them with the slow key", used, both.Load())
		}
	})
}

func TestCostlyTaskIsNotStarved(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g, tenants := limited(t, sched.Limit{})
		tokens := sched.NewLimiter[int](g, sched.Limit{Every: sec, Burst: 100})
		defer g.Stop()
		tokens.Adjust(0, 100)
		for _, tenant := range []string{"a", "b", "c"} {
			stream(g, 0, tenants.Key(tenant), tokens.Cost(0, 1))
		}
		g.Go(0, j.task("costly", 0, nil), tenants.Key("d"), tokens.Cost(0, 100))
		pass(200 * sec)
		j.want(t, "costly@1m43s")
	})
}

func TestCostAndAdjust(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g, tokens := limited(t, sched.Limit{Every: sec, Burst: 10})
		tokens.Adjust("a", -5) // It is full already.
		for _, cost := range []int{10, 0, 4, 4, 4} {
			g.Go(0, j.task(fmt.Sprint(cost), 0, nil), tokens.Cost("a", cost))
		}
		pass(sec)
		tokens.Adjust("a", -3)
		pass(sec)
		tokens.Adjust("a", 20)
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "10@0s", "0@0s", "4@1s", "4@25s", "4@29s")
	})
}

func TestCostAboveTheBurstIsRefused(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g, tokens := limited(t, sched.Limit{Every: sec, Burst: 10}, sched.WithErrorHandler(j.outcome("handler")), sched.WithMaxPending(1))
		g.Go(sec, fail, tokens.Cost("a", 10), sched.Retry(5, 0, 0))
		is(t, "Go", g.Go(0, fail, tokens.Cost("a", 11)).Refused(), sched.ErrTooCostly)
		_, err := g.Submit(t.Context(), 0, fail, tokens.Cost("a", 11))
		is(t, "Submit to a full group", err, sched.ErrTooCostly)
		tokens.SetLimit("a", sched.Limit{Every: sec, Burst: 9})
		is(t, "Wait", g.Wait(), nil)
		tokens.SetLimit("no rate", sched.Limit{Running: 1})
		g.Go(0, j.task("no rate", 0, nil), tokens.Cost("no rate", 1000))
		is(t, "Wait", g.Wait(), nil)
		tooCostly := "handler:" + sched.ErrTooCostly.Error()
		j.want(t, tooCostly+"@0s", tooCostly+"@1s", "no rate@1s")
	})
}

func TestChangesOfLimitCreateNoStartsAndTakeNone(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *journal) {
		g, l := limited(t, sched.Limit{Every: time.Hour})
		defer g.Stop()
		started := func(key string, bursts ...int) uint64 {
			before := g.Stats().Done
			for range 200 {
				g.Go(1, succeed, l.Key(key))
			}
			for _, burst := range bursts {
				l.SetLimit(key, sched.Limit{Every: time.Hour, Burst: burst})
				pass(sec)
			}
			return g.Stats().Done - before
		}
		equal(t, "starts while the burst alternates", started("a", slices.Repeat([]int{10, 5}, 20)...), 10)
		for _, burst := range []int{1, 5, 20} {
			key := fmt.Sprint(burst)
			l.SetLimit(key, sched.Limit{Every: time.Hour, Burst: 10})
			g.Go(0, succeed, l.Cost(key, 3))
			pass(0)
			equal(t, "starts of the 7 that were saved", started(key, burst), uint64(min(burst, 7)))
		}
	})
}

func TestPriorityOrdersWhatIsDue(t *testing.T) {
	for name, c := range map[string]struct {
		workers int
		keys    func(l, tenants *sched.Limiter[string], name string) keys
	}{
		"for a worker":           {1, func(_, _ *sched.Limiter[string], _ string) keys { return nil }},
		"for a worker with keys": {1, func(_, tenants *sched.Limiter[string], name string) keys { return keys{tenants.Key(name)} }},
		"within a key":           {10, func(l, _ *sched.Limiter[string], _ string) keys { return keys{l.Key("")} }},
		"at a shared key":        {10, func(l, tenants *sched.Limiter[string], name string) keys { return keys{tenants.Key(name), l.Key("")} }},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, j *journal) {
				g, l := limited(t, sched.Limit{Running: 1}, sched.WithWorkers(c.workers))
				tenants := sched.NewLimiter[string](g, sched.Limit{})
				add := func(name string, d time.Duration, priority int) {
					g.Go(d, j.task(name, 10*sec, nil), append(c.keys(l, tenants, name), sched.Priority(priority))...)
				}
				add("running", 0, -9)
				pass(0)
				add("low", 0, -1)
				add("usual", sec, 0)
				add("usual too", 2*sec, 0)
				add("high", 3*sec, 1)
				add("highest", 4*sec, 2)
				add("not due", 35*sec, 3)
				is(t, "Wait", g.Wait(), nil)
				j.want(t, "running@0s", "highest@10s", "high@20s", "usual@30s", "not due@40s", "usual too@50s", "low@1m0s")
			})
		})
	}
}

func TestPriorityPassesABacklogOfPlainTasks(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g := sched.New(t.Context(), sched.WithWorkers(1))
		var order strings.Builder
		var plain []sched.Task
		g.Go(0, j.task("busy", 10*sec, nil))
		pass(0)
		for _, name := range "abcd" {
			plain = append(plain, g.DelayJob(0, jobFunc(func() { order.WriteRune(name); time.Sleep(sec) })))
		}
		g.Go(0, func(context.Context) error { order.WriteString("-"); return nil }, sched.Priority(-1))
		g.Repeat(until(5*sec, j.start.Add(5*sec)), func(context.Context) error { order.WriteString("+"); return nil }, sched.Priority(1))
		pass(10*sec + sec/2)
		equal(t, "overdue", g.Stats().Overdue, 10*sec+sec/2)
		equal(t, "Abort, Cancel and Reset", [3]bool{plain[0].Abort(), plain[1].Cancel(), plain[2].Reset(time.Hour)}, [3]bool{false, true, true})
		is(t, "Wait", g.Wait(), nil)
		equal(t, "order", order.String(), "+ad-c")
	})
}

func TestFloodThatComesDueLaterPutsFewAheadOfOthers(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *journal) {
		g, l := limited(t, sched.Limit{Every: time.Hour}, sched.WithWorkers(1))
		defer g.Stop()
		for range 20_000 {
			g.Go(sec, succeed, l.Key("flood"))
		}
		g.Go(sec, func(context.Context) error {
			equal(t, "the flood was dealt with first", g.Stats().Held > 100, false)
			return nil
		}, l.Key("other"))
		pass(sec)
		equal(t, "held and done", [2]int{g.Stats().Held, int(g.Stats().Done)}, [2]int{19_999, 2})
	})
}

func TestFullKeyLeavesRoomForOthers(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g, hosts := limited(t, sched.Limit{Every: 10 * sec}, sched.WithMaxPending(10), ignoreErrors())
		hosts.SetMaxPending(2)
		hosts.Hold("slow", 10*sec)
		submit := func(name, host string) {
			go func() {
				_, err := g.Submit(t.Context(), 0, j.task(name, 0, nil), hosts.Key(host))
				j.outcome(name)(err)
			}()
			pass(0)
		}
		for _, name := range []string{"1", "2", "3", "4", "5", "6"} {
			submit(name, "slow")
		}
		is(t, "Go", g.Go(0, fail, hosts.Key("slow")).Refused(), sched.ErrFull)
		submit("other", "fast")
		pass(15 * sec)
		hosts.SetMaxPending(3)
		pass(sec)
		is(t, "Shutdown", g.Shutdown(t.Context()), nil)
		const stopped = ":sched: group has stopped@16s"
		j.want(t, "1:<nil>@0s", "2:<nil>@0s", "other:<nil>@0s", "other@0s", "3:<nil>@10s", "4:<nil>@15s", "5"+stopped, "6"+stopped,
			"1@10s", "2@20s", "3@30s", "4@40s")
	})
}

func TestHoldOnOneKeyFreesThePlaceKeptAtAnother(t *testing.T) {
	inBubble(t, func(t *testing.T, j *journal) {
		g, a := limited(t, sched.Limit{Running: 1})
		b := sched.NewLimiter[string](g, sched.Limit{Running: 1})
		g.Go(0, j.task("b", 10*sec, nil), b.Key(""))
		pass(0)
		g.Go(0, j.task("both", 0, nil), a.Key(""), b.Key("")) // waits for b, for a, and for b again
		g.Go(0, j.task("b", 30*sec, nil), b.Key(""))
		g.Go(0, j.task("a", 20*sec, nil), a.Key(""))
		g.Go(0, j.task("a", 0, nil), a.Key(""))
		pass(25 * sec)
		b.Hold("", time.Minute)
		is(t, "Wait", g.Wait(), nil)
		j.want(t, "b@0s", "a@0s", "b@10s", "a@25s", "both@1m25s")
	})
}
