package main

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/durabletest"
)

// do checks that a command, whose arguments have no spaces, succeeds and says want.
func (s shell) do(command, want string) {
	s.Helper()
	s.expect(0, want, strings.Fields(command)...)
}

// drain runs the jobs of a kind that can start, and returns their tenants.
func (s shell) drain(kind string) string {
	tenants := make(chan string, 100)
	s.withQueue(func(q *durable.Queue) error {
		q.Handle(kind, func(ctx context.Context, job durable.JobInfo) error {
			tenants <- job.Tenant
			return durable.SetResult(ctx, job.Payload)
		})
		durabletest.Drain(s.T, q)
		return nil
	})
	close(tenants)
	var all []string
	for tenant := range tenants {
		all = append(all, "["+tenant+"]")
	}
	return strings.Join(all, "")
}

func TestRulesApplyToTheTenantThatIsNamed(t *testing.T) {
	onEachStore(t, func(s shell) {
		for _, flags := range []string{"--tenant ann", "--tenant bob", "--tenant cat", ""} {
			s.do("enqueue hook "+flags, "")
		}
		s.do("pause hook --tenant ann", "hook paused for tenant ann")
		s.do("hold hook 1d --tenant bob", "hook held for 24h0m0s for tenant bob")
		s.do("pause hook --no-tenant --json", `[ { "kind": "hook", "tenant": "", "result": "paused" } ]`)
		s.do("limit hook --each-tenant --rate 10/s", "hook limited to 1 every 100ms for each tenant")
		s.do("limit hook --tenant ann --running 2 --json", `{ "kind": "hook", "tenant": "ann", "result": "limited", "limit": { "running": 2,`)
		s.do("order hook", "hook ordered")
		s.do("kinds", "ORDERED EACH TENANT TENANTS PAUSED TENANTS HELD hook")
		s.do("kinds", "- - yes 1 every 100ms 2 1")
		s.do("kinds --json", `"ordered": true, "tenant_limit": { "running": 0, "every_seconds": 0.1, "burst": 0 }, "paused_tenants": 2, "held_tenants": 1`)
		s.do("tenants hook --tenant ann", "PAUSED LIMIT hook ann 1 0 0 0 1 0s yes 2 at once")
		s.do("tenants --tenant bob --json", `"paused": false, "held_until": "2`)
		if got := s.drain("hook"); got != "[cat]" {
			s.Errorf("the jobs of %s ran", got)
		}

		s.do("resume hook", `some tenants of "hook" are still paused or held`)
		s.do("hold hook 1h --json", `{ "kind": "hook", "result": "held" }`)
		s.do("resume hook --tenant bob", `"hook" as a whole is still paused or held`)
		s.do("resume hook", "hook resumed")
		if got := s.drain("hook"); got != "[bob]" {
			s.Errorf("after the holds, the jobs of %s ran", got)
		}
		s.do("pause hook --tenant anne", `tenant "anne" has no job of kind "hook"`)
		s.do("order hook --clear", "hook unordered")
		s.do("limit hook --each-tenant --clear", "hook limit removed for each tenant")
		s.do("kinds", "LIMIT TENANTS PAUSED hook")
	})
}

func TestCancelingAKeyNeverGuessesTheTenant(t *testing.T) {
	onEachStore(t, func(s shell) {
		for _, flags := range []string{"--tenant ann", "--tenant bob", ""} {
			s.do("enqueue bill --key may "+flags, "")
		}
		const cancel = "cancel --kind bill --key may "
		s.expect(1, "choose one with --tenant or --no-tenant", strings.Fields(cancel)...)
		s.expect(1, "choose one with --tenant or --no-tenant", strings.Fields(cancel+"--dry-run")...)
		s.do(cancel+"--no-tenant --dry-run", "would cancel 1 job")
		s.do(cancel+"--no-tenant", "bill may canceled")
		s.do(cancel+"--tenant ann --json", `"key": "may", "tenant": "ann", "result": "canceled"`)
		s.do("list --state waiting", "ERROR 2 waiting bill may bob")
		s.do(cancel, "bill may canceled")
	})
}

func TestCancelAndDeleteByFilterPrintTheCount(t *testing.T) {
	onEachStore(t, func(s shell) {
		s.do("enqueue sms --tenant ann", "")
		s.work("sms", 1, failToSend)
		for _, flags := range []string{"--tenant ann", "--tenant ann --batch b", "--tenant ann --batch b", "--tenant bob"} {
			s.do("enqueue mail "+flags, "")
		}
		s.do("list --retrying", "ERROR 1 waiting sms")
		s.do("cancel --tenant ann --dry-run", "would cancel 4 jobs")
		s.expect(0, `canceled 0 jobs tockjobs: warning: "ann\r" begins or ends with white space`, "cancel", "--tenant", "ann\r")
		s.expect(0, `warning: "mail " begins`, "list", "--kind", "mail ")
		s.do("cancel --retrying", "canceled 1 job")
		s.do("cancel --batch b --limit 1 --json", `{ "count": 1, "result": "canceled" }`)
		s.do("delete --state Cancelled --dry-run", "would delete 2 jobs")
		s.do("stats", "LAG 3 0 0 0 2")
		s.do("delete --tenant ann --kind mail", "deleted 3 jobs")
		s.do("stats", "LAG 1 0 0 0 1")
	})
}

func TestABatchShowsItsProgressAndAJobItsResult(t *testing.T) {
	onEachStore(t, func(s shell) {
		s.do("enqueue row --batch may --tenant ann --payload 42", "")
		s.do("enqueue slow --batch may --tenant ann --expire-after 2d", "")
		s.do("enqueue mail --after may --tenant ann", "")
		s.drain("row")
		s.do("batch may", "BATCH WAITING RUNNING DONE DEAD CANCELED RETRYING DUE LAG may 1 0 1 0 0 0 1")
		s.do("batches --json", `[ { "batch": "may", "tenant": "ann", "waiting": 1, "running": 0, "done": 1,`)
		s.do("list --batch may --newest", "TENANT BATCH DUE ATTEMPT ERROR 2 waiting slow - ann may")
		s.do("list --kind mail", "WAITS FOR DUE")
		s.do("show 1 --wait", "result 42")
		s.do("show 2", "expire after 48h0m0s")
		s.do("show 3", "waits for batch may")
		s.do("show 3 --json", `"blocked": true`)

		s.do("enqueue row --batch may", "")
		s.expect(1, "several tenants have a batch", "batch", "may")
		s.do("batch may --no-tenant", "may 1 0 0")
		s.expect(1, `no stored job is a member of the batch "mai"`, "batch", "mai")
		s.do("enqueue mail --after 2h", "for a delay, give --in")
		s.do("cancel 2", "")
		s.do("show 3", "after batch may")
	})
}

func TestARepeatThatNoWorkerFiresIsOverdue(t *testing.T) {
	onEachStore(t, func(s shell) {
		s.withQueue(func(q *durable.Queue) error {
			s.check(q.Repeat(s.Context(), "sync", "@every 1s", durable.Job{Kind: "sync", Tenant: "ann"}))
			durabletest.Advance(s.T, q, 49*time.Hour+30*time.Minute)
			return q.Repeat(s.Context(), "audit", "@yearly", durable.Job{Kind: "audit"})
		})
		s.do("repeats", "overdue by 49h")
		s.do("repeats --tenant ann --json", `"health": "overdue", "overdue_seconds": 178`)
		if out, _ := s.run(0, "repeats", "--no-tenant"); strings.Contains(out, "sync") || !strings.HasSuffix(out, " ok\n") {
			s.Errorf("the repeats without a tenant:\n%s", out)
		}
	})
}
