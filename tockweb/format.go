package tockweb

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tocklib/tock/internal/display"
	"github.com/tocklib/tock/sched"
)

// noValue stands where a figure is not known.
const noValue = "–"

func formatCount[N int | uint64](n N) string { return humanize.Comma(int64(n)) }

// formatNumber writes whole numbers in full, and others to about three digits.
func formatNumber(v float64) string {
	switch {
	case math.IsNaN(v):
		return noValue
	case v >= 100:
		return humanize.Comma(int64(math.Round(v)))
	case v >= 1:
		return strconv.FormatFloat(math.Round(v*10)/10, 'f', -1, 64)
	case v > 0 && v < 0.005:
		return "<0.01"
	}
	return strconv.FormatFloat(math.Round(v*100)/100, 'f', -1, 64)
}

// formatPercent has decimals only for a small share, such as one of 500.
func formatPercent(share float64) string {
	switch {
	case math.IsNaN(share):
		return noValue
	case share < 0.1:
		return formatNumber(100*share) + "%"
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}

func plural[N int | uint64](n N, noun string) string { return formatCount(n) + " " + inflect(n, noun) }

func inflect[N int | uint64](n N, noun string) string {
	if n == 1 {
		return noun
	}
	return noun + "s"
}

// timeUnits is in rising order. A unit is used for values under its limit.
var timeUnits = []struct {
	name           string
	seconds, limit float64
}{
	{"µs", 1e-6, 999.5}, {"ms", 1e-3, 999.5}, {"s", 1, 119.5}, {"min", 60, 119.5}, {"h", 3600, 47.5},
	{"days", 86400, 730}, {"years", 365.2425 * 86400, math.Inf(1)},
}

// formatSeconds writes a length of time in one unit, with a decimal below ten.
func formatSeconds(seconds float64) string {
	switch {
	case seconds == 0:
		return "0 s"
	case seconds < 0.9995e-6:
		return "<1 µs"
	}
	for _, unit := range timeUnits {
		if v := seconds / unit.seconds; v < 10 {
			return formatNumber(math.Round(v*10)/10) + " " + unit.name
		} else if v < unit.limit {
			return formatNumber(math.Round(v)) + " " + unit.name
		}
	}
	return noValue
}

// formatLateness is formatSeconds for an estimate from a histogram, whose last bucket
// has no end.
func formatLateness(seconds float64) string {
	if seconds == longestLateness {
		return ">" + formatSeconds(seconds)
	}
	return formatSeconds(seconds)
}

func formatDuration(d time.Duration) string { return formatSeconds(d.Seconds()) }

// formatRelative says how far t is from now. It does not subtract one from the
// other, because a job may be due further off than a Duration can hold.
func formatRelative(t time.Time) string {
	switch ahead := math.Round(float64(t.UnixMilli()-time.Now().UnixMilli()) / 1000); {
	case ahead > 0:
		return "in " + formatSeconds(ahead)
	case ahead < 0:
		return formatSeconds(-ahead) + " ago"
	}
	return "now"
}

func formatInstant(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05.000 MST") }

// formatLimit returns "" for a limit that sets no bound.
func formatLimit(l sched.Limit) string {
	if l.Running == 0 && l.Every == 0 {
		return ""
	}
	return l.String()
}

func capitalized(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

// quoted sets a user's name for something into a sentence.
func quoted(name string) string { return "“" + name + "”" }

// shortName leaves out the middle of a very long name, since names that begin alike
// mostly differ at their ends.
func shortName(name string) string {
	const half = 64
	if len(name) <= 2*half+len("…") {
		return name
	}
	return display.Prefix(name, half) + "…" + name[len(display.Prefix(name, len(name)-half)):]
}

// The most that is shown of an error: in a list, and on its own screen.
const errorLineBytes, errorTextBytes = 200, 16 << 10

func errorLine(message string) string {
	return display.ForPage(display.ErrorLine(message, errorLineBytes))
}

func errorText(message string) string {
	return display.ForPage(display.ErrorText(message, errorTextBytes))
}
