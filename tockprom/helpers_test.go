package tockprom

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/tocklib/tock/durable/sqlite"
	"github.com/tocklib/tock/internal/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scrape returns what Prometheus would read from the collectors: each series,
// as the text format writes it, with its value.
func scrape(t *testing.T, collectors ...prometheus.Collector) map[string]float64 {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collectors...)
	families, err := registry.Gather()
	must(t, err)
	var text strings.Builder
	for _, family := range families {
		_, err := expfmt.MetricFamilyToText(&text, family)
		must(t, err)
	}
	values := map[string]float64{}
	for line := range strings.Lines(text.String()) {
		if !strings.HasPrefix(line, "#") {
			space := strings.LastIndex(line, " ")
			values[line[:space]], err = strconv.ParseFloat(strings.TrimSpace(line[space:]), 64)
			must(t, err)
		}
	}
	return values
}

func expect(t *testing.T, got, want map[string]float64) {
	t.Helper()
	for series, value := range want {
		if v, ok := got[series]; !ok {
			t.Errorf("%s is missing", series)
		} else if v != value {
			t.Errorf("%s = %v, want %v", series, v, value)
		}
	}
}

func openSQLite(t *testing.T) *sqlite.Store {
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "jobs.db"))
	must(t, err)
	t.Cleanup(func() { _ = store.Close() }) // some tests have closed it
	return store
}
