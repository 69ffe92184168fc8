// Package cronspec parses cron specs, for packages cron and durable. The format
// is described in docs/cron.md.
//
// A spec goes through four steps:
//
//   - words.go finds its words, its zone and its dialect;
//   - dialect.go says what each dialect's fields are, and what they allow;
//   - fields.go and items.go turn the fields into a calendar, which knows no zones;
//   - schedule.go follows that calendar on the clock of a zone.
package cronspec

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
)

// A Schedule is a sched.Schedule, which this layer cannot import.
type Schedule interface {
	Next(after time.Time) time.Time
}

// maxLength is the length of the longest spec, in bytes.
const maxLength = 1000

// Parse is cron.Parse.
func Parse(spec string, loc *time.Location) (Schedule, error) {
	return parse(spec, cmp.Or(loc, time.UTC), standard)
}

// ParseStored is [Parse] in UTC, for a spec that an earlier version may have
// stored. If only that version accepts the spec, the schedule is the one that it
// gave, and warning says why Parse refuses the spec.
func ParseStored(spec string) (s Schedule, warning, err error) {
	s, err = Parse(spec, nil)
	if !errors.Is(err, errLooksLikeAWS) {
		return s, nil, err
	}
	s, storedErr := parse(spec, time.UTC, stored)
	if storedErr != nil {
		return nil, nil, err
	}
	return s, err, nil
}

// parse reads spec in the dialect that it names, or else in d.
func parse(spec string, loc *time.Location, d *dialect) (Schedule, error) {
	if len(spec) > maxLength {
		return nil, fmt.Errorf("cron: spec %.20q... is too long: %d bytes, and the limit is %d", spec, len(spec), maxLength)
	}
	var s Schedule
	p, err := split(spec)
	if err == nil {
		s, err = parseWords(p.words, cmp.Or(p.zone, loc), cmp.Or(p.dialect, d))
	}
	if err != nil {
		return nil, fmt.Errorf("cron: spec %q: %w", spec, err)
	}
	return s, nil
}

func parseWords(words []string, loc *time.Location, d *dialect) (Schedule, error) {
	if len(words) > 0 && strings.HasPrefix(words[0], "@") {
		return parseDescriptor(words[0], words[1:], loc)
	}
	if name, args, ok := cutCall(words); ok {
		return parseAWSCall(name, args, loc, d)
	}
	s, err := d.parseFields(words, loc)
	if err != nil && !errors.Is(err, errLooksLikeAWS) {
		return nil, fmt.Errorf("%w%s", err, hint(words, loc, d))
	}
	return s, err
}

// hint returns what to add to the error of fields that d refuses.
func hint(words []string, loc *time.Location, d *dialect) string {
	for _, other := range []*dialect{aws, quartz} {
		if _, err := other.parseFields(words, loc); err == nil {
			return fmt.Sprintf(" (if it was written for %s, begin it with %q)", other.origin, other.prefix)
		}
	}
	switch {
	case d == standard && len(words) == 6 && isStrayWord(words[5]):
		return " (" + strayWordAdvice + ")"
	case d == standard && len(words) == 6:
		return " (a spec of six fields begins with seconds)"
	case d == standard && len(words) == 7:
		return ` (for a year as the seventh, begin the spec with "quartz:")`
	}
	return ""
}

var descriptors = map[string]string{
	"@hourly":   "0 * * * *",
	"@daily":    "0 0 * * *",
	"@midnight": "0 0 * * *",
	"@weekly":   "0 0 * * 0",
	"@monthly":  "0 0 1 * *",
	"@yearly":   "0 0 1 1 *",
	"@annually": "0 0 1 1 *",
}

func parseDescriptor(name string, args []string, loc *time.Location) (Schedule, error) {
	spec, known := descriptors[name]
	switch {
	case name == "@every":
		period, err := parsePeriod(args)
		if err != nil {
			return nil, fmt.Errorf("@every: %w", err)
		}
		return multiples{period, loc}, nil
	case name == "@reboot":
		return nil, errors.New("@reboot is not a schedule: for a run at start-up, use sched.Immediately")
	case !known:
		return nil, fmt.Errorf("unknown descriptor %q: want @hourly, @daily, @weekly, @monthly, @yearly or @every", name)
	case len(args) > 0:
		return nil, fmt.Errorf("unexpected %q after %s", args[0], name)
	}
	return standard.parseFields(strings.Fields(spec), loc)
}

// parseAWSCall parses cron(...) and rate(...). args is all that follows the
// opening parenthesis.
func parseAWSCall(name, args string, loc *time.Location, d *dialect) (Schedule, error) {
	inside, closed := strings.CutSuffix(args, ")")
	switch {
	case d.prefix != "" && d != aws:
		return nil, fmt.Errorf("%s(...) is how AWS writes a spec: leave out %q", name, d.prefix)
	case !closed:
		return nil, fmt.Errorf("%s( needs a closing parenthesis at the end", name)
	case name == "at":
		return nil, errors.New("at(...) is one instant, not a schedule: want cron(...) or rate(...)")
	case name == "rate":
		period, err := parseRate(unquotedWords(inside))
		if err != nil {
			return nil, fmt.Errorf("rate %q: %w", inside, err)
		}
		return multiples{period, loc}, nil
	}
	return aws.parseFields(unquotedWords(inside), loc)
}
