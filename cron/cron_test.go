package cron_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	_ "time/tzdata" // for systems that have no zone database

	"github.com/tocklib/tock/cron"
	"github.com/tocklib/tock/sched"
)

func parse(t *testing.T, spec string, loc *time.Location) sched.Schedule {
	t.Helper()
	s, err := cron.Parse(spec, loc)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func zone(t *testing.T, name string) *time.Location {
	t.Helper()
	loc, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return loc
}

// utc reads a date, with as much of the time of day as is given.
func utc(t *testing.T, s string) time.Time {
	t.Helper()
	at, err := time.Parse(time.DateTime, s+"0000-00-00 00:00:00"[min(len(s), len(time.DateTime)):])
	if err != nil {
		t.Fatal(err)
	}
	return at
}

// runs returns the first n instants of s after from, in UTC.
func runs(s sched.Schedule, from time.Time, n int) []time.Time {
	var all []time.Time
	for range n {
		from = s.Next(from)
		all = append(all, from.UTC())
	}
	return all
}

// checkRuns compares the first runs of spec with a list of times in UTC, in which
// "end" stands for the end of the schedule.
func checkRuns(t *testing.T, spec, from, list string) {
	t.Helper()
	var want []time.Time
	for s := range strings.SplitSeq(list, ", ") {
		if s == "end" {
			want = append(want, time.Time{})
		} else {
			want = append(want, utc(t, s))
		}
	}
	if got := runs(parse(t, spec, nil), utc(t, from), len(want)); !slices.Equal(got, want) {
		t.Errorf("%q after %s:\n got %v\nwant %v", spec, from, got, want)
	}
}

func TestSpecsFireWhenTheySay(t *testing.T) {
	const la, lordHowe = "TZ=America/Los_Angeles ", "TZ=Australia/Lord_Howe "
	for _, tt := range []struct{ name, spec, from, want string }{
		{"strictly after", "0 9 * * *", "2025-01-01 09:00", "2025-01-02 09:00"},
		{"a nanosecond before", "0 9 * * *", "2025-01-01 08:59:59.999999999", "2025-01-01 09:00"},
		{"seconds", "*/20 * * * * *", "2025-01-01", "2025-01-01 00:00:20, 2025-01-01 00:00:40, 2025-01-01 00:01"},
		{"13th or Friday", "0 0 13 * 5", "2025-01-01", "2025-01-03, 2025-01-10, 2025-01-13, 2025-01-17"},
		{"a stepped star restricts", "robfig: 0 0 */10 * MON", "2025-01-01", "2025-01-06, 2025-01-11, 2025-01-13"},
		{"one day field is enough", "0 0 30 2 MON", "2025-01-01", "2025-02-03"},
		{"last day", "0 0 L * *", "2024-01-31", "2024-02-29, 2024-03-31, 2024-04-30"},
		{"before the last day", "0 0 L-2 * *", "2025-02-01", "2025-02-26, 2025-03-29"},
		{"last day or Monday", "0 0 L * MON", "2025-01-21", "2025-01-27, 2025-01-31, 2025-02-03"},
		{"last weekday", "0 0 LW * *", "2025-05-01", "2025-05-30, 2025-06-30"},
		{"nearest weekday", "0 0 15W * *", "2025-03-01", "2025-03-14, 2025-04-15"},
		{"third Friday", "0 0 * * FRI#3", "2025-01-01", "2025-01-17, 2025-02-21"},
		{"last Friday", "0 0 * * FRI#L", "2025-01-01", "2025-01-31, 2025-02-28"},
		{"leap day across a century", "0 0 29 2 *", "2096-03-01", "2104-02-29"},
		{"the rarest day", "0 0 * 2 MON#5", "2072-03-01", "2112-02-29"},
		{"the rarest day, wildcard", la + "* 0 * 2 MON#5", "2072-03-01", "2112-02-29 08:00"},
		{"from the zero time", la + "0 0 2 1 *", "0001-01-01", "0001-01-02 07:52:58"},
		{"in the year 9999", la + "@monthly", "9999-06-15", "9999-07-01 07:00"},
		{"over a leap year's end", la + "@daily", "2040-12-30", "2040-12-30 08:00, 2040-12-31 08:00, 2041-01-01 08:00"},
		{"every", "@every 90m", "2025-01-01 00:10", "2025-01-01 01:30, 2025-01-01 03:00"},
		{"every, under a second", "@every 250ms", "2025-01-01", "2025-01-01 00:00:00.25"},
		{"every week", la + "@every 168h", "2025-03-01", "2025-03-03, 2025-03-10"},

		{"skipped hour", la + "0 2 * * *", "2025-03-09", "2025-03-09 10:00, 2025-03-10 09:00"},
		{"skipped times merge", la + "0,30 2,3 * * *", "2025-03-09", "2025-03-09 10:00, 2025-03-09 10:30, 2025-03-10 09:00"},
		{"skipped hour, wildcard", la + "30 * * * *", "2025-03-09 09:00", "2025-03-09 09:30, 2025-03-09 10:30"},
		{"repeated hour", la + "30 1 * * *", "2025-11-02", "2025-11-02 08:30, 2025-11-03 09:30"},
		{"from the second pass", la + "30 1 * * *", "2025-11-02 09:10", "2025-11-03 09:30"},
		{"repeated hour, wildcard", la + "@hourly", "2025-11-02 07:30", "2025-11-02 08:00, 2025-11-02 09:00, 2025-11-02 10:00"},
		{"repeated hour, all hours named", la + "30 0-23 * * *", "2025-11-02 08:00", "2025-11-02 08:30, 2025-11-02 09:30, 2025-11-02 10:30"},
		{"skipped half hour", lordHowe + "15 2 * * *", "2025-10-04", "2025-10-04 15:30, 2025-10-05 15:15"},
		{"repeated half hour", lordHowe + "45 1 * * *", "2025-04-05", "2025-04-05 14:45, 2025-04-06 15:15"},
		{"skipped day", "TZ=Pacific/Apia 0 12 * * *", "2011-12-29", "2011-12-29 22:00, 2011-12-30 10:00, 2011-12-30 22:00"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			checkRuns(t, tt.spec, tt.from, tt.want)
		})
	}
}

