package tockprom_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tocklib/tock"
	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/sqlite"
	"github.com/tocklib/tock/fair"
	"github.com/tocklib/tock/sched"
	"github.com/tocklib/tock/tockprom"
)

// show scrapes the collectors, and prints the lines that start with prefix.
func show(prefix string, collectors ...prometheus.Collector) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors...)
	page := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(page.Body.String()) {
		if strings.HasPrefix(line, prefix) {
			fmt.Print(line)
		}
	}
}

func ExampleNewWheelCollector() {
	reads, writes := tock.NewWheel(), tock.NewWheel()
	defer reads.AfterFunc(time.Hour, func() {}).Stop()

	show("tock_wheel_pending_timers",
		tockprom.NewWheelCollector(reads, "reads"),
		tockprom.NewWheelCollector(writes, "writes"))
	// Output:
	// tock_wheel_pending_timers{name="reads"} 1
	// tock_wheel_pending_timers{name="writes"} 0
}

func ExampleNewTimeoutsCollector() {
	leases := tock.NewTimeouts(func(address, owner string) { log.Println(owner, "lost", address) })
	leases.Set("192.0.2.7", "printer", time.Hour)
	leases.Delete("192.0.2.7")

	show("tock_timeouts_keys_total", tockprom.NewTimeoutsCollector(leases, "leases"))
	// Output:
	// tock_timeouts_keys_total{name="leases",outcome="fired"} 0
	// tock_timeouts_keys_total{name="leases",outcome="stopped"} 1
}

func ExampleNewGroupCollector() {
	g := sched.New(context.Background())
	g.Delay(time.Millisecond, func() {})
	g.Delay(time.Hour, func() {}).Cancel()
	if err := g.Wait(); err != nil {
		log.Fatal(err)
	}

	show("tock_group_tasks_total", tockprom.NewGroupCollector(g, "mail"))
	// Output:
	// tock_group_tasks_total{name="mail",outcome="canceled"} 1
	// tock_group_tasks_total{name="mail",outcome="done"} 1
	// tock_group_tasks_total{name="mail",outcome="failed"} 0
	// tock_group_tasks_total{name="mail",outcome="refused"} 0
}

func ExampleNewSchedulerCollector() {
	s := fair.New(fair.WithSlots(4))

	show("tock_scheduler_slots", tockprom.NewSchedulerCollector(s, "cpu"))
	// Output:
	// tock_scheduler_slots{name="cpu"} 4
}

func ExampleNewClassCollector() {
	batch := fair.New().NewClass("batch", 1)
	collector := tockprom.NewClassCollector(batch, "cpu")

	err := batch.Do(context.Background(), func(context.Context) error {
		show("tock_class_running_tasks", collector)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// tock_class_running_tasks{class="batch",name="cpu"} 1
}

// temporaryQueue returns a queue in a new file, and a function that removes it.
func temporaryQueue(ctx context.Context) (q *durable.Queue, remove func()) {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	store, err := sqlite.Open(ctx, filepath.Join(dir, "jobs.db"))
	if err != nil {
		panic(err)
	}
	return durable.New(store), func() { store.Close(); os.RemoveAll(dir) }
}

func ExampleNewQueueCollector() {
	ctx := context.Background()
	q, remove := temporaryQueue(ctx)
	defer remove()
	if _, err := q.Enqueue(ctx, durable.Job{Kind: "mail"}); err != nil {
		panic(err)
	}

	show("tock_queue_store_due_jobs", tockprom.NewQueueCollector(q, "jobs", tockprom.WithStoreTimeout(5*time.Second)))
	// Output:
	// tock_queue_store_due_jobs{name="jobs"} 1
}

func ExampleWithLabelLimit() {
	ctx := context.Background()
	q, remove := temporaryQueue(ctx)
	defer remove()
	for _, kind := range []string{"mail", "mail", "mail", "sms", "fax"} {
		if _, err := q.Enqueue(ctx, durable.Job{Kind: kind}); err != nil {
			panic(err)
		}
	}

	show("tock_queue_store_kind_due_jobs", tockprom.NewQueueCollector(q, "jobs", tockprom.WithLabelLimit(1)))
	// Output:
	// tock_queue_store_kind_due_jobs{kind="(other)",name="jobs"} 2
	// tock_queue_store_kind_due_jobs{kind="mail",name="jobs"} 3
}
