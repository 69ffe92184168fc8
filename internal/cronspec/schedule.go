package cronspec

import "time"

// This file tells two kinds of time apart. An instant is the same all over
// the world. A reading is what a zone's clocks show, held as the UTC time
// with the same digits. A calendar is a schedule of readings. Within one period
// of a zone the two differ by a constant offset; between periods, readings are
// skipped or repeated.

// fixedTime fires when the clock first reaches or passes a reading of its
// calendar.
type fixedTime struct {
	calendar *calendar
	loc      *time.Location
}

func (s fixedTime) Next(after time.Time) time.Time {
	t := after.In(s.loc)
	reached := reading(t)
	if start, _ := t.ZoneBounds(); !start.IsZero() {
		// If the clock was just set back, it has already been further.
		reached = later(reached, reading(start.Add(-time.Nanosecond)))
	}
	want := nextReading(s.calendar, reached)
	if want.IsZero() {
		return time.Time{}
	}
	for {
		at, end := locate(want, t)
		if end.IsZero() || at.Before(end) {
			return later(at, t) // t, if the clock jumped over want
		}
		t = end
	}
}

// wildcard fires whenever the clock shows a reading of its calendar.
type wildcard struct {
	calendar *calendar
	loc      *time.Location
}

func (s wildcard) Next(after time.Time) time.Time {
	t := after.In(s.loc)
	from := reading(t)
	want := nextReading(s.calendar, from)
	lastYear := max(t.Year(), want.Year()) + searchYears
	for t.Year() <= lastYear && inSpan(from) {
		at, end := locate(want, t)
		if !want.IsZero() && (end.IsZero() || at.Before(end)) {
			return at
		}
		if end.IsZero() {
			break
		}
		// The next period has another first reading to want only if it begins
		// before the readings searched so far, or after the one that was found.
		t = end
		start := reading(t).Add(-time.Nanosecond)
		if start.Before(from) || !want.IsZero() && !start.Before(want) {
			from, want = start, nextReading(s.calendar, start)
		}
	}
	return time.Time{}
}

// multiples fires at every multiple of a period.
type multiples struct {
	period time.Duration
	loc    *time.Location
}

func (s multiples) Next(after time.Time) time.Time {
	return after.Truncate(s.period).Add(s.period).In(s.loc)
}

// nextReading is c.Next, except that a calendar spans only a billion
// years either side of today. Near the ends of [time.Time] a search would
// overflow and never finish.
func nextReading(c *calendar, after time.Time) time.Time {
	if !inSpan(after) {
		return time.Time{}
	}
	return c.Next(after)
}

func inSpan(t time.Time) bool {
	const span = 1 << 55 // seconds
	return -span <= t.Unix() && t.Unix() <= span
}

// reading returns what the clocks of t's zone show at t.
func reading(t time.Time) time.Time {
	return t.UTC().Add(offset(t))
}

// locate returns the instant at which the clock would show want if t's period
// lasted for ever, and the instant at which that period ends, which is zero if
// it does last for ever.
func locate(want, t time.Time) (at, end time.Time) {
	_, end = t.ZoneBounds()
	if !end.IsZero() && !end.After(t) {
		// Past a zone's listed changes, ZoneBounds ends a period with each
		// year, and takes a leap year to end a day early.
		end = t.Add(time.Hour)
	}
	return want.Add(-offset(t)).In(t.Location()), end
}

func offset(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
