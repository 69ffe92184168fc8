package cronspec

import (
	"slices"
	"time"
)

// Same reports whether two specs, read as [ParseStored] reads them, have the same
// instants. It is false if they differ and one cannot be read. Two names for one
// time zone count as different zones, since their rules may part.
func Same(a, b string) bool {
	if a == b {
		return true
	}
	x, _, errX := ParseStored(a)
	y, _, errY := ParseStored(b)
	if errX != nil || errY != nil {
		return false
	}
	return meaningOf(x).equal(meaningOf(y))
}

// A meaning is all that decides a schedule's instants: a period, or else the rest.
type meaning struct {
	period time.Duration

	calendar *calendar
	zone     string
	wildcard bool // false in UTC, where it makes no difference
}

func meaningOf(s Schedule) meaning {
	switch s := s.(type) {
	case fixedTime:
		return meaning{calendar: s.calendar, zone: s.loc.String()}
	case wildcard:
		return meaning{calendar: s.calendar, zone: s.loc.String(), wildcard: s.loc != time.UTC}
	case multiples:
		return meaning{period: s.period}
	}
	panic("cronspec: unknown sort of schedule")
}

func (a meaning) equal(b meaning) bool {
	switch {
	case a.calendar == nil && b.calendar == nil:
		return a.period == b.period
	case a.calendar == nil:
		return b.equal(a)
	case b.calendar == nil:
		return a.hasPeriod(b.period)
	}
	for _, pos := range []position{second, minute, hour, year} {
		if !slices.Equal(a.calendar.sets[pos].values, b.calendar.sets[pos].values) {
			return false
		}
	}
	return a.zone == b.zone && a.wildcard == b.wildcard && sameDays(a.calendar, b.calendar)
}

// hasPeriod reports whether a's calendar fires at the multiples of a period, as
// "0 * * * *" does for an hour. Only a week, or a period that divides a day, can.
func (a meaning) hasPeriod(period time.Duration) bool {
	const day = 24 * time.Hour
	weekdays := "*"
	if period == 7*day {
		weekdays = "mon" // as the zero time was
	} else if day%period != 0 {
		return false
	}
	days, err := robfig.calendarOf([]string{"0", "0", "*", "*", weekdays})
	from := newYear(2001) // a Monday
	return err == nil && a.zone == time.UTC.String() && a.calendar.sets[year].hasStar &&
		sameDays(a.calendar, days) && agree(a.calendar, multiples{period, time.UTC}, from, from.Add(day))
}