func TestSpellingsMeanTheSame(t *testing.T) {
	for clean, typed := range map[string][]string{
		"0 9 * * 1": {
			"0\t9\t*\t*\t1", "  0  9 *   * 1 ", "0 9 * * 1\r", "0 9 * * 1\r\n", "0\u00a09 * * 1",
			"0 9 * * MON", "0 9 * * mon", "0 9 * * Mon", "00 09 * * 01", "0 0 9 ? * MON", "tz=utc 0 9 * * 1",
		},
		"0 9 * * SUN": {
			"0 9 * * Sunday", `"0 9 * * SUN"`, "'0 9 * * SUN'", "`0 9 * * SUN`", "“0 9 * * SUN”", `" 0 9 * * SUN "`,
			"0 9 * * SUN # weekly, at 9 #1", "0 9 * * SUN #weekly", `"0 9 * * SUN" # it's weekly`, `"0 9 * * SUN # weekly"`,
			"# weekly\r\n0 9 * * SUN\r\n", "\ufeff0 9 * * SUN", "0 9 * * SUN UTC", "0 9 * * 7/2",
		},
		"0 9 * 9-12 2-4": {"0 9 * September-December Tuesday-Thursday", "0 9 * Sept-Dec Tues-Thurs", "0 9 * 9–12 2—4"},
		"0 0 13 * *":     {"robfig: 0 0 13 * FRI,*", "0 0 13 * */1"},
		"@every 36h":     {"@every 1d12h", "@every 1.5d", "@every 1d 12h", "@every 36 hours", "@every 1 day 720 mins", `"@every 36h" # odd`},
		"@every 168h":    {"@every 1w", "@every 7d", "@every 1 week"},
		"0 0 * * 0":      {"0 0 * * 7", "0 0 * * SUN", "0 0 * * 7-7", "@weekly", " @WEEKLY\r"},
		"0 0 * * 0,5,6":  {"0 0 * * 5-7", "0 0 * * FRI-SUN", "0 0 * * 5-0"},
		"0 0 * * 0-2":    {"0 0 * * 7-2", "0 0 * * sun-tue"},
		"0 0 * * 1,3,5":  {"robfig: 0 0 * * 1/2", "0 0 * * MON-FRI/2"},
		"0 0 * * 5#L":    {"0 0 * * 5L", "0 0 * * fril", "0 0 * * fri#l"},
		"0 0 LW 7 *":     {"0 0 lw Jul *"},
		"0 * * * *":      {"@hourly", "*/60 * * * *"},
		"0 0 * * *":      {"@daily", "@Midnight", "0 */24 * * *"},
		"0 0 1 * *":      {"@monthly"},
		"0 0 1 1 *":      {"@yearly", "@annually"},
		"*/5 * * * *":    {"0/5 * * * *", "@every 5m", "@EVERY\t5 MIN\r", "@every PT5M", "@every 00:05:00"},
		"CRON_TZ=America/New_York 0 9 * * *": {
			"TZ=America/New_York\t0 9 * * *", " cron_tz=america/new_york 0 9 * * *",
			"CRON_TZ=AMERICA/NEW_YORK 0 9 * * *", `CRON_TZ="America/New_York" 0 9 * * *`,
			"0 9 * * * America/New_York", "0 0 9 * * * america/new_york", "0 9 * * * TZ=America/New_York # nine",
			`"0 9 * * *" "America/New_York"`, `TZ=America/New_York "0 9 * * *"`, "CRON_TZ=America/New_York\n0 9 * * *",
			"TZ=America/New_York 0 9 * * * America/New_York",
		},
	} {
		from := utc(t, "2025-01-01")
		want := runs(parse(t, clean, nil), from, 30)
		for _, spec := range typed {
			if got := runs(parse(t, spec, nil), from, 30); !slices.Equal(got, want) {
				t.Errorf("%q differs from %q:\n got %v\nwant %v", spec, clean, got, want)
			}
		}
	}
}

