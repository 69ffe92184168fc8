package cronspec

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/tocklib/tock/internal/duration"
)

// parsePeriod parses what follows @every.
func parsePeriod(words []string) (time.Duration, error) {
	if len(words) == 0 {
		return 0, errors.New("want a duration after it, such as 90s, 1h30m or 2d")
	}
	text := strings.Join(words, " ")
	d, err := duration.Parse(text)
	if err != nil {
		return 0, err
	}
	// A finer instant would not survive being stored in a database.
	if d <= 0 || d%time.Millisecond != 0 {
		return 0, fmt.Errorf("%q is not a positive, whole number of milliseconds", text)
	}
	return d, nil
}

var rate = regexp.MustCompile(`^\d+ ?(minute|hour|day)s?$`)

// parseRate parses what is inside AWS's rate(...).
func parseRate(words []string) (time.Duration, error) {
	if !rate.MatchString(strings.Join(words, " ")) {
		return 0, errors.New("want a whole number of minutes, hours or days, as in rate(5 minutes); for other periods, use @every")
	}
	return parsePeriod(words)
}
