package sqlite

import (
	"flag"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/internal/store"
)

var screenJobs = flag.Int("sqlite.jobs", 1_000_000, "how many jobs BenchmarkScreens stores")

// BenchmarkScreens times the queries of the web page and of tockjobs on large queues.
func BenchmarkScreens(b *testing.B) {
	// These give a job's kind, tenant, batch, state and due time in terms of its number i.
	for _, queue := range [][6]string{
		{"backlog", `'k0'`, `''`, `'b'`, `'waiting'`, `i`},
		{"tenants", `'k0'`, `'t' || (i % 5000)`, `''`, `'waiting'`, `i`},
		{"many-tenants", `'k0'`, `'t' || (i % 50000)`, `''`, `'waiting'`, `i`},
		{"mixed", `'k' || (i % 20)`, `'t' || (i % 499)`, `iif(i % 7, '', 'b')`, `iif(i % 3, 'done', iif(i % 9, 'waiting', 'dead'))`, `i * 1e10`},
	} {
		b.Run(queue[0], func(b *testing.B) {
			f, ctx := openFile(b, filepath.Join(b.TempDir(), "jobs.db")), b.Context()
			f.sql(fmt.Sprintf(`WITH RECURSIVE numbers (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM numbers WHERE i < ?)
				INSERT INTO tock_jobs (kind, tenant, batch, state, due_at, ended_at, key, stored_at, max_attempts, payload)
				SELECT %s, %s, %s, %s, %s, iif(%[4]s = 'waiting', NULL, i), '', ?, 0, zeroblob(50) FROM numbers`,
				queue[1], queue[2], queue[3], queue[4], queue[5]), *screenJobs, now().UnixMicro())
			f.rebuild()
			run := func(name string, query func() error) {
				b.Run(name, func(b *testing.B) {
					for b.Loop() {
						must(b, query())
					}
				})
			}
			run("kinds", func() error { return errorOf(f.Kinds(ctx)) })
			run("tenants", func() error { return errorOf(f.Tenants(ctx, "", store.Scope{})) })
			run("batches", func() error { return errorOf(f.Batches(ctx, "", store.Scope{})) })
			for name, filter := range map[string]store.Filter{
				"waiting": {State: store.Waiting}, "dead": {State: store.Dead}, "kind": {Kind: "k0"}, "no-kind": {Kind: "none"},
				"done-of-kind": {Kind: "k1", State: store.Done}, "waiting-of-tenant": {Tenant: "t1", State: store.Waiting},
				"done-of-batch": {Batch: "b", State: store.Done}, "retrying": {State: store.Waiting, Retrying: true},
			} {
				filter.Limit, filter.Brief, filter.Descending = 50, true, true
				run("list-"+name, func() error { return errorOf(f.List(ctx, filter)) })
			}
			for _, action := range []durable.Action{durable.ActionRetry, durable.ActionCancel, durable.ActionDelete} {
				q := durable.New(&Store{store.Seal(f.backend, f.config), f.backend})
				run("count-"+string(action), func() error { return errorOf(q.Count(ctx, action, durable.Filter{Kind: "k0"})) })
			}
		})
	}
}
