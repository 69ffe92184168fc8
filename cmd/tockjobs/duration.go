package main

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	day           = 24 * time.Hour
	durationForms = "write 90s, 15m, 1h30m, 2d or 1w"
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
	// durationTerm is a number, its unit and what may lie before the next.
	durationTerm = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)\s*(\pL+)(?:,?\s+(?:and\s+)?)?`)
	// calendarUnit finds months and years. A capital M is a month to many tools, and
	// in ISO 8601 unless it follows a T or hours.
	calendarUnit = regexp.MustCompile(`^[^TtHh]*\d\s*M(\PL|T|$)|(?i:\d\s*(mo|mon|month|y|yr|year)s?(\PL|$))`)
	isoDuration  = regexp.MustCompile(`(?i)^P((?:[\d.]+[WD])*)(?:T((?:[\d.]+[HMS])+))?$`)
	// clockDuration is how PostgreSQL prints an interval. It needs all three parts,
	// as 1:30 could be hours or minutes.
	clockDuration = regexp.MustCompile(`\b(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)$`)
)

// parseDuration reads what [time.ParseDuration] does, and also days of 24 hours,
// weeks, units in words, and the forms of ISO 8601 and PostgreSQL.
func parseDuration(text string) (time.Duration, error) {
	text = unquote(text)
	if d, err := time.ParseDuration(text); err == nil {
		return d, nil
	}
	if calendarUnit.MatchString(text) {
		return 0, fmt.Errorf("%q seems to count months or years, which vary in length; %s", text, durationForms)
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		return 0, fmt.Errorf("%q has no unit; %s", text, durationForms)
	}

	rest, negative := strings.CutPrefix(strings.TrimPrefix(text, "+"), "-")
	rest = isoDuration.ReplaceAllString(rest, "$1$2")
	rest = clockDuration.ReplaceAllString(rest, "${1}h${2}m${3}s")
	var total float64
	for ok := false; !ok; ok = rest == "" {
		term := durationTerm.FindStringSubmatch(rest)
		if term == nil || unitOf(term[2]) == 0 {
			return 0, fmt.Errorf("%q is not a duration; %s", text, durationForms)
		}
		n, _ := strconv.ParseFloat(term[1], 64) // infinite if it is too large
		total += n * float64(unitOf(term[2]))
		rest = rest[len(term[0]):]
	}
	if total >= math.MaxInt64 {
		return 0, fmt.Errorf("%q is over 292 years", text)
	}
	if negative {
		total = -total
	}
	return time.Duration(math.Round(total)), nil
}

// unitOf returns the length of a unit, in any case and number, or zero.
func unitOf(word string) time.Duration {
	word = strings.ToLower(word)
	if unit, ok := units[word]; ok {
		return unit
	}
	return units[strings.TrimSuffix(word, "s")]
}

// A rate is the value of --rate, as the time between two starts.
type rate time.Duration

var ratePattern = regexp.MustCompile(`^(\d+\.?\d*)\s*(?:/|per\s)\s*(\d*)(.+)$`)

// parseRate reads a number of starts in some time, such as 100/min or 5/10s.
func parseRate(text string) (rate, error) {
	bad := fmt.Errorf("%q is not a rate; write 10/s, 100/min or 5/2h", text)
	m := ratePattern.FindStringSubmatch(unquote(text))
	if m == nil {
		return 0, bad
	}
	if m[2] == "" {
		m[2] = "1"
	}
	starts, _ := strconv.ParseFloat(m[1], 64) // infinite if it is too large
	period, err := parseDuration(m[2] + m[3])
	every := math.Ceil(float64(period) / starts)
	if err != nil || !(every > 0 && every < math.MaxInt64) {
		return 0, bad
	}
	return rate(every), nil
}
