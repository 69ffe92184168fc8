package harness

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
)

// Results are what the -json flag writes.
type Results struct {
	Machine   string   `json:"machine"` // the hardware and the Go version
	Workloads []Result `json:"workloads"`
}

func thisMachine() string {
	cpu := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo") // only Linux has it
	if m := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(info); m != nil {
		cpu = string(m[1])
	}
	return fmt.Sprintf("%s, %d cores, GOMAXPROCS %d, %s/%s, %s",
		cpu, runtime.NumCPU(), runtime.GOMAXPROCS(0), runtime.GOOS, runtime.GOARCH, runtime.Version())
}

// A Result is every round of one workload.
type Result struct {
	Name    string   `json:"name"`
	About   string   `json:"about"`
	Size    int      `json:"size"`
	Full    bool     `json:"full"` // at full length and its own size
	Cell    bool     `json:"cell,omitempty"`
	Metrics []Metric `json:"metrics"`
	Shown   int      `json:"shown,omitempty"`
	Entries []Entry  `json:"contenders"`
}

// An Entry is one contender's rounds, or why it has none.
type Entry struct {
	Contender string   `json:"name"`
	Reference bool     `json:"reference,omitempty"`
	Rounds    []Values `json:"rounds,omitempty"`
	Absent    string   `json:"absent,omitempty"`
}

// Value returns the median of m over the rounds, or the sum for a [Fault], and
// whether any round reported it.
func (e Entry) Value(m Metric) (float64, bool) {
	var values []float64
	var sum float64
	for _, round := range e.Rounds {
		if v, ok := round[m.Name]; ok {
			values, sum = append(values, v), sum+v
		}
	}
	n := len(values)
	if n == 0 || m.Kind == Fault {
		return sum, n > 0
	}
	slices.Sort(values)
	return (values[(n-1)/2] + values[n/2]) / 2, true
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
	if r.Machine == "" {
		return Results{}, fmt.Errorf("%s: not a file of benchmark results", path)
	}
	return r, nil
}

// save writes r to a file, unless path is empty.
func (r Results) save(path string) error {
	if path == "" {
		return nil
	}
	data, err := json.MarshalIndent(r, "", "\t")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o666)
}
