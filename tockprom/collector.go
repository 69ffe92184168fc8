package tockprom

import (
	"math"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tocklib/tock"
)

// A collector publishes snapshots of type S.
type collector[S any] struct {
	subsystem string
	labels    prometheus.Labels
	snapshot  func() S
	publish   func(metricWriter, S) // must describe every metric for the zero S
}

func newCollector[S any](subsystem, name string, snapshot func() S, publish func(metricWriter, S)) *collector[S] {
	return &collector[S]{subsystem, prometheus.Labels{"name": name}, snapshot, publish}
}

// Describe takes no snapshot, so that registering never waits for a store.
func (c *collector[S]) Describe(ch chan<- *prometheus.Desc) {
	var zero S
	c.publish(metricWriter{c.subsystem, c.labels, func(d *prometheus.Desc) { ch <- d }, func(prometheus.Metric) {}}, zero)
}

func (c *collector[S]) Collect(ch chan<- prometheus.Metric) {
	c.publish(metricWriter{c.subsystem, c.labels, func(*prometheus.Desc) {}, func(m prometheus.Metric) { ch <- m }}, c.snapshot())
}

// A metricWriter is where the metrics of one snapshot are written.
type metricWriter struct {
	subsystem string
	labels    prometheus.Labels
	describe  func(*prometheus.Desc) // is given every metric, even one that has no series
	send      func(prometheus.Metric)
}

// by has a figure for each value of a label.
type by map[string]float64

// raise keeps the largest figure of a label, if that is above zero.
func (b by) raise(label string, figure float64) {
	if figure > b[label] {
		b[label] = figure
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func (s metricWriter) gauge(name, help string, value float64) {
	s.value(s.desc(name, help), prometheus.GaugeValue, value)
}

func (s metricWriter) counter(name, help string, value float64) {
	s.value(s.desc(name, help), prometheus.CounterValue, value)
}

func (s metricWriter) gauges(name, help, label string, values by) {
	s.values(s.desc(name, help, label), prometheus.GaugeValue, values)
}

func (s metricWriter) counters(name, help, label string, values by) {
	s.values(s.desc(name, help, label), prometheus.CounterValue, values)
}

func (s metricWriter) lateness(help string, h tock.Histogram) {
	var count uint64
	buckets := map[float64]uint64{}
	for bound, n := range h.Buckets() {
		if count += n; bound != math.MaxInt64 { // Prometheus adds +Inf itself
			buckets[float64(bound)/1e9] = count // one rounding, where Seconds has two
		}
	}
	desc := s.desc("lateness_seconds", help)
	m, err := prometheus.NewConstHistogram(desc, count, h.TotalSeconds(), buckets)
	s.write(desc, m, err)
}

func (s metricWriter) desc(name, help string, labels ...string) *prometheus.Desc {
	desc := prometheus.NewDesc(prometheus.BuildFQName("tock", s.subsystem, name), help, labels, s.labels)
	s.describe(desc)
	return desc
}

func (s metricWriter) values(desc *prometheus.Desc, kind prometheus.ValueType, values by) {
	for label, value := range values {
		s.value(desc, kind, value, label)
	}
}

func (s metricWriter) value(desc *prometheus.Desc, kind prometheus.ValueType, value float64, labels ...string) {
	m, err := prometheus.NewConstMetric(desc, kind, value, labels...)
	s.write(desc, m, err)
}

// write leaves an error, which means a name that is not UTF-8, for the registry
// to report.
func (s metricWriter) write(desc *prometheus.Desc, m prometheus.Metric, err error) {
	if err != nil {
		m = prometheus.NewInvalidMetric(desc, err)
	}
	s.send(m)
}

func checkNotNil[T any](p *T, what string) {
	if p == nil {
		panic("tockprom: nil " + what)
	}
}

// outcomes labels the counters that groups, schedulers and queues have in common.
func outcomes(done, failed, canceled, refused uint64) by {
	return by{"done": float64(done), "failed": float64(failed), "canceled": float64(canceled), "refused": float64(refused)}
}
