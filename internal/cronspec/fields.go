package cron

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	gocron "github.com/netresearch/go-cron"

	"github.com/tocklib/tock/sched"
)

// The positions of the fields in a spec that has all six.
const (
	second = iota
	minute
	hour
	dayOfMonth
	month
	dayOfWeek
	numFields
)

// A field is what checks and error messages need to know about one position.
type field struct {
	name   string
	values string   // what it takes, in words
	min    int      // its first value
	count  int      // how many values it goes through
	names  []string // of its values, from min
}

var fields = [numFields]field{
	second:     {name: "second", values: "0-59", count: 60},
	minute:     {name: "minute", values: "0-59", count: 60},
	hour:       {name: "hour", values: "0-23", count: 24},
	dayOfMonth: {name: "day of month", values: "1-31", min: 1, count: 31},
	month: {name: "month", values: "1-12 or JAN-DEC", min: 1, count: 12,
		names: []string{"jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"}},
	dayOfWeek: {name: "day of week", values: "0-7 or SUN-SAT", count: 7,
		names: []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}},
}

// parseCalendar has go-cron parse six fields. The result is only ever asked
// about UTC: time zones are the business of [fixedTime] and [wildcard].
func parseCalendar(words []string) (sched.Schedule, error) {
	const options = gocron.Second | gocron.Minute | gocron.Hour | gocron.Dom | gocron.Month | gocron.Dow |
		gocron.Extended | gocron.DowOrDom | gocron.LenientSteps | gocron.DowStepToSaturday
	return gocron.MustNewParser(options).WithMaxSearchYears(searchYears).Parse("TZ=UTC " + strings.Join(words, " "))
}

// parseFields parses five or six lower-case fields.
func parseFields(words []string, loc *time.Location) (sched.Schedule, error) {
	hint := ""
	switch len(words) {
	case numFields - 1:
		words = slices.Insert(words, second, "0")
	case numFields:
		hint = " (a spec of six fields begins with seconds)"
	default:
		return nil, fmt.Errorf("found %d fields, want 5 (minute, hour, day of month, month, day of week) or 6 (seconds first)", len(words))
	}
	for pos, word := range words {
		items := strings.Split(word, ",")
		for i, item := range items {
			// go-cron knows 5L, the last Friday, as 5#L.
			if day, ok := strings.CutSuffix(item, "l"); ok && pos == dayOfWeek {
				if _, ok := fields[pos].value(day); ok {
					items[i] = day + "#l"
				}
			}
			if err := checkItem(pos, items[i]); err != nil {
				return nil, fmt.Errorf("%s field %q: %w%s", fields[pos].name, word, err, hint)
			}
		}
		words[pos] = strings.Join(items, ",")
	}
	calendar, err := parseCalendar(words)
	if err != nil {
		return nil, err
	}

	now := time.Now()
	if calendar.Next(now.UTC()).IsZero() {
		return nil, fmt.Errorf("never fires: day of month %q does not occur in month %q", words[dayOfMonth], words[month])
	}
	if !isStar(words[minute]) && !isStar(words[hour]) && !namesEveryHour(calendar) {
		return fixedTime{calendar, loc}, nil
	}
	s := wildcard{calendar, loc}
	if s.Next(now).IsZero() {
		return nil, fmt.Errorf("never fires: on those days the clocks of %v skip hour %q", loc, words[hour])
	}
	return s, nil
}

// isStar reports whether s begins with a star, or with its synonym.
func isStar(s string) bool {
	return strings.HasPrefix(s, "*") || strings.HasPrefix(s, "?")
}

func namesEveryHour(calendar sched.Schedule) bool {
	const all = 1<<24 - 1
	s, ok := calendar.(*gocron.SpecSchedule)
	return ok && s.Hour&all == all
}

// checkItem checks one item of the list in the field at pos. go-cron's errors
// do not name the field, so it is shown the item among stars. It also lets some
// likely mistakes pass, which are refused here.
func checkItem(pos int, item string) error {
	f := fields[pos]
	if item == "" {
		return errors.New("a comma needs a value on each side, with no space")
	}
	span, stepText, hasStep := strings.Cut(item, "/")
	step, err := strconv.Atoi(stepText)
	switch {
	case hasStep && (err != nil || step <= 0):
		return errors.New("a step must be a positive number")
	case step > f.count:
		return fmt.Errorf("step %d is longer than the field, which starts again after %d: use @every", step, f.count)
	}
	from, to, isRange := strings.Cut(span, "-")
	if isRange && (from == "" || to == "" || isStar(from)) {
		return fmt.Errorf("a range needs a value at each end: want %s", f.values)
	}

	alone := slices.Repeat([]string{"*"}, numFields)
	alone[pos] = item
	if _, err := parseCalendar(alone); err != nil {
		if bad, ok := errors.AsType[*strconv.NumError](err); ok {
			return fmt.Errorf("cannot read %+q: want %s", bad.Num, f.values)
		}
		return err
	}

	lo, loOK := f.value(from)
	hi, hiOK := f.value(to)
	sunday := pos == dayOfWeek && (lo == 7 || hi == 0) // which begins the week and ends it
	if loOK && hiOK && lo > hi && !sunday {
		return fmt.Errorf("range %s runs backwards: to wrap around, write %s-%d,%d-%s", span, from, f.min+f.count-1, f.min, to)
	}
	return nil
}

// value returns the number that s is or names.
func (f field) value(s string) (int, bool) {
	if i := slices.Index(f.names, s); i >= 0 {
		return f.min + i, true
	}
	n, err := strconv.Atoi(s)
	return n, err == nil
}
