package tockweb

import (
	"cmp"
	"slices"

	"github.com/tocklib/tock/durable"
)

// The first screen stays short however much there is. Each list links to the rest.
const overviewRows, overviewProblems, foldedProblems = 10, 8, 200

type overviewView struct {
	Empty bool // the page has no sources

	ProblemCount     int
	Problems, Folded []problem
	Unlisted         int

	Cards      []card
	Queues     []queuePanel
	Series     []seriesRow
	MoreSeries int
	Schedulers []classPanel
}

// A card is a source in brief: one figure with its recent course, and a few more.
type card struct {
	Icon, Type, Name, URL string
	Headline              tile
	Chart                 chart
	Figures               []tile
}

type queuePanel struct {
	anchor
	JobsURL string
	Store   storeStatus
	Kinds   []kindRow
	More    int
}

type classPanel struct {
	anchor
	Classes []classRow
	More    int
}

func (r *request) overviewScreen() (screen, error) {
	for _, queue := range r.sourcesOf(queueType) {
		r.summaryOf(queue, 0) // starts the readings, so that slow stores are waited for together
	}
	var (
		view      = overviewView{Empty: len(r.sources) == 0}
		limits    = r.handler.thresholds
		problems  []problem
		allSeries []series
		storeDown bool
	)
	for _, s := range r.sources {
		switch s.typ {
		case queueType:
			sum := r.summaryOf(s, storeWait)
			storeDown = storeDown || sum.Err != nil
			problems = append(problems, storeProblems(s, sum, limits)...)
			view.Queues = append(view.Queues, r.queuePanel(s, sum))
			view.Cards = append(view.Cards, r.queueCards(s, sum)...)
		case groupType, wheelType, timeoutsType:
			if s.typ == groupType {
				allSeries = append(allSeries, r.seriesOf(s)...)
			}
			problems = append(problems, latenessProblems(s, r.timelines[s], limits)...)
			view.Cards = append(view.Cards, r.card(s))
		case schedulerType:
			view.Cards = append(view.Cards, r.card(s))
		case classType:
			if !slices.ContainsFunc(view.Schedulers, func(p classPanel) bool { return p.Text == s.name }) {
				view.Schedulers = append(view.Schedulers, r.classPanel(s))
			}
		}
	}

	problems = append(problems, seriesProblems(allSeries)...)
	slices.SortStableFunc(problems, func(a, b problem) int { return cmp.Compare(a.Severity, b.Severity) })
	view.ProblemCount = len(problems)
	view.Problems, _ = first(overviewProblems, problems)
	view.Folded, view.Unlisted = first(foldedProblems, problems[len(view.Problems):])

	allSeries, view.MoreSeries = first(overviewRows, allSeries)
	view.Series = mapped(allSeries, r.seriesRow)
	return screen{Template: "overview", View: view, Title: "Overview", Live: true, Reload: storeDown}, nil
}

// first returns up to n items, and how many it left out.
func first[T any](n int, items []T) (kept []T, more int) {
	n = min(n, len(items))
	return items[:n], len(items) - n
}

func (r *request) card(s *Source) card {
	t, headline, unit := r.timelines[s], s.typ.counters[0], s.typ.counters[0].label+" / s"
	if s.typ == schedulerType {
		headline, unit = slotsCounter, "of "+plural(t.now.slots, "slot")
	}
	c := card{
		Icon: s.typ.page, Type: s.typ.title, Name: s.name, URL: s.url(),
		Headline: tile{Value: formatNumber(t.last(rateSpan).rate(headline)), Note: unit},
		Chart:    rateChart(t, "Rate", unit, headline),
	}
	gauges, _ := first(2, s.typ.gauges)
	for _, m := range gauges {
		c.Figures = append(c.Figures, tile{Label: m.label, Value: formatNumber(m.of(t.now))})
	}
	c.Figures = append(c.Figures, tile{Label: "p99 late", Value: formatLateness(t.last(latenessSpan).lateness(0.99))})
	return c
}

// queueCards returns a card for what this process runs, if anything. Otherwise it
// makes cards of what is known of all processes through the store.
func (r *request) queueCards(queue *Source, sum reading[summary]) []card {
	total, backlog := sum.Value.total, queue.store.backlog.recorded()
	count := func(label string, n int) tile { return tile{Label: label, Value: formatCount(n)} }
	if r.runsJobs(queue) {
		c := r.card(queue)
		if sum.Err == nil {
			c.Figures = []tile{count("waiting", total.Waiting), count("running", total.Running), {Label: "lag", Value: formatDuration(total.Lag)}}
		}
		return []card{c}
	}
	if sum.At.IsZero() {
		return nil
	}
	storeCard := func(headline tile, s scale, m measure, figures ...tile) card {
		return card{"queue", "Queue", queue.name, queue.url(), headline, gaugeChart(backlog, "", "", s, m), figures}
	}
	return []card{
		storeCard(tile{Value: formatCount(total.Due), Note: "due"}, countScale, pendingGauge, count("waiting", total.Waiting), count("to be retried", total.Retrying)),
		storeCard(tile{Value: formatCount(total.Running), Note: "running"}, countScale, runningGauge, count("done", total.Done), count("dead", total.Dead)),
		storeCard(tile{Value: formatDuration(total.Lag), Note: "lag"}, lagScale, lagGauge, tile{Label: "longest run", Value: formatDuration(total.LongestRunning)}),
	}
}

func (r *request) queuePanel(queue *Source, sum reading[summary]) queuePanel {
	kinds, more := first(overviewRows, sum.Value.kinds)
	return queuePanel{
		anchor: anchor{queue.name, queue.url()}, JobsURL: jobsLink(queue, durable.Filter{}), Store: statusOf(sum),
		Kinds: mapped(kinds, func(k durable.KindInfo) kindRow { return r.kindRow(queue, k) }), More: more,
	}
}

// classPanel compares class with the others of its scheduler.
func (r *request) classPanel(class *Source) classPanel {
	p := classPanel{anchor: anchor{class.name, class.url()}}
	for _, s := range r.sourcesOf(schedulerType) {
		if s.name == class.name {
			p.URL = s.url()
		}
	}
	p.Classes, p.More = first(overviewRows, r.classesOf(class.name))
	return p
}
