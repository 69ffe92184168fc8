package cronspec

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

var errLooksLikeAWS = errors.New(`six fields with ? as the third or fifth are how AWS writes a spec, with minutes first: ` +
	`begin it with "aws:", or write * for the ? if seconds come first`)

// An interpretation is one meaning of some fields, and the dialects that give it.
type interpretation struct {
	calendar *calendar
	dialects []*dialect
}

// checkUnambiguous returns an error if the dialects that accept p's fields would
// run them on different days. It leaves it to the parser to refuse malformed ones.
func (p parts) checkUnambiguous() error {
	if len(p.words) == 6 && (p.words[2] == "?" || p.words[4] == "?") {
		return errLooksLikeAWS
	}
	var all []interpretation
	for _, d := range dialects {
		c, err := d.calendarOf(p.words)
		if err != nil {
			if d == robfig {
				return nil
			}
			continue
		}
		i := slices.IndexFunc(all, func(other interpretation) bool { return sameDays(c, other.calendar) })
		if i < 0 {
			i, all = len(all), append(all, interpretation{calendar: c})
		}
		all[i].dialects = append(all[i].dialects, d)
	}
	if len(all) == 1 {
		return nil
	}
	var meanings []string
	for _, m := range all {
		var origins []string
		for _, d := range m.dialects {
			origins = append(origins, d.origin)
		}
		meanings = append(meanings, fmt.Sprintf("for %s, as in %s, write %q",
			m.calendar.daysText(), listText(origins), m.dialects[0].prefix+" "+strings.TrimSpace(p.spec)))
	}
	return errors.New("ambiguous: " + strings.Join(meanings, "; "))
}

// daysText says in words which days of a month c selects.
func (c *calendar) daysText() string {
	ofMonth, ofWeek := c.sets[dayOfMonth], c.sets[dayOfWeek]
	monthDays := "days " + strings.ToUpper(c.texts[dayOfMonth]) + " of the month"
	switch everyMonthDay, everyWeekday := len(ofMonth.values) == 31, len(ofWeek.values) == 7; {
	case everyMonthDay && everyWeekday, c.anyYear.DowOrDom && (everyMonthDay || everyWeekday):
		return "every day"
	case everyWeekday:
		return monthDays
	case everyMonthDay:
		return weekdaysText(ofWeek)
	case c.anyYear.DowOrDom:
		return weekdaysText(ofWeek) + " and also " + monthDays
	}
	return weekdaysText(ofWeek) + " only on " + monthDays
}

var ordinals = map[int]string{1: "first", 2: "second", 3: "third", 4: "fourth", 5: "fifth", lastInMonth: "last"}

func weekdaysText(s set) string {
	var days []string
	for _, v := range s.values {
		days = append(days, time.Weekday(v).String()+"s")
	}
	for _, c := range s.weekdays {
		days = append(days, fmt.Sprintf("the month's %s %v", ordinals[c.N], time.Weekday(c.Weekday)))
	}
	return listText(days)
}

// listText joins one or more items as in "a, b and c".
func listText(items []string) string {
	last := len(items) - 1
	if last == 0 {
		return items[0]
	}
	return strings.Join(items[:last], ", ") + " and " + items[last]
}
