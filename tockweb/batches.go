package tockweb

import (
	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/internal/display"
)

type batchRow struct {
	item
	Store  storeStatus // only on its own screen
	id     batchID
	counts durable.KindInfo
	queue  *Source
}

var batchList = listing[*batchRow]{
	route: "batches", noun: "batches", nameLabel: "Batch",
	columns: []column[*batchRow]{
		{"Progress", "wide", leastFirst(func(b *batchRow) float64 { return float64(b.Processed()) / float64(b.Total()) })},
		numberColumn("Waiting", func(b *batchRow) int { return b.counts.Waiting }),
		numberColumn("Running", func(b *batchRow) int { return b.counts.Running }),
		numberColumn("Done", func(b *batchRow) int { return b.counts.Done }),
		numberColumn("Dead", func(b *batchRow) int { return b.counts.Dead }),
		numberColumn("Canceled", func(b *batchRow) int { return b.counts.Canceled }),
	},
	busiest: mostFirst(func(b *batchRow) int { return b.counts.Waiting }),
	none:    "No batch has a job that is waiting or running.",
}

func batchLink(queue *Source, id batchID) string {
	return queue.link("batch", "batch", id.name, "tenant", id.tenant)
}

func (r *request) batchRow(queue *Source, id batchID, s durable.StoreStats) *batchRow {
	limits := r.handler.thresholds
	states := statesThatHold([stateCount]bool{
		failing: s.Retrying > limits.Retrying, withDeadJobs: s.Dead > 0, lagging: s.Lag > limits.Lag,
	}, activeIf(s.Running+s.Due > 0))
	return &batchRow{
		item: item{id.name, batchLink(queue, id), id.tenant, states}, id: id, queue: queue,
		counts: durable.KindInfo{Waiting: s.Waiting, Running: s.Running, Done: s.Done, Dead: s.Dead, Canceled: s.Canceled, Due: s.Due, Lag: s.Lag},
	}
}

func (r *request) batchRows(queues ...*Source) []*batchRow {
	return rowsOfEach(queues, func(queue *Source) []*batchRow {
		return mapped(need(r, queue, queue.store.batches, struct{}{}).Value, func(b durable.BatchInfo) *batchRow {
			return r.batchRow(queue, batchID{b.Name, b.Tenant}, b.StoreStats)
		})
	})
}

// Total counts the batch's members.
func (b *batchRow) Total() int { return display.Count(b.counts, "") }

// Processed counts the members that have ended, in whatever way.
func (b *batchRow) Processed() int { return b.Total() - b.counts.Waiting - b.counts.Running }

// Counts returns a tile for each state.
func (b *batchRow) Counts() []tile {
	return stateTiles(b.queue, durable.Filter{Batch: b.id.name, Tenant: b.id.tenant}, b.counts, display.States)
}

func (r *request) batchesScreen() (screen, error) {
	queues, err := r.someSources(queueType, "queue")
	if err != nil {
		return screen{}, err
	}
	return batchList.screen(r, r.batchRows(queues...), "queue", r.query.Get("queue"))
}

func (r *request) batchScreen() (screen, error) {
	queue, f, err := r.filter()
	if err != nil {
		return screen{}, err
	}
	if f.Batch == "" {
		return screen{}, missingParameter("batch")
	}
	id := batchID{f.Batch, f.Tenant}
	read := need(r, queue, queue.store.batch, id)
	if read.At.IsZero() {
		return screen{}, read.Err
	}
	row := r.batchRow(queue, id, read.Value)
	row.Store = r.stores[queue]
	s := screen{Template: "batch", View: row, Title: id.name, Type: "Batch", Parent: []anchor{queue.anchor(), {"Batches", queue.link("batches")}}, Live: true}
	if id.tenant != "" {
		s.Type = "Batch of " + display.ForPage(id.tenant)
	}
	return s, nil
}
