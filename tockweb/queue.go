package tockweb

import (
	"time"

	"github.com/tocklib/tock/durable"
)

// storeStatus says how far the figures of a store can be relied on.
type storeStatus struct {
	ReadAt time.Time // zero if there are no figures
	Error  string
}

// Old reports whether the figures are old enough for a viewer to be told.
func (s storeStatus) Old() bool { return !s.ReadAt.IsZero() && time.Since(s.ReadAt) > 2*sampleSpacing }

func statusOf[V any](r reading[V]) storeStatus { return storeStatus{r.At, messageOf(r.Err)} }

func (r *request) summaryOf(queue *Source, maxWait time.Duration) reading[summary] {
	return queue.store.summary.get(r.Context(), struct{}{}, maxWait)
}

type queueView struct {
	Store   storeStatus
	States  []tile
	Backlog []chart
	Kinds   page[kindRow]
	Repeats page[repeatRow]
	Own     *figures // nil if this process has run no job
	JobsURL string
}

func (r *request) queueScreen() (screen, error) {
	queue, err := r.source(queueType, "name")
	if err != nil {
		return screen{}, err
	}
	sum, backlog := r.summaryOf(queue, storeWait), queue.store.backlog.recorded()
	view := queueView{
		Store:   statusOf(sum),
		States:  stateTiles(queue, sum.Value.total),
		JobsURL: jobsLink(queue, durable.Filter{}),
		Backlog: []chart{
			gaugeChart(backlog, "Backlog", "Jobs at each moment, in all processes", countScale, pendingGauge.named("due"), runningGauge),
			gaugeChart(backlog, "Lag", "The wait of the earliest due job", lagScale, lagGauge),
		},
	}
	view.Kinds, err = paginate(r, "kinds", sum.Value.kinds, func(k durable.KindInfo) kindRow { return r.kindRow(queue, k) })
	if err != nil {
		return screen{}, err
	}
	view.Repeats, err = paginate(r, "repeats", sum.Value.repeats, func(rep durable.RepeatInfo) repeatRow { return newRepeatRow(queue, rep) })
	if r.runsJobs(queue) {
		view.Own = new(r.figuresOf(queue))
	}
	return screen{Template: "queue", View: view, Title: queue.name, Type: "Queue", Live: true, Reload: sum.Err != nil}, err
}

// runsJobs reports whether this process has ever started one of the queue's jobs.
func (r *request) runsJobs(queue *Source) bool { return r.timelines[queue].now.lateness.Count() > 0 }

func countOf(k durable.KindInfo, state durable.State) int {
	return map[durable.State]int{
		"":               k.Waiting + k.Running + k.Done + k.Dead + k.Canceled,
		durable.Waiting:  k.Waiting,
		durable.Running:  k.Running,
		durable.Done:     k.Done,
		durable.Dead:     k.Dead,
		durable.Canceled: k.Canceled,
	}[state]
}

// stateTiles returns the counts of a kind, or of a whole store, by state.
func stateTiles(queue *Source, k durable.KindInfo) []tile {
	return mapped(states, func(state durable.State) tile {
		t := tile{
			Label: string(state), State: string(state), Value: formatCount(countOf(k, state)),
			URL: jobsLink(queue, durable.Filter{State: state, Kind: k.Kind}),
		}
		switch {
		case state == durable.Waiting && k.Due > 0:
			t.Note = formatCount(k.Due) + " due, lag " + formatDuration(k.Lag)
		case state == durable.Running && k.Running > 0:
			t.Note = "longest " + formatDuration(k.LongestRunning)
		}
		return t
	})
}

type kindRow struct {
	durable.KindInfo
	URL, State string
	Counts     []tile
	Buttons    []button
}

func kindLink(route string, queue *Source, kind string, more ...string) string {
	return link(route, append([]string{"queue", queue.name, "kind", kind}, more...)...)
}

func (r *request) kindRow(queue *Source, k durable.KindInfo) kindRow {
	row := kindRow{KindInfo: k, URL: kindLink("kind", queue, k.Kind), Counts: stateTiles(queue, k)}
	switch limits := r.handler.thresholds; {
	case k.Paused:
		row.State = "paused"
	case k.Lag > limits.Lag:
		row.State = "lagging"
	case k.Retrying > limits.Retrying:
		row.State = "failing"
	case k.LongestRunning > limits.Running:
		row.State = "long-running"
	case k.Running+k.Due > 0:
		row.State = "active"
	default:
		row.State = "idle"
	}
	if r.handler.allowActions {
		row.Buttons = []button{{"Pause", kindLink("pause-kind", queue, k.Kind, "back", r.here())}}
		if k.Paused {
			row.Buttons = []button{{"Resume", kindLink("resume-kind", queue, k.Kind, "back", r.here())}}
		}
	}
	return row
}

type kindView struct {
	kindRow
	Store    storeStatus
	LimitURL string // empty if the page is read-only
	JobsURL  string
	Newest   jobTable
}

// kind returns the queue and the kind that the request names.
func (r *request) kind() (queue *Source, kind string, err error) {
	if queue, err = r.source(queueType, "queue"); err != nil {
		return nil, "", err
	}
	if kind, err = r.text("kind", maxName); err == nil && kind == "" {
		err = missingParameter("kind")
	}
	return queue, kind, err
}

func (r *request) kindScreen() (screen, error) {
	const newestJobs = 10
	queue, kind, err := r.kind()
	if err != nil {
		return screen{}, err
	}
	sum := r.summaryOf(queue, storeWait)
	if sum.At.IsZero() {
		return screen{}, sum.Err
	}
	newest := queue.store.lists.get(r.Context(), durable.Filter{Kind: kind, Descending: true, Brief: true, Limit: newestJobs}, refreshWait)
	view := kindView{
		kindRow: r.kindRow(queue, sum.Value.kind(kind)),
		Store:   statusOf(sum),
		JobsURL: jobsLink(queue, durable.Filter{Kind: kind}),
		Newest:  r.jobTable(queue, newest.Value),
	}
	if r.handler.allowActions {
		view.LimitURL = kindLink("limit-kind", queue, kind, "back", r.here())
	}
	return screen{
		Template: "kind", View: view, Title: kind, Type: "Kind", Parent: []anchor{{queue.name, queue.url()}},
		Live: true, Reload: sum.Err != nil,
	}, nil
}

type repeatRow struct {
	durable.RepeatInfo
	State            string
	Ended            bool // its schedule has no more instants
	KindURL, LastURL string
}

func newRepeatRow(queue *Source, r durable.RepeatInfo) repeatRow {
	row := repeatRow{RepeatInfo: r, State: "scheduled", Ended: r.Next.Year() == 9999, KindURL: kindLink("kind", queue, r.Job.Kind)}
	switch {
	case r.Error != "":
		row.State = "broken"
	case r.Failures > 0:
		row.State = "failing"
	case row.Ended:
		row.State = "idle"
	}
	if r.LastID != 0 {
		row.LastURL = jobLink("job", queue, r.LastID)
	}
	return row
}