// badSpecs maps specs to what their errors must say.
var badSpecs = map[string]string{
	"":                                      "found 0 fields",
	"* * * *":                               "found 4 fields",
	"0 0 0 1 1 * 2030":                      "found 7 fields",
	"0 9 * * * Mars/Tharsis":                `time zone "Mars/Tharsis"`,
	"0 9 * * * EST":                         "give a time zone a full name",
	"0 0 9 * * * PST":                       `"pst" is not a field`,
	"TZ=UTC 0 9 * * * Asia/Tokyo":           `two time zones, "UTC" and "Asia/Tokyo"`,
	"0 9 * * * /usr/bin/backup":             "leave out any command",
	"0 9 * * * root backup --all":           `"root" is not a field: leave out any command`,
	"0 9 * * MON/TUE":                       `day of week field "mon/tue": a step must be`,
	"0 9 * * MON, WED, FRI":                 `at "mon,", a comma needs`,
	"0 9 * * FRI #3":                        `"#3" may be a comment or part of the day of week`,
	"0 9 * * * # first\n0 10 * * *":         "found 10 fields",
	"# only a comment":                      "found 0 fields",
	"0 H(0-5) * * *":                        "H is Jenkins'",
	"H/15 * * * *":                          "H is Jenkins'",
	"/5 * * * *":                            "a step needs * or a value before it",
	"0 0 L-31 * *":                          "want L-1 to L-30",
	"0 0 1-5W * *":                          "want L, L-3, LW, or 1W to 31W",
	"0 0 * * L":                             "L needs a day before it",
	"99999999999999999999 * * * *":          "is out of range: want 0-59",
	"@every 106752d":                        "over 292 years",
	"@every 100000d 100000d":                "over 292 years",
	"@fortnightly":                          `unknown descriptor "@fortnightly": want @hourly`,
	"TZ=UTC":                                "found 0 fields",
	"TZ=0":                                  `time zone "0": unknown`,
	"TZ= * * * * *":                         "time zone: no name",
	"CRON_TZ=Mars/Tharsis 0 0 *":            `time zone "Mars/Tharsis"`,
	"*/0 * * * *":                           `minute field "*/0": a step must be a positive number`,
	"*/90 * * * *":                          `minute field "*/90": step 90 is longer than the field`,
	"*/ * * * *":                            `minute field "*/": a step must be a positive number`,
	"*/x * * * *":                           `minute field "*/x": a step must be a positive number`,
	"5-2 * * * *":                           `minute field "5-2": range 5-2 runs backwards: to wrap around, write 5-59,0-2`,
	"0 0 * NOV-FEB *":                       `month field "nov-feb": range nov-feb runs backwards`,
	"0 0 * * FRI-MON":                       `day of week field "fri-mon": range fri-mon runs backwards`,
	"*-5 * * * *":                           `minute field "*-5": a range needs a value at each end`,
	"-5 * * * *":                            `minute field "-5": a range needs a value at each end`,
	"0, 30 9 * * *":                         `second field "0,": a comma needs a value on each side`,
	", * * * *":                             `minute field ",": a comma`,
	"60 * * * * *":                          `second field "60": "60" is out of range: want 0-59`,
	"0 24 * * *":                            `hour field "24": "24" is out of range: want 0-23`,
	"0 9～17 * * *":                          `hour field "9～17": cannot read "9\uff5e17": want 0-23`,
	"0 0 0 * *":                             `day of month field "0": "0" is out of range: want 1-31`,
	"0 0 * 13 *":                            `month field "13"`,
	"0 0 * * mondays":                       `day of week field "mondays": cannot read "mondays": want 0-7 or SUN-SAT`,
	"0 0 * * 1#6":                           `day of week field "1#6": cannot read "6" after #: want 1-5`,
	"0 0 1 1 * 2030":                        "six fields begins with seconds",
	"H * * * *":                             `minute field "h": want 0-59: H is Jenkins'`,
	"0 0 30 2 *":                            `never fires: day of month "30" does not occur in month "2"`,
	"0 0 31W 4,6 *":                         "never fires: day of month",
	"0 0 L-29 2 *":                          "never fires: day of month",
	"TZ=CET * 2 * 3 SUN#L":                  `never fires: on those days the clocks of CET skip hour "2"`,
	"@reboot":                               "for a run at start-up, use sched.Immediately",
	"@daily 9:00":                           `unexpected "9:00" after @daily`,
	"@every":                                "@every: want a duration after it",
	"@every 1 5m":                           `"1 5m" is not a duration`,
	"@every 1month":                         "months or years",
	"@every 1M":                             "months or years",
	"@every 1d 5M":                          "months or years",
	"@every 30":                             "has no unit",
	"@every 0s":                             "not a positive, whole number of milliseconds",
	"@every -1s":                            "not a positive, whole number of milliseconds",
	"@every 1500us":                         "not a positive, whole number of milliseconds",
	strings.Repeat("1,", 500) + "1 * * * *": "too long: 1009 bytes",
}

