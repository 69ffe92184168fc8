package tockweb

import (
	"net/http"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/internal/display"
)

type repeatRow struct {
	item
	Repeat durable.RepeatInfo
	Store  storeStatus // only on its own screen
	queue  *Source
}

var repeatList = listing[*repeatRow]{
	route: "repeats", noun: "repeats", nameLabel: "Repeat",
	columns: []column[*repeatRow]{
		{"Schedule", "", leastFirst(func(r *repeatRow) string { return r.Repeat.Spec })},
		{"Kind", "", leastFirst(func(r *repeatRow) string { return r.Repeat.Job.Kind })},
		{"Next run", "", leastFirst(func(r *repeatRow) int64 { return r.Repeat.Next.UnixMilli() })},
		{"Last outcome", "wide", mostFirst(func(r *repeatRow) int { return r.Repeat.Failures })},
	},
	none: "The store has no repeats. Queue.Repeat adds one, which enqueues a job on a cron schedule.",
}

func (r *request) repeatRows(queues ...*Source) []*repeatRow {
	return rowsOfEach(queues, func(queue *Source) []*repeatRow {
		return mapped(r.summaryOf(queue).Value.repeats, func(info durable.RepeatInfo) *repeatRow {
			health, otherwise := display.HealthOf(info), scheduled
			if display.HasEnded(info) {
				otherwise = idle
			}
			states := statesThatHold([stateCount]bool{
				broken: health == display.RepeatBroken, overdue: health == display.RepeatOverdue, failing: info.Failures > 0,
			}, otherwise)
			return &repeatRow{item: item{Name: info.Name, URL: queue.link("repeat", "name", info.Name), States: states}, Repeat: info, queue: queue}
		})
	})
}

// HasNext reports whether the repeat is to run again.
func (row *repeatRow) HasNext() bool { return !display.HasEnded(row.Repeat) && row.Repeat.Error == "" }

// IsOverdue reports whether its instant has long passed.
func (row *repeatRow) IsOverdue() bool { return row.States[0] == overdue }

// KindURL is the address of its job's kind.
func (row *repeatRow) KindURL() string { return row.queue.link("kind", "kind", row.Repeat.Job.Kind) }

// LastURL is the address of the job of its latest run.
func (row *repeatRow) LastURL() string { return jobLink("job", row.queue, row.Repeat.LastID) }

// Problems implements troubled.
func (row *repeatRow) Problems() []*problem {
	info, rep := row.Repeat, reporter{"repeats", "The repeat ", row.Name, row.queue.name, row.URL}
	return problemPerState(row.States, func(s state) *problem {
		switch s {
		case broken:
			return rep.problem(s, " cannot run", "").because(info.Error)
		case overdue:
			detail := "No worker that handles the kind " + quoted(info.Job.Kind) + " has enqueued it"
			return rep.problem(s, " is "+formatDuration(info.Overdue)+" overdue", detail).sized(info.Overdue.Seconds())
		case failing:
			return rep.problem(s, " is failing", plural(info.Failures, "failure")+" in a row").because(info.LastError).sized(float64(info.Failures))
		}
		return nil
	})
}

func (r *request) repeatsScreen() (screen, error) {
	queues, err := r.someSources(queueType, "queue")
	if err != nil {
		return screen{}, err
	}
	r.startReadings()
	return repeatList.screen(r, r.repeatRows(queues...), "queue", r.query.Get("queue"))
}

func (r *request) repeatScreen() (screen, error) {
	queue, err := r.source(queueType, "queue")
	if err != nil {
		return screen{}, err
	}
	if sum := r.summaryOf(queue); sum.At.IsZero() {
		return screen{}, sum.Err
	}
	name := r.query.Get("name")
	for _, row := range r.repeatRows(queue) {
		if row.Name == name {
			row.Store = r.stores[queue]
			parents := []anchor{queue.anchor(), {"Repeats", queue.link("repeats")}}
			return screen{Template: "repeat", View: row, Title: name, Type: "Repeat", Parent: parents, Live: true}, nil
		}
	}
	return screen{}, refuse(http.StatusNotFound, "There is no repeat named %s.", quoted(display.Shorten(name, maxQuoted)))
}
