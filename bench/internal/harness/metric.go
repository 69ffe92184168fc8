package harness

import (
	"math"
	"strconv"
)

// A Metric is one figure that a workload's rounds report.
type Metric struct {
	Name string `json:"name"`
	Unit Unit   `json:"unit"`
	Kind Kind   `json:"kind"`
}

// A Unit says what a metric's values count.
type Unit string

// The units.
const (
	Nanoseconds Unit = "ns"
	Bytes       Unit = "B"
	Count       Unit = "count"
	PerSecond   Unit = "/s"
	Percent     Unit = "%" // from 0 to 100
	Times       Unit = "x"
)

// A Kind says how a metric's values compare.
type Kind string

// The kinds.
const (
	Cost  Kind = "cost"  // lower is better
	Gain  Kind = "gain"  // higher is better
	Fact  Kind = "fact"  // neither, so it has no ratio
	Fault Kind = "fault" // should be zero; rounds are summed, as a median would hide a rare one
)

// Metrics that many workloads share.
var (
	TimePerOp   = Metric{Name: "time/op", Unit: Nanoseconds, Kind: Cost}
	BytesPerOp  = Metric{Name: "bytes/op", Unit: Bytes, Kind: Cost}
	AllocsPerOp = Metric{Name: "allocs/op", Unit: Count, Kind: Cost}
	Early       = Metric{Name: "early", Unit: Count, Kind: Fault}
	Lost        = Metric{Name: "lost", Unit: Count, Kind: Fault}
)

// Format writes v for people: "1.25 ms", "131 B", "834,000".
func (u Unit) Format(v float64) string {
	if math.IsNaN(v) {
		return "-"
	}
	switch u {
	case Nanoseconds:
		return scaled(v, "ns", "µs", "ms", "s")
	case Bytes:
		return scaled(v, "B", "kB", "MB", "GB")
	case Count:
		return number(v, 3)
	default:
		return number(v, 3) + string(u)
	}
}

// scaled writes v in the largest that fits of units, each 1,000 times the last.
func scaled(v float64, units ...string) string {
	for len(units) > 1 && math.Abs(v) >= 999.5 {
		v, units = v/1000, units[1:]
	}
	return number(v, 3) + " " + units[0]
}

// number writes v with its thousands separated, and with decimals only as far
// as it takes to show that many significant digits.
func number(v float64, digits int) string {
	if v < 0 {
		return "-" + number(-v, digits)
	}
	if v < math.Pow10(digits-1) {
		v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', digits, 64), 64)
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	s := strconv.FormatFloat(v, 'f', 0, 64)
	for i := len(s) - 3; i > 0; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// Quantile returns the lowest of the sorted values that covers the share q of
// them: Quantile(sorted, 0.99) is the 99th percentile. It is 0 if there are none.
func Quantile[T ~int64 | ~float64](sorted []T, q float64) T {
	if len(sorted) == 0 {
		return 0
	}
	return sorted[max(0, int(math.Ceil(q*float64(len(sorted))))-1)]
}
