package tockweb

import (
	"slices"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/internal/display"
)

// storeProblems returns those of a queue's store, whichever process they belong to.
func (r *request) storeProblems(queue *Source) []*problem {
	found := slices.Concat(problemsOf(r.kindRows(queue)), problemsOf(r.repeatRows(queue)), problemsOf(r.bulkViews(queue)))
	// A tenant's lag and failures are its kind's too, so only its rules call for a count of tenants.
	if slices.ContainsFunc(r.summaryOf(queue).Value.kinds, func(k durable.KindInfo) bool { return k.PausedTenants+k.HeldTenants > 0 }) {
		tenants := need(r, queue, queue.store.tenants, tenantFilter{}).Value
		for _, t := range tenants {
			if t.Paused || time.Until(t.HeldUntil) > r.handler.thresholds.Lag {
				found = append(found, slices.DeleteFunc(r.tenantRow(queue, t).Problems(), func(p *problem) bool { return p.State() < held })...)
			}
		}
	}
	rep := reporter{of: "stores", before: "The store of ", name: queue.name, url: queue.url()}
	switch status := r.stores[queue]; {
	case status.Slow:
		found = append(found, rep.problem(slow, " is slow to answer", "").because(status.Error))
	case status.Error != "":
		found = append(found, rep.problem(unreachable, " is not answering", "").because(status.Error))
	}
	return found
}

type queueView struct {
	Store    storeStatus
	Problems digest
	Bulks    []*bulkView
	States   []tile
	Backlog  []chart
	Kinds    table[*backlogRow]
	Tenants  table[*backlogRow]
	Batches  table[*batchRow]
	Repeats  table[*repeatRow]
	Own      *figures // nil if this process has run no job
}

func (r *request) queueScreen() (screen, error) {
	queue, err := r.source(queueType, "name")
	if err != nil {
		return screen{}, err
	}
	start(r, queue.store.tenants, tenantFilter{})
	start(r, queue.store.batches, struct{}{})
	total, backlog, scope := r.summaryOf(queue).Value.total, queue.store.backlog.recorded(), []string{"queue", inLink(queue.name)}
	view := queueView{
		Problems: digestOf(r.problemsIn(queue)),
		Bulks:    r.bulkViews(queue),
		States:   stateTiles(queue, durable.Filter{}, total, display.States),
		Backlog: []chart{
			gaugeChart(backlog, "Backlog", "Jobs at each moment, in all processes", countScale, pendingGauge.named("due"), runningGauge),
			gaugeChart(backlog, "Lag", "The longest wait for a worker", lagScale, overdueGauge.named("lag")),
		},
		Kinds:   r.kindPreview(queue),
		Tenants: tenantList.preview(r, r.tenantRows("", queue), "", scope...),
		Batches: batchList.preview(r, r.batchRows(queue), "", scope...),
		Repeats: repeatList.preview(r, r.repeatRows(queue), "", scope...),
	}
	view.Store = r.stores[queue]
	view.Store.ReadAt = r.summaryOf(queue).At
	if r.runsJobs(queue) {
		view.Own = new(r.figuresOf(queue))
	}
	return screen{Template: "queue", View: view, Title: queue.name, Type: "Queue", Live: true}, nil
}

// runsJobs reports whether this process has ever started one of the queue's jobs.
func (r *request) runsJobs(queue *Source) bool { return r.timelines[queue].now.lateness.Count() > 0 }

// stateTiles returns the counts of the jobs that f selects, by state.
func stateTiles(queue *Source, f durable.Filter, counts durable.KindInfo, states []durable.State) []tile {
	return mapped(states, func(state durable.State) tile {
		f.State = state
		t := tile{Label: string(state), Icon: string(state), Value: formatCount(display.Count(counts, state)), URL: jobsLink(queue, f)}
		switch {
		case state == durable.Waiting && counts.Due > 0:
			t.Note = formatCount(counts.Due) + " due, lag " + formatDuration(counts.Lag)
		case state == durable.Running && counts.LongestRunning > 0:
			t.Note = "longest " + formatDuration(counts.LongestRunning)
		}
		return t
	})
}