func TestErrorsNameTheCause(t *testing.T) {
	checkErrors(t, badSpecs)
}

func TestErrorGivesTheSpecThatAPhraseMeant(t *testing.T) {
	for want, phrases := range map[string][]string{
		"@daily":                       {"daily", "Daily", "every day", "once a day", "@nightly", "@ daily", "@every day"},
		"@hourly":                      {"hourly", "every hour", "once an hour"},
		"@monthly":                     {"monthly", "@every 1 month", "@every 1M", "1mo"},
		"@yearly":                      {"annually", "@every 1y"},
		"@every 1m":                    {"every minute", "@minutely", "@every minute"},
		"@every 30 minutes":            {"every 30 minutes", "Every 30 minutes\r\n", "30 minutes"},
		"@every 1h30m":                 {"1h30m", "each 1h30m"},
		"@every 1 hour 30 minutes":     {"every 1 hour and 30 minutes"},
		"0 0 1 */3 *":                  {"@quarterly", "every 3 months"},
		"0 0 * * *":                    {"midnight", "every day at 12am"},
		"30 9 * * *":                   {"09:30", "@daily 9:30", "daily at 9:30", "every day at 9:30 AM", "at 9:30 every day"},
		"0 17 * * MON-FRI":             {"weekdays at 5pm", "every weekday at 17:00"},
		"0 12 * * MON,FRI":             {"every Monday and Friday at noon", "Mondays, Fridays 12:00", "weekly on mon,fri at 12pm"},
		"0 0 * * TUE":                  {"every Tuesday", "tues"},
		"CRON_TZ=Asia/Tokyo 0 9 * * *": {"daily at 9am Asia/Tokyo"},
	} {
		parse(t, want, nil)
		for _, phrase := range phrases {
			checkErrors(t, map[string]string{phrase: fmt.Sprintf("did you mean %q?", want)})
		}
	}
	for _, phrase := range []string{"every", "hourly at 9:30", "daily at 25:00", "every 5 months", "every other Monday", "daily at 9am and 5pm", "* * * *"} {
		if _, err := cron.Parse(phrase, nil); err == nil || strings.Contains(err.Error(), "did you mean") {
			t.Errorf("Parse(%q): got %v, want an error with no guess", phrase, err)
		}
	}
}

