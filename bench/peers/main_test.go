package main

import (
	"os"
	"slices"
	"testing"

	"github.com/tocklib/tock/bench/internal/benchtest"
	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
)

func TestMain(m *testing.M) {
	harness.Child(workloads())
	os.Exit(m.Run())
}

// Early firings are allowed: go-zero rounds delays down to its tick.
func TestEveryPeerFiresExactlyOnce(t *testing.T) {
	isPeer := func(name string) bool { return slices.Contains([]string{"go-zero", "client-go", "pond", "ants"}, name) }
	benchtest.Small(t, workloads(), isPeer, func(t *testing.T, values harness.Values) {
		if lost, repeated := values[harness.Lost.Name], values[load.Repeated.Name]; lost+repeated != 0 {
			t.Errorf("%v lost and %v repeated", lost, repeated)
		}
	})
}

func TestKeyedWorkloadsLoseNothing(t *testing.T) {
	benchtest.Small(t, keyedWorkloads(), func(string) bool { return true }, func(t *testing.T, values harness.Values) {
		if lost, overlapped := values[harness.Lost.Name], values[overlapping.Name]; lost+overlapped != 0 {
			t.Errorf("%v lost and %v overlapping", lost, overlapped)
		}
	})
}
