package tockweb

// figures is what every source shows of itself in this process.
type figures struct {
	Tiles  []tile
	Charts []chart
	Totals []tile
}

// A tile is one figure with its name. It may link to what it counts.
type tile struct{ Label, Value, Note, URL, Icon string }

func (r *request) figuresOf(s *Source) figures {
	t, typ := r.timelines[s], s.typ
	s.history.chart()
	var f figures
	for _, m := range typ.gauges {
		f.Tiles = append(f.Tiles, tile{Label: m.label, Value: formatNumber(m.of(t.now)), Note: typ.items})
	}
	recent := t.last(rateSpan)
	if t.now.slots > 0 {
		f.Tiles = append(f.Tiles, tile{Label: slotsCounter.label, Value: formatNumber(recent.rate(slotsCounter)), Note: "of " + formatCount(t.now.slots)})
	}
	for _, m := range typ.counters[:2] {
		f.Tiles = append(f.Tiles, tile{Label: m.label, Value: formatNumber(recent.rate(m)), Note: "a second"})
	}
	minute := t.last(latenessSpan)
	f.Tiles = append(f.Tiles, tile{Label: "lateness, p99", Value: formatLateness(minute.lateness(0.99)), Note: "over " + formatDuration(minute.length())})
	if typ != queueType {
		f.Tiles = append(f.Tiles, tile{Label: overdueGauge.label, Value: formatDuration(t.now.overdue), Note: "now"})
	}

	f.Charts = []chart{
		rateChart(t, "Rate", capitalized(typ.items)+" a second", typ.counters[:2]...),
		latenessChart(t, typ.lateness),
		gaugeChart(t, "Count", capitalized(typ.items)+" at each moment", countScale, typ.gauges...),
	}
	for _, m := range typ.counters {
		f.Totals = append(f.Totals, tile{Label: m.label, Value: formatNumber(m.of(t.now))})
	}
	return f
}

type sourceView struct {
	figures
	Problems digest
	Group    *groupView
	Classes  table[*classRow]
}

// sourceScreen returns the screen of any source but a queue.
func sourceScreen(typ *sourceType) func(*request) (screen, error) {
	return func(r *request) (screen, error) {
		s, err := r.source(typ, "name")
		if err != nil {
			return screen{}, err
		}
		view := sourceView{figures: r.figuresOf(s), Problems: digestOf(r.problemsIn(s))}
		switch typ {
		case groupType:
			view.Group = r.groupView(s)
		case schedulerType:
			view.Classes = r.classPreview(s.name)
		case classType:
			view.Classes = r.classPreview(s.name)
			view.Tiles = append(view.Tiles, r.shareTile(s))
		}
		return screen{Template: "source", View: view, Title: s.label(), Type: typ.title, Live: true}, nil
	}
}

func (r *request) shareTile(class *Source) tile {
	return tile{Label: "share", Value: formatPercent(r.shareOf(class)), Note: "with weight " + formatCount(class.class.Weight())}
}
