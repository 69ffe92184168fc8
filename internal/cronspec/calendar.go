package cronspec

import (
	"slices"
	"time"

	gocron "github.com/netresearch/go-cron"
)

// searchYears bounds the search for a next run. The rarest day that a spec can
// name, such as a fifth Monday in February, may be 40 years from the last one.
const searchYears = 41

// A calendar is what the fields of a spec select. It knows no zones: its times are
// the readings of a clock, held in UTC.
type calendar struct {
	texts   [numFields]string
	sets    [numFields]set
	anyYear gocron.SpecSchedule // all fields but the year
}

// newCalendar returns a calendar. If either is set, a day counts when only one of
// the day fields matches.
func newCalendar(texts [numFields]string, sets [numFields]set, either bool) *calendar {
	return &calendar{texts, sets, gocron.SpecSchedule{
		Second: sets[second].bits(), Minute: sets[minute].bits(), Hour: sets[hour].bits(),
		Dom: sets[dayOfMonth].bits(), DomConstraints: sets[dayOfMonth].monthDays,
		Month: sets[month].bits(),
		Dow:   sets[dayOfWeek].bits(), DowConstraints: sets[dayOfWeek].weekdays,
		DowOrDom: either, Location: time.UTC, MaxSearchYears: searchYears,
	}}
}

// Next returns the first reading after the given one, or the zero time.
func (c *calendar) Next(after time.Time) time.Time {
	if c.sets[year].hasStar {
		return c.anyYear.Next(after)
	}
	years := c.sets[year].values
	first, _ := slices.BinarySearch(years, after.Year())
	var next time.Time
	for _, y := range years[first:] {
		if next.Year() < y {
			next = c.anyYear.Next(later(after, newYear(y).Add(-time.Nanosecond)))
		}
		if next.IsZero() || next.Year() == y {
			return next
		}
	}
	return time.Time{}
}

// searchStart returns from when to look for proof that c fires at all. Years that
// have passed count too, or a program would one day fail to start.
func (c *calendar) searchStart() time.Time {
	if c.sets[year].hasStar {
		return time.Now().UTC()
	}
	return newYear(fields[year].min - 1)
}

// sameDays reports whether two calendars select the same days, in any year.
func sameDays(a, b *calendar) bool {
	x, y := a.anyYear, b.anyYear
	if x.Dom == y.Dom && x.Month == y.Month && x.Dow == y.Dow && x.DowOrDom == y.DowOrDom &&
		slices.Equal(x.DomConstraints, y.DomConstraints) && slices.Equal(x.DowConstraints, y.DowConstraints) {
		return true
	}
	// Compare their midnights over 28 years, in which every sort of year occurs.
	x.Second, x.Minute, x.Hour = 1, 1, 1
	y.Second, y.Minute, y.Hour = 1, 1, 1
	for t := newYear(2001); !t.IsZero() && t.Year() < 2029; {
		next := x.Next(t)
		if !next.Equal(y.Next(t)) {
			return false
		}
		t = next
	}
	return true
}

func newYear(y int) time.Time { return time.Date(y, time.January, 1, 0, 0, 0, 0, time.UTC) }
