// Package cronspec parses cron specs, for packages cron and durable. The format
// is described in docs/cron.md.
//
// A spec goes through these steps:
//
//   - words.go finds its words, its zone and its dialect;
//   - dialect.go says what each dialect's fields are, and what they allow;
//   - ambiguity.go refuses fields that name no dialect and would need one;
//   - fields.go and items.go turn the fields into a calendar, which knows no zones;
//   - schedule.go follows that calendar on the clock of a zone.
//
// For a spec that is refused, hint.go guesses what was meant.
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
	if len(spec) > maxLength {
		return nil, fmt.Errorf("cron: spec %.20q... is too long: %d bytes, and the limit is %d", spec, len(spec), maxLength)
	}
	var s Schedule
	p, err := split(spec)
	if err == nil {
		s, err = p.schedule(cmp.Or(p.zone, loc, time.UTC))
	}
	if err != nil {
		return nil, fmt.Errorf("cron: spec %q: %w", spec, err)
	}
	return s, nil
}

// ParseStored is [Parse] in UTC, for a spec that an earlier release may have
// stored. If only that release accepts the spec, the schedule is the one that it
// gave, and warning says why Parse refuses the spec.
func ParseStored(spec string) (s Schedule, warning, err error) {
	s, refusal := Parse(spec, nil)
	if refusal == nil {
		return s, nil, nil
	}
	p, err := split(spec)
	if err != nil || len(spec) > maxLength {
		return nil, nil, refusal
	}
	// Earlier releases had one reading for fields with no dialect, and took 1M for 1m.
	p.dialect, p.typed = cmp.Or(p.dialect, robfig), p.words
	if s, err = p.schedule(cmp.Or(p.zone, time.UTC)); err != nil {
		return nil, nil, refusal
	}
	return s, refusal, nil
}

// schedule returns the schedule that p describes, on the clock of loc.
func (p parts) schedule(loc *time.Location) (Schedule, error) {
	if name, args, ok := cutCall(p.words); ok {
		return parseAWSCall(name, args, loc, p.dialect)
	}
	if len(p.words) > 0 && strings.HasPrefix(p.words[0], "@") {
		s, err := parseDescriptor(p.words[0], p.typed[1:], loc)
		if err != nil {
			return nil, fmt.Errorf("%w%s", err, p.phraseHint())
		}
		return s, nil
	}
	if p.dialect == nil {
		if err := p.checkUnambiguous(); err != nil {
			return nil, err
		}
	}
	s, err := cmp.Or(p.dialect, robfig).parseFields(p.words, loc)
	if err == nil {
		return s, nil
	}
	if hint := p.phraseHint(); hint != "" {
		return nil, errors.New("a spec is not written in words" + hint)
	}
	return nil, fmt.Errorf("%w%s", err, p.fieldsHint())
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
	return robfig.parseFields(strings.Fields(spec), loc)
}

// parseAWSCall parses cron(...) and rate(...). args is all that follows the
// opening parenthesis, and d is the dialect that the spec names, if any.
func parseAWSCall(name, args string, loc *time.Location, d *dialect) (Schedule, error) {
	inside, closed := strings.CutSuffix(args, ")")
	switch {
	case d != nil && d != aws:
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
