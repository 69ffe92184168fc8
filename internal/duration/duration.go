// Package duration reads lengths of time as people type them: in cron specs, on
// the command line and on the web page.
package duration

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	day   = 24 * time.Hour
	forms = "write 90s, 15m, 1h30m, 2d or 1w"
	// maxLength is the length of the longest text, in bytes.
	maxLength = 1000
)

var (
	units = map[string]time.Duration{
		"ns": time.Nanosecond, "us": time.Microsecond, "µs": time.Microsecond, "μs": time.Microsecond,
		"ms": time.Millisecond, "msec": time.Millisecond, "millisecond": time.Millisecond,
		"s": time.Second, "sec": time.Second, "second": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
		"d": day, "day": day,
		"w": 7 * day, "wk": 7 * day, "week": 7 * day,
	}
	// termPattern is a number, its unit and what may lie before the next.
	termPattern = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)\s*(\pL+)(?:,?\s+(?:and\s+)?)?`)
	// calendarUnit finds months and years. A capital M is a month to many tools, and
	// in ISO 8601 unless it follows a T or hours.
	calendarUnit = regexp.MustCompile(`^[^TtHh]*\d\s*M(\PL|T|$)|(?i:\d\s*(mo|mon|month|y|yr|year)s?(\PL|$))`)
	isoForm      = regexp.MustCompile(`(?i)^P((?:[\d.]+[WD])*)(?:T((?:[\d.]+[HMS])+))?$`)
	// clockForm is how PostgreSQL prints an interval. It needs all three parts,
	// as 1:30 could be hours or minutes.
	clockForm = regexp.MustCompile(`\b(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)$`)
)

// Parse reads what [time.ParseDuration] does, and also days of 24 hours,
// weeks, units in words, and the forms of ISO 8601 and PostgreSQL.
func Parse(text string) (time.Duration, error) {
	text = strings.TrimSpace(text)
	if len(text) > maxLength {
		return 0, fmt.Errorf("%.20q... is too long for a duration; %s", text, forms)
	}
	if d, err := time.ParseDuration(text); err == nil {
		return d, nil
	}
	if calendarUnit.MatchString(text) {
		return 0, fmt.Errorf("%q seems to count months or years, which vary in length; %s", text, forms)
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		return 0, fmt.Errorf("%q has no unit; %s", text, forms)
	}

	rest, negative := strings.CutPrefix(strings.TrimPrefix(text, "+"), "-")
	rest = isoForm.ReplaceAllString(rest, "$1$2")
	rest = clockForm.ReplaceAllString(rest, "${1}h${2}m${3}s")
	var total big.Rat // exact, since a float64 cannot count the nanoseconds of 105 days
	for {
		term := termPattern.FindStringSubmatch(rest)
		if term == nil || unitOf(term[2]) == 0 {
			return 0, fmt.Errorf("%q is not a duration; %s", text, forms)
		}
		n, _ := new(big.Rat).SetString(term[1]) // the pattern matches only numbers
		total.Add(&total, n.Mul(n, big.NewRat(int64(unitOf(term[2])), 1)))
		rest = rest[len(term[0]):]
		if rest == "" {
			break
		}
	}
	nanoseconds := new(big.Int).Quo(total.Num(), total.Denom())
	if !nanoseconds.IsInt64() {
		return 0, fmt.Errorf("%q is over 292 years", text)
	}
	if negative {
		nanoseconds.Neg(nanoseconds)
	}
	return time.Duration(nanoseconds.Int64()), nil
}

// unitOf returns the length of a unit, in any case and number, or zero.
func unitOf(word string) time.Duration {
	word = strings.ToLower(word)
	if unit, ok := units[word]; ok {
		return unit
	}
	return units[strings.TrimSuffix(word, "s")]
}
