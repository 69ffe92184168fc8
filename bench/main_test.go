package main

import (
	"os"
	"testing"

	"github.com/tocklib/tock/bench/internal/benchtest"
	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
	"github.com/tocklib/tock/bench/internal/suite"
)

func TestMain(m *testing.M) {
	harness.Child(suite.Workloads())
	os.Exit(m.Run())
}

func TestEveryContenderFiresOnceAndNeverEarly(t *testing.T) {
	all := func(string) bool { return true }
	benchtest.Small(t, suite.Workloads(), all, func(t *testing.T, values harness.Values) {
		for _, m := range load.Faults {
			if n := values[m.Name]; n != 0 {
				t.Errorf("%v %s", n, m.Name)
			}
		}
	})
}

func TestNamesAreUnambiguous(t *testing.T) {
	seen := map[string]bool{}
	once := func(name string) {
		if seen[name] {
			t.Errorf("%s is there twice", name)
		}
		seen[name] = true
	}
	for _, w := range suite.Workloads() {
		once(w.Name)
		for _, c := range w.Contenders {
			once(w.Name + " contender " + c.Name)
		}
		for _, m := range w.Metrics {
			once(w.Name + " metric " + m.Name)
		}
	}
}
