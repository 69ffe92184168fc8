package cronspec

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	gocron "github.com/netresearch/go-cron"
)

// A field is one position of a spec, as a dialect reads it. Its text is a list
// of items, with commas between.
type field struct {
	*dialect
	pos      position
	name     string
	min, max int
	names    []string // of its values, in full
}

var fields = [numFields]field{
	second:     {name: "second", max: 59},
	minute:     {name: "minute", max: 59},
	hour:       {name: "hour", max: 23},
	dayOfMonth: {name: "day of month", min: 1, max: 31},
	month: {name: "month", min: 1, max: 12, names: strings.Fields(
		"january february march april may june july august september october november december")},
	dayOfWeek: {name: "day of week", max: 7, names: strings.Fields(
		"sunday monday tuesday wednesday thursday friday saturday")},
	year: {name: "year", min: 1970, max: 2199},
}

func (d *dialect) field(pos position) field {
	f := fields[pos]
	f.dialect, f.pos = d, pos
	if pos == dayOfWeek {
		f.min = d.weekdays.min
	}
	return f
}

// A set is what a field selects.
type set struct {
	values    []int // ascending; days of the week are numbered as in package time
	hasStar   bool  // an item is a star with no step
	monthDays []gocron.DomConstraint
	weekdays  []gocron.DowConstraint
}

func (s set) bits() (bits uint64) {
	for _, v := range s.values {
		bits |= 1 << v
	}
	return bits
}

var errComma = errors.New("a comma needs a value on each side, with no space")

func (f field) parse(text string) (s set, err error) {
	if err := f.checkQuestionMark(text); err != nil {
		return s, err
	}
	items := strings.Split(text, ",")
	for _, item := range items {
		switch {
		case item == "":
			err = errComma
		case item == "h" || strings.HasPrefix(item, "h/") || strings.HasPrefix(item, "h("):
			err = fmt.Errorf("want %s: H is Jenkins' way to pick a value from the job's name", f.valuesText())
		case f.pos == dayOfMonth && (item[0] == 'l' || strings.HasSuffix(item, "w")):
			err = f.addMonthDay(&s, item)
		case f.pos == dayOfWeek && (strings.Contains(item, "#") || strings.HasSuffix(item, "l")):
			err = f.addWeekday(&s, item, len(items) > 1)
		default:
			err = f.addRange(&s, item)
		}
		if err != nil {
			return s, err
		}
	}
	slices.Sort(s.values)
	s.values = slices.Compact(s.values)
	return s, nil
}

func (f field) checkQuestionMark(text string) error {
	isDayField := f.pos == dayOfMonth || f.pos == dayOfWeek
	switch {
	case !strings.Contains(text, "?"):
	case f.question == questionNowhere:
		return fmt.Errorf("%s has no ?: want *", f.origin)
	case f.question == questionAsWholeDayField && (!isDayField || text != "?"):
		return fmt.Errorf("%s has ? only as a whole day field: want * or %s", f.origin, f.valuesText())
	}
	return nil
}

// addRange adds a value, a range or a star, with or without a step.
func (f field) addRange(s *set, item string) error {
	span, stepText, hasStep := strings.Cut(item, "/")
	if span == "" && f.quartzSyntax {
		span = "*"
	}
	first, last, err := f.bounds(span, hasStep)
	if err != nil {
		return err
	}
	step := 1
	if hasStep {
		step, err = f.step(span, stepText)
		if err != nil {
			return err
		}
	}
	s.hasStar = s.hasStar || beginsWithStar(span) && step == 1
	for v := first; v <= last; v += step {
		switch {
		case f.pos == dayOfWeek:
			s.values = append(s.values, f.weekday(v))
		case v > f.max:
			s.values = append(s.values, v-f.cycle())
		default:
			s.values = append(s.values, v)
		}
	}
	return nil
}

// bounds returns the first and last value of what comes before any step. In a
// range that wraps around, last is beyond the field's maximum.
func (f field) bounds(span string, hasStep bool) (first, last int, err error) {
	isWeekday := f.pos == dayOfWeek
	from, to, isRange := strings.Cut(span, "-")
	switch {
	case isRange && (from == "" || to == "" || beginsWithStar(from)):
		return 0, 0, fmt.Errorf("a range needs a value at each end: want %s", f.valuesText())
	case span == "*" || span == "?":
		if isWeekday {
			return f.weekdays.starFrom, f.max, nil
		}
		return f.min, f.max, nil
	case span == "":
		return 0, 0, fmt.Errorf("a step needs * or a value before it: want %s", f.valuesText())
	}

	first, err = f.value(from)
	switch {
	case err != nil || !isRange && !hasStep:
		return first, first, err
	case !isRange && isWeekday:
		return first, max(first, f.weekdays.stepTo), nil
	case !isRange:
		return first, f.max, nil
	}

	last, err = f.value(to)
	// Where Sunday is both 0 and 7, it can begin a range as well as end one.
	twoSundays := isWeekday && f.min == 0
	switch {
	case err != nil:
		return 0, 0, err
	case twoSundays && first == 7 && (last < 7 || f.weekdays.sunday == 7):
		return 0, last, nil
	case first <= last:
		return first, last, nil
	case twoSundays && last == 0:
		return first, 7, nil
	case f.pos == year:
		return 0, 0, fmt.Errorf("range %s runs backwards: want the earlier year first", span)
	case f.quartzSyntax:
		return first, last + f.cycle(), nil
	}
	return 0, 0, fmt.Errorf("range %s runs backwards: to wrap around, write %s-%d,%d-%s", span, from, f.min+f.cycle()-1, f.min, to)
}

