package cronspec

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	gocron "github.com/netresearch/go-cron"
)

// A position is one of the fields that a spec can have.
type position int

const (
	second position = iota
	minute
	hour
	dayOfMonth
	month
	dayOfWeek
	year
	numFields
)

// errLooksLikeAWS is for the only specs that an earlier version accepted and
// this one does not. That version took their minutes for seconds.
var errLooksLikeAWS = errors.New(`six fields with ? as the third or fifth are how AWS writes a spec, with minutes first: ` +
	`begin it with "aws:", or write * for the ? if seconds come first`)

// parseFields parses the lower-case fields of a spec.
func (d *dialect) parseFields(words []string, loc *time.Location) (Schedule, error) {
	texts, err := d.arrange(words)
	if err != nil {
		return nil, err
	}
	var sets [numFields]set
	for pos := range numFields {
		sets[pos], err = d.field(pos).parse(texts[pos])
		if err != nil {
			return nil, fmt.Errorf("%s field %q: %w", fields[pos].name, texts[pos], err)
		}
	}
	either, err := d.eitherDay(texts, sets)
	if err != nil {
		return nil, err
	}

	// go-cron finds the next reading. It is only ever asked about UTC: time zones
	// are the business of [fixedTime] and [wildcard].
	var calendar Schedule = &gocron.SpecSchedule{
		Second: sets[second].bits(), Minute: sets[minute].bits(), Hour: sets[hour].bits(),
		Dom: sets[dayOfMonth].bits(), DomConstraints: sets[dayOfMonth].monthDays,
		Month: sets[month].bits(),
		Dow:   sets[dayOfWeek].bits(), DowConstraints: sets[dayOfWeek].weekdays,
		DowOrDom: either, Location: time.UTC, MaxSearchYears: searchYears,
	}
	from := time.Now().UTC()
	if calendar.Next(from).IsZero() {
		return nil, neverFires(texts, sets, "")
	}
	if !sets[year].hasStar {
		// Years that have passed count too, or a program would one day fail to start.
		from = time.Date(fields[year].min-1, time.January, 1, 0, 0, 0, 0, time.UTC)
		calendar = inYears{calendar, sets[year].values}
		if calendar.Next(from).IsZero() {
			return nil, neverFires(texts, sets, fmt.Sprintf(" of year %q", texts[year]))
		}
	}

	allHours := len(sets[hour].values) == 24 && !d.allHoursAreFixed
	if !beginsWithStar(texts[minute]) && !beginsWithStar(texts[hour]) && !allHours {
		return fixedTime{calendar, loc}, nil
	}
	s := wildcard{calendar, loc}
	if s.Next(from).IsZero() {
		return nil, fmt.Errorf("never fires: on those days the clocks of %v skip hour %q", loc, texts[hour])
	}
	return s, nil
}

// arrange returns the text of every field, by position.
func (d *dialect) arrange(words []string) (texts [numFields]string, err error) {
	i := slices.IndexFunc(d.layouts, func(layout []position) bool { return len(layout) == len(words) })
	if i < 0 {
		return texts, fmt.Errorf("found %d fields, want %s%s", len(words), d.layoutsText, causeOfExtraFields(words))
	}
	if d.question == questionUnlessLikeAWS && len(words) == 6 && (words[2] == "?" || words[4] == "?") {
		return texts, errLooksLikeAWS
	}
	texts[second], texts[year] = "0", "*"
	for k, pos := range d.layouts[i] {
		texts[pos] = words[k]
	}
	return texts, nil
}

// notAField matches a path, or a word that is too long for L or W.
var notAField = regexp.MustCompile(`^(\.?/[a-z]|[a-z]{2})`)

// causeOfExtraFields names a likely cause of too many words, if it sees one.
func causeOfExtraFields(words []string) string {
	for i, w := range words {
		if strings.HasPrefix(w, ",") || strings.HasSuffix(w, ",") {
			return fmt.Sprintf("; at %q, %v", w, errComma)
		}
		if i >= len(fiveFields) && isStrayWord(w) {
			return fmt.Sprintf("; %q is not a field: %s", w, strayWordAdvice)
		}
	}
	return ""
}

const strayWordAdvice = "leave out any command, and give a time zone a full name such as America/New_York"

// isStrayWord reports whether a word after the fifth cannot be meant as a field.
func isStrayWord(w string) bool {
	_, isWeekday := fields[dayOfWeek].named(w[:min(len(w), 3)])
	return notAField.MatchString(w) && !isWeekday
}

// eitherDay reports whether a day counts if only one of the day fields matches.
func (d *dialect) eitherDay(texts [numFields]string, sets [numFields]set) (bool, error) {
	switch d.days {
	case eitherUnlessStarItem:
		return !sets[dayOfMonth].hasStar && !sets[dayOfWeek].hasStar, nil
	case eitherUnlessLeadingStar:
		return !beginsWithStar(texts[dayOfMonth]) && !beginsWithStar(texts[dayOfWeek]), nil
	case oneIsQuestionMark:
		if (texts[dayOfMonth] == "?") == (texts[dayOfWeek] == "?") {
			return false, fmt.Errorf("day of month field %q and day of week field %q: %s wants ? in exactly one of them",
				texts[dayOfMonth], texts[dayOfWeek], d.origin)
		}
	}
	return false, nil
}

// neverFires returns the error for days that do not occur.
func neverFires(texts [numFields]string, sets [numFields]set, inYear string) error {
	var days []string
	for _, pos := range []position{dayOfMonth, dayOfWeek} {
		if !sets[pos].hasStar {
			days = append(days, fmt.Sprintf("%s %q", fields[pos].name, texts[pos]))
		}
	}
	return fmt.Errorf("never fires: %s does not occur in month %q%s", strings.Join(days, " with "), texts[month], inYear)
}

// beginsWithStar reports whether s begins with a star, or with what stands for one.
func beginsWithStar(s string) bool { return strings.IndexAny(s, "*?/") == 0 }
