package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// An instant is the value of --at.
type instant struct {
	time.Time
	// inferred is set if the text had no offset from UTC, so that the operator
	// should be told how it was read.
	inferred bool
}

const timeForms = `write 2030-01-02T09:00:00Z, "2030-01-02 09:00 +01:00" or "2030-01-02 09:00 Europe/Paris"; ` +
	`or "2030-01-02 09:00" or 2030-01-02 for local time`

var (
	dateLayouts  = []string{"2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "2-Jan-2006"}
	clockLayouts = []string{"", " 15:04:05", " 15:04", " 150405", " 1504", " 3:04:05PM", " 3:04PM", " 3PM"}

	unixSeconds = regexp.MustCompile(`^(@\d{1,11}|\d{10})$`)
	yearLast    = regexp.MustCompile(`^(\d\d?)[-/.](\d\d?)[-/.](\d{2,4})(.*)`)

	// timeRewrites bring a time to the form "date clock zone", in order.
	timeRewrites = []rewrite{
		{regexp.MustCompile(`(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? `), ""},
		{regexp.MustCompile(`, `), " "},
		{regexp.MustCompile(`(\d)[Tt](\d)`), "$1 $2"},
		{regexp.MustCompile(`(?i)(\d) ?([ap]m)\b`), "$1$2"},
		// date and git put the year after the clock.
		{regexp.MustCompile(`^([A-Za-z]{3} \d\d?) (\d\d?:.*) (\d{4})( [-+]\d{4})?$`), "$1 $3 $2$4"},
		// Go, Java and JavaScript name the zone after its offset, which says it all.
		{regexp.MustCompile(`(:\d\d[.\d]* ?(?:GMT)?(?:Z|[-+]\d\d:?\d\d))( [-+\w]+( m=\S+)?|\[.*\]| \(.*\))$`), "$1"},
	}
	// zoneSuffix follows a clock. An offset cannot follow a date alone, where it
	// would look like the day.
	zoneSuffix = regexp.MustCompile(`(?i)^(.* [\d:.,]+(?:[ap]m)?)(?: ?(z|(?:utc|gmt)?[-+]\d\d?(?::?\d\d)?|utc|gmt))$|^(.*\d(?:[ap]m)?) ([a-z][-+\w/]*)$`)
	offset     = regexp.MustCompile(`(?i)^(?:z|utc|gmt)?(?:([-+])(\d\d??):?(\d\d)?)?$`)
)

type rewrite struct {
	pattern *regexp.Regexp
	with    string
}

// parseInstant reads a time as people type it and as databases and logs print
// it. One without a zone is in local.
func parseInstant(text string, local *time.Location) (instant, error) {
	text = strings.Join(strings.Fields(unquote(text)), " ")
	switch {
	case strings.EqualFold(text, "now"):
		return instant{}, nil
	case unixSeconds.MatchString(text):
		seconds, err := strconv.ParseInt(strings.TrimPrefix(text, "@"), 10, 64)
		return instant{time.Unix(seconds, 0).In(local), true}, err
	case yearLast.MatchString(text):
		return parseYearLast(text, local)
	}

	wallText, zone := text, ""
	for _, r := range timeRewrites {
		wallText = r.pattern.ReplaceAllString(wallText, r.with)
	}
	if m := zoneSuffix.FindStringSubmatch(wallText); m != nil {
		wallText, zone = m[1]+m[3], m[2]+m[4]
	}
	wall, err := parseWall(strings.ToUpper(wallText))
	if err != nil {
		return instant{}, fmt.Errorf("%q %w; %s", text, err, timeForms)
	}
	at, err := inZone(wall, zone, local)
	if err != nil {
		return instant{}, fmt.Errorf("%q %w; give an offset such as +01:00", text, err)
	}
	return at, nil
}

// parseYearLast reads a date such as 22/01/2030 if only one order of its day and
// month is possible. Countries differ on the order.
func parseYearLast(text string, local *time.Location) (instant, error) {
	m := yearLast.FindStringSubmatch(text)
	first, _ := strconv.Atoi(m[1]) // one or two digits
	second, _ := strconv.Atoi(m[2])
	month, day := min(first, second), max(first, second)
	switch {
	case len(m[3]) < 4:
		return instant{}, fmt.Errorf("%q has no year of four digits; %s", text, timeForms)
	case day <= 12 && day != month:
		return instant{}, fmt.Errorf("%q could have the day or the month first; %s", text, timeForms)
	}
	return parseInstant(fmt.Sprintf("%s-%02d-%02d%s", m[3], month, day, m[4]), local)
}

// parseWall returns what a calendar and a clock show, as if in UTC.
func parseWall(text string) (time.Time, error) {
	failure := errors.New("is not a time")
	for _, date := range dateLayouts {
		for _, clock := range clockLayouts {
			wall, err := time.Parse(date+clock, text)
			if err == nil {
				return wall, nil
			}
			if e, ok := errors.AsType[*time.ParseError](err); ok && strings.HasSuffix(e.Message, "out of range") {
				failure = errors.New("is not on the calendar or the clock")
			}
		}
	}
	return time.Time{}, failure
}

// inZone returns the instant at which the clocks of a zone show wall. The zone is
// an offset, a name such as Europe/Paris, an abbreviation that local uses, or
// empty for local. Other abbreviations are refused, as IST is three zones'.
func inZone(wall time.Time, zone string, local *time.Location) (instant, error) {
	if m := offset.FindStringSubmatch(zone); m != nil && zone != "" {
		hours, _ := strconv.Atoi(m[2]) // zero if it is absent
		minutes, _ := strconv.Atoi(m[3])
		if hours > 24 || minutes > 60 { // the bounds of package time
			return instant{}, errors.New("has an offset that is out of range")
		}
		east := time.Duration(hours)*time.Hour + time.Duration(minutes)*time.Minute
		if m[1] == "-" {
			east = -east
		}
		return instant{Time: wall.Add(-east)}, nil
	}

	location, abbreviation := local, zone
	if strings.Contains(zone, "/") {
		var err error
		if location, err = time.LoadLocation(zone); err != nil {
			return instant{}, errors.New("has an unknown zone")
		}
		abbreviation = ""
	}
	matches := instantsShowing(wall, location)
	if abbreviation != "" {
		matches = slices.DeleteFunc(matches, func(t time.Time) bool { return !strings.EqualFold(t.Format("MST"), abbreviation) })
	}
	switch {
	case len(matches) == 1:
		return instant{matches[0], true}, nil
	case len(matches) > 1:
		return instant{}, errors.New("occurs twice, as the clocks go back")
	case abbreviation != "":
		return instant{}, fmt.Errorf("ends in %q, which is not the local zone at that time", abbreviation)
	}
	return instant{}, errors.New("does not occur, as the clocks go forward")
}

// instantsShowing returns the instants at which a location's clocks show wall:
// one, but none or two when they change.
func instantsShowing(wall time.Time, location *time.Location) (matches []time.Time) {
	for _, days := range []int{-1, 1} {
		_, east := wall.AddDate(0, 0, days).In(location).Zone()
		t := wall.Add(-time.Duration(east) * time.Second).In(location)
		if _, actual := t.Zone(); actual == east && !slices.ContainsFunc(matches, t.Equal) {
			matches = append(matches, t)
		}
	}
	return matches
}
