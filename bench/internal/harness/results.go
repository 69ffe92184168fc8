package harness

import (
	"encoding/json"
	"fmt"
	"os"
)

// Results are what the -json flag writes.
type Results struct {
	Machine   Machine  `json:"machine"`
	Workloads []Result `json:"workloads"`
}

// A Result is every round of one workload.
type Result struct {
	Name    string   `json:"name"`
	Section string   `json:"section"`
	About   string   `json:"about"`
	Size    int      `json:"size"`
	Full    bool     `json:"full"`
	Cell    bool     `json:"cell,omitempty"`
	Metrics []Metric `json:"metrics"`
	Entries []Entry  `json:"contenders"`
}

// An Entry is one contender's rounds, or why it has none.
type Entry struct {
	Contender string   `json:"name"`
	Reference bool     `json:"reference,omitempty"`
	Rounds    []Values `json:"rounds,omitempty"`
	Absent    string   `json:"absent,omitempty"`
}

// Value returns the median of m over the rounds, the sum for a [Fault] or the
// maximum for a [Worst], and whether any round reported it.
func (e Entry) Value(m Metric) (float64, bool) {
	var values []float64
	for _, round := range e.Rounds {
		if v, ok := round[m.Name]; ok {
			values = append(values, v)
		}
	}
	if len(values) == 0 {
		return 0, false
	}
	return m.Kind.summarize(values), true
}

// ReadResults reads a file that the -json flag wrote.
func ReadResults(path string) (Results, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Results{}, err
	}
	var r Results
	if err := json.Unmarshal(data, &r); err != nil {
		return Results{}, fmt.Errorf("%s: %w", path, err)
	}
	if r.Machine.Go == "" {
		return Results{}, fmt.Errorf("%s: not a file of benchmark results", path)
	}
	return r, nil
}

func (r Results) write(path string) error {
	data, err := json.MarshalIndent(r, "", "\t")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o666)
}
