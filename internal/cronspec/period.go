package cronspec

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"
)

const day = 24 * time.Hour

// units are those of [time.ParseDuration] from milliseconds up, their names, and
// days and weeks. Months and years have no fixed length.
var units = map[string]time.Duration{
	"ms": time.Millisecond, "millisecond": time.Millisecond,
	"s": time.Second, "sec": time.Second, "second": time.Second,
	"m": time.Minute, "min": time.Minute, "minute": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
	"d": day, "day": day,
	"w": 7 * day, "week": 7 * day,
}

// parsePeriod parses what follows @every: a Go duration, or terms such as
// "1d 12h" and "5 minutes".
func parsePeriod(words []string) (time.Duration, error) {
	if len(words) == 0 {
		return 0, errors.New("want a duration after it, such as 90s, 1h30m or 2d")
	}
	text := strings.Join(words, " ")
	d, err := time.ParseDuration(text)
	if err != nil {
		d, err = sumTerms(text)
	}
	if err != nil {
		return 0, err
	}
	// A finer instant would not survive being stored in a database.
	if d <= 0 || d%time.Millisecond != 0 {
		return 0, fmt.Errorf("%q is not a positive, whole number of milliseconds", text)
	}
	return d, nil
}

var term = regexp.MustCompile(`^ ?(\d+(?:\.\d+)?) ?([a-z]+)`)

func sumTerms(text string) (sum time.Duration, err error) {
	for rest := text; ; {
		match := term.FindStringSubmatch(rest)
		if match == nil {
			return 0, fmt.Errorf("cannot read %q: want a duration such as 90s, 1h30m or 2d", text)
		}
		number, name := match[1], match[2]
		unit, ok := units[name]
		if !ok && len(name) > 2 {
			unit, ok = units[strings.TrimSuffix(name, "s")]
		}
		if !ok {
			return 0, fmt.Errorf("unknown unit %q: want ms, s, m, h, d or w", name)
		}
		// Package time reads the number, exactly, as so many milliseconds.
		d, err := time.ParseDuration(number + "ms")
		factor := unit / time.Millisecond
		if err != nil || d > (math.MaxInt64-sum)/factor {
			return 0, fmt.Errorf("%q is too long: want less than 292 years", text)
		}
		sum += d * factor
		rest = rest[len(match[0]):]
		if rest == "" {
			return sum, nil
		}
	}
}

var rate = regexp.MustCompile(`^\d+ ?(minute|hour|day)s?$`)

// parseRate parses what is inside AWS's rate(...).
func parseRate(words []string) (time.Duration, error) {
	if !rate.MatchString(strings.Join(words, " ")) {
		return 0, errors.New("want a whole number of minutes, hours or days, as in rate(5 minutes); for other periods, use @every")
	}
	return parsePeriod(words)
}
