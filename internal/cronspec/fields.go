package cronspec

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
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

// parseFields parses the lower-case fields of a spec.
func (d *dialect) parseFields(words []string, loc *time.Location) (Schedule, error) {
	c, err := d.calendarOf(words)
	if err != nil {
		return nil, err
	}
	allHours := len(c.sets[hour].values) == 24 && !d.allHoursAreFixed
	if !beginsWithStar(c.texts[minute]) && !beginsWithStar(c.texts[hour]) && !allHours {
		return fixedTime{c, loc}, nil
	}
	s := wildcard{c, loc}
	if s.Next(c.searchStart()).IsZero() {
		return nil, fmt.Errorf("never fires: on those days the clocks of %v skip hour %q", loc, c.texts[hour])
	}
	return s, nil
}

// calendarOf returns the calendar that the lower-case fields of a spec describe.
func (d *dialect) calendarOf(words []string) (*calendar, error) {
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
	c := newCalendar(texts, sets, either)
	switch from := c.searchStart(); {
	case c.anyYear.Next(from).IsZero():
		return nil, neverFires(texts, sets, "")
	case c.Next(from).IsZero():
		return nil, neverFires(texts, sets, fmt.Sprintf(" of year %q", texts[year]))
	}
	return c, nil
}

// arrange returns the text of every field, by position.
func (d *dialect) arrange(words []string) (texts [numFields]string, err error) {
	i := slices.IndexFunc(d.layouts, func(layout []position) bool { return len(layout) == len(words) })
	if i < 0 {
		return texts, fmt.Errorf("found %d fields, want %s%s", len(words), d.layoutsText, causeOfExtraFields(words))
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
