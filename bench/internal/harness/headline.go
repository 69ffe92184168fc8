package harness

// A Headline is a workload in one line: its first metric, for tock and for the
// best rival.
type Headline struct {
	Metric           Metric
	Tock, RivalValue float64
	Rival            string // empty if no rival reported the metric
}

// Headline returns r's headline, and whether tock reported its metric. A [Fact]
// has no best value, so there the rival is the first.
func (r Result) Headline() (h Headline, ok bool) {
	if len(r.Metrics) == 0 {
		return h, false
	}
	h.Metric = r.Metrics[0]
	h.Tock, ok = r.entry(Tock).Value(h.Metric)
	for _, e := range r.Entries {
		v, reported := e.Value(h.Metric)
		if !reported || e.Contender == Tock || e.Reference {
			continue
		}
		if h.Rival == "" || h.Metric.Kind.better(v, h.RivalValue) {
			h.Rival, h.RivalValue = e.Contender, v
		}
	}
	return h, ok
}

// Comparison returns the rival's side of h. It is zero if there is no rival.
func (h Headline) Comparison() Comparison {
	if h.Rival == "" {
		return Comparison{}
	}
	c := Comparison{Rival: h.Rival, Value: h.Metric.Unit.Format(h.RivalValue)}
	c.Ratio, c.Loses = h.Metric.Kind.ratio(h.Tock, h.RivalValue)
	return c
}

func (k Kind) better(a, b float64) bool {
	if k == Gain {
		return a > b
	}
	return k != Fact && a < b
}
