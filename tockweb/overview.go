package tockweb

type overviewView struct {
	Empty    bool // the page has no sources
	Problems digest
	Bulks    []*bulkView
	Cards    []card
	Queues   []queuePanel
	Series   table[*seriesRow]
	Classes  []table[*classRow]
}

// A card is a source in brief: one figure with its recent course, and a few more.
type card struct {
	Icon, Type, Name, URL string
	Headline              tile
	Chart                 chart
	Figures               []tile
}

type queuePanel struct {
	Store storeStatus
	Kinds table[*backlogRow]
}

// overviewScreen stays short however much there is. Each list links to the rest.
func (r *request) overviewScreen() (screen, error) {
	view := overviewView{Empty: len(r.sources) == 0, Problems: digestOf(r.allProblems())}
	for _, s := range r.sources {
		switch s.typ {
		case queueType:
			view.Bulks = append(view.Bulks, r.bulkViews(s)...)
			view.Cards = append(view.Cards, r.queueCards(s, r.summaryOf(s))...)
			view.Queues = append(view.Queues, queuePanel{r.stores[s], r.kindPreview(s)})
		case classType:
		default:
			view.Cards = append(view.Cards, r.card(s))
		}
	}
	view.Series = seriesList.preview(r, r.seriesRows(r.sourcesOf(groupType)...), "")
	for _, scheduler := range r.schedulerNames() {
		view.Classes = append(view.Classes, r.classPreview(scheduler))
	}
	return screen{Template: "overview", View: view, Title: "Overview", Live: true}, nil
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
	for _, m := range first(2, s.typ.gauges) {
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
		storeCard(tile{Value: formatDuration(total.Lag), Note: "lag"}, lagScale, overdueGauge, tile{Label: "longest run", Value: formatDuration(total.LongestRunning)}),
	}
}