func (f field) step(span, text string) (int, error) {
	step, err := strconv.Atoi(text)
	switch {
	case err != nil || step <= 0:
		return 0, errors.New("a step must be a positive number")
	case step > f.cycle():
		return 0, fmt.Errorf("step %d is longer than the field, which starts again after %d: use @every", step, f.cycle())
	case f.noStepAfterName && span[0] >= 'a':
		return 0, fmt.Errorf("%s ignores a step after a name: leave it out, or use numbers", f.origin)
	}
	return step, nil
}

// addMonthDay adds one of L, L-3, LW and 15W.
func (f field) addMonthDay(s *set, item string) error {
	if !f.specialDays {
		return fmt.Errorf("%s has no L or W: want %s", f.origin, f.valuesText())
	}
	var c gocron.DomConstraint
	var err error
	offset, isOffset := strings.CutPrefix(item, "l-")
	switch {
	case item == "l":
		c.Type = gocron.DomLast
	case item == "lw":
		c.Type = gocron.DomLastWeekday
	case isOffset:
		c.Type = gocron.DomLastOffset
		c.N, err = strconv.Atoi(offset)
		if err != nil || c.N < 1 || c.N > 30 {
			return fmt.Errorf("cannot read %+q: want L-1 to L-30, with nothing after it", item)
		}
	default:
		c.Type = gocron.DomNearestWeekday
		c.N, err = f.value(strings.TrimSuffix(item, "w"))
		if err != nil {
			return fmt.Errorf("cannot read %+q: want L, L-3, LW, or 1W to 31W", item)
		}
	}
	s.monthDays = append(s.monthDays, c)
	return nil
}

// lastInMonth is the ordinal of FRI#L, as go-cron has it.
const lastInMonth = -1

// addWeekday adds one of FRI#3, FRI#L and FRIL, or Quartz's lone L.
func (f field) addWeekday(s *set, item string, inList bool) error {
	name, ordinal, hasOrdinal := strings.Cut(item, "#")
	switch {
	case !f.specialDays:
		return fmt.Errorf("%s has no L or #: want %s", f.origin, f.valuesText())
	case f.quartzSyntax && inList:
		return fmt.Errorf("%s allows no list with L or #: want %+q alone", f.origin, item)
	case item == "l" && f.quartzSyntax:
		return f.addRange(s, "sat")
	case item == "l":
		return errors.New("an L needs a day before it: want FRIL for the month's last Friday, or SAT")
	case !hasOrdinal:
		name, ordinal = strings.TrimSuffix(item, "l"), "l"
	}
	v, err := f.value(name)
	if err != nil {
		return err
	}
	c := gocron.DowConstraint{Weekday: f.weekday(v), N: lastInMonth}
	if ordinal != "l" {
		c.N, err = strconv.Atoi(ordinal)
		if err != nil || c.N < 1 || c.N > 5 {
			return fmt.Errorf("cannot read %+q after #: want 1-5", ordinal)
		}
	}
	s.weekdays = append(s.weekdays, c)
	return nil
}

// value returns the number that s is or names.
func (f field) value(s string) (int, error) {
	if i, ok := f.named(s); ok {
		switch {
		case f.pos != dayOfWeek:
			return f.min + i, nil
		case i == 0:
			return f.weekdays.sunday, nil
		}
		return f.weekdays.monday + i - 1, nil
	}
	n, err := strconv.Atoi(s)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return 0, fmt.Errorf("cannot read %+q: want %s", s, f.valuesText())
	case err != nil || n < f.min || n > f.max || s[0] == '-':
		return 0, fmt.Errorf("%q is out of range: want %s", s, f.valuesText())
	}
	return n, nil
}

// named returns the index of the name that s is, or is three letters or more of.
func (f field) named(s string) (int, bool) {
	i := slices.IndexFunc(f.names, func(name string) bool { return len(s) >= 3 && strings.HasPrefix(name, s) })
	return i, i >= 0
}

// weekday turns the dialect's number for a day of the week into package time's.
func (f field) weekday(v int) int { return (v - f.weekdays.monday + 1) % 7 }

// cycle returns after how many values the field starts again.
func (f field) cycle() int {
	if f.pos == dayOfWeek {
		return 7
	}
	return f.max - f.min + 1
}

func (f field) valuesText() string {
	text := fmt.Sprintf("%d-%d", f.min, f.max)
	if n := len(f.names); n > 0 {
		text += " or " + strings.ToUpper(f.names[0][:3]+"-"+f.names[n-1][:3])
	}
	return text
}