func checkErrors(t *testing.T, wantBySpec map[string]string) {
	t.Helper()
	for spec, want := range wantBySpec {
		s, err := cron.Parse(spec, nil)
		if s != nil || err == nil || !strings.HasPrefix(err.Error(), "cron: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) = %v, %v\nwant an error with: %s", spec, s, err, want)
		}
	}
}

func TestZoneComesFromSpecThenArgument(t *testing.T) {
	tokyo := zone(t, "Asia/Tokyo")
	from := utc(t, "2025-01-01").In(zone(t, "America/Denver"))
	for _, tt := range []struct {
		spec string
		loc  *time.Location
		want string
	}{
		{"0 12 * * *", nil, "2025-01-01T12:00:00Z"},
		{"0 12 * * *", tokyo, "2025-01-01T12:00:00+09:00"},
		{"TZ=Asia/Kolkata 0 12 * * *", tokyo, "2025-01-01T12:00:00+05:30"},
	} {
		if got := parse(t, tt.spec, tt.loc).Next(from).Format(time.RFC3339); got != tt.want {
			t.Errorf("%q in %v: got %s, want %s", tt.spec, tt.loc, got, tt.want)
		}
	}
}

func TestTimesHaveNoMonotonicReading(t *testing.T) {
	for _, spec := range []string{"* * * * * *", "0 9 * * *", "@every 1s"} {
		for _, loc := range []*time.Location{nil, time.Local} {
			if next := parse(t, spec, loc).Next(time.Now()); next != next.Round(0) {
				t.Errorf("%q gave %v", spec, next)
			}
		}
	}
}

func TestSeriesRunsOnceADayAllYear(t *testing.T) {
	la := zone(t, "America/Los_Angeles")
	for _, spec := range []string{"0 2 * * *", "30 1 * * *"} {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Until(time.Date(2025, 1, 1, 0, 0, 0, 0, la)))
			var days []int
			g := sched.New(t.Context(), sched.WithWorkers(1))
			g.Repeat(parse(t, spec, la), func(context.Context) error {
				days = append(days, time.Now().In(la).YearDay())
				return nil
			})
			time.Sleep(365 * 24 * time.Hour)
			if err := g.Shutdown(t.Context()); err != nil {
				t.Fatal(err)
			}
			if ran, distinct := len(days), len(slices.Compact(days)); ran != 365 || distinct != 365 {
				t.Errorf("%q ran %d times on %d days", spec, ran, distinct)
			}
		})
	}
}

func TestSearchStopsAtTheEndsOfTime(t *testing.T) {
	const lastUnix = math.MaxInt64 - 62135596800 // the latest second a Time can hold
	for _, spec := range []string{"TZ=CET 0 2 * * *", "TZ=CET * 2 * * *", "TZ=CET cron(* 2 * * ? 2199)"} {
		for _, unix := range []int64{lastUnix - 1, math.MaxInt64, math.MinInt64} {
			if got := parse(t, spec, nil).Next(time.Unix(unix, 0)); !got.IsZero() {
				t.Errorf("%q after second %d: got %v, want the zero time", spec, unix, got)
			}
		}
	}
}
