package tockweb

import "strings"

// figures is what every source shows of itself in this process.
type figures struct {
	Tiles  []tile
	Charts []chart
	Totals []tile
}

// A tile is one figure with its name. It may link to what it counts.
type tile struct{ Label, Value, Note, URL, State string }

func (r *request) figuresOf(s *Source) figures {
	t, typ := r.timelines[s], s.typ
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
	late := t.last(latenessSpan)
	f.Tiles = append(f.Tiles, tile{Label: "lateness, p99", Value: formatLateness(late.lateness(0.99)), Note: "over " + formatDuration(late.length())})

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

func capitalized(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

type sourceView struct {
	figures
	IsGroup bool
	Series  page[seriesRow]
	Classes page[classRow]
}

// sourceScreen returns the screen of any source but a queue.
func sourceScreen(typ *sourceType) func(*request) (screen, error) {
	return func(r *request) (screen, error) {
		s, err := r.source(typ, "name")
		if err != nil {
			return screen{}, err
		}
		view := sourceView{figures: r.figuresOf(s), IsGroup: typ == groupType}
		switch typ {
		case groupType:
			view.Series, err = paginate(r, "page", r.seriesOf(s), r.seriesRow)
		case schedulerType, classType:
			view.Classes, err = paginate(r, "page", r.classesOf(s.name), func(row classRow) classRow { return row })
		}
		return screen{Template: "source", View: view, Title: s.label(), Type: typ.title, Live: true}, err
	}
}
