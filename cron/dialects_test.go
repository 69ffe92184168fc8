package cron_test

import (
	"context"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tocklib/tock/sched"
)

func TestDialectsFireWhenTheirProgramsWould(t *testing.T) {
	const newYear = "2025-01-01" // a Wednesday
	const la = "TZ=America/Los_Angeles "
	for _, c := range []struct{ spec, from, want string }{
		{"crontab: 0 22 */2 * 1-5", newYear, "2025-01-01 22:00, 2025-01-03 22:00, 2025-01-07 22:00"},
		{"crontab: 0 0 1-7 * */7", newYear, "2025-01-05, 2025-02-02"},
		{"crontab: 0 0 1-31/2 * 1", newYear, "2025-01-03, 2025-01-05, 2025-01-06"},
		{"crontab: 0 0 13 * FRI,*", newYear, "2025-01-02, 2025-01-03, 2025-01-04"},
		{"crontab: 0 0 * * 1/2", newYear, "2025-01-03, 2025-01-05, 2025-01-06"},
		{"crontab: @weekly", newYear, "2025-01-05"},
		{la + "crontab: 30 0-23 * * *", "2025-11-02 08:00", "2025-11-02 08:30, 2025-11-02 10:30"},
		{la + "crontab: 30 * * * *", "2025-11-02 08:00", "2025-11-02 08:30, 2025-11-02 09:30"},

		{"robfig: 0 0 8 1-7 * SAT", "2025-01-06 09:00", "2025-01-07 08:00, 2025-01-11 08:00"},
		{"robfig: 0 12 * * ? *", newYear, "2025-01-01 00:12, 2025-01-01 01:12"},

		{"spring: 0 0 8 1-7 * SAT", newYear, "2025-01-04 08:00, 2025-02-01 08:00"},
		{"spring: 0 0 0 * * */2", newYear, "2025-01-03, 2025-01-05, 2025-01-06, 2025-01-08"},
		{"spring: 0 0 0 ? * 5#2", newYear, "2025-01-10"},
		{"spring: 0 0 0 29 2 MON", "2072-03-01", "2112-02-29"},

		{"quartz: 0 0 9 ? * 2-6", "2025-01-03", "2025-01-03 09:00, 2025-01-06 09:00"},
		{"quartz: 0 0 10 1/1 * ? *", newYear, "2025-01-01 10:00, 2025-01-02 10:00"},
		{"quartz: 0 15 10 ? * 6L 2030", newYear, "2030-01-25 10:15, 2030-02-22 10:15"},
		{"quartz: 0 0 0 ? * L", newYear, "2025-01-04, 2025-01-11"},
		{"quartz: /20 0 0 ? * 1#1", newYear, "2025-01-05, 2025-01-05 00:00:20"},
		{"quartz: 0 0 0 1 1 ? 2026,2199", "0001-06-01", "2026-01-01, 2199-01-01, end"},
		{"quartz: 0 0 0 29 2 ? 2025/5", newYear, "2040-02-29, 2060-02-29"},
		{"quartz: 0 0 0 1 1 ? */10", newYear, "2030-01-01, 2040-01-01"},
		{"quartz: 0 15 10 * * ? 2005", newYear, "end"},

		{"aws: 0 12 * * ? *", newYear, "2025-01-01 12:00, 2025-01-02 12:00"},
		{"aws: 0/10 * * * ? *", newYear, "2025-01-01 00:10, 2025-01-01 00:20"},
		{"cron(0 18 ? * 2-6 *)", "2025-01-03", "2025-01-03 18:00, 2025-01-06 18:00"},
		{"cron(0 23-1 ? * MON *)", newYear, "2025-01-06 00:00, 2025-01-06 01:00, 2025-01-06 23:00, 2025-01-13"},
		{"cron(0 0 ? * 3#2 *)", newYear, "2025-01-14"},
		{"cron(0 0 3W * ? *)", "2025-04-30", "2025-05-02"},
		{"cron(15 10 ? * 6L 2019-2022)", "2022-12-01", "2022-12-30 10:15, end"},
		{la + "cron(*/30 1 2 11 ? 2025)", newYear, "2025-11-02 08:00, 2025-11-02 08:30, 2025-11-02 09:00, 2025-11-02 09:30, end"},
		{la + "cron(* 0 1 7 ? 2199)", newYear, "2199-07-01 07:00"},
		{"rate(5 minutes)", "2025-01-01 00:01", "2025-01-01 00:05, 2025-01-01 00:10"},
		{"rate(1 hour)", newYear, "2025-01-01 01:00"},
		{"aws: rate(1 day)", newYear, "2025-01-02"},
	} {
		checkRuns(t, c.spec, c.from, c.want)
	}
}

func TestDialectMayBeWrittenInManyWays(t *testing.T) {
	for _, spec := range []string{
		"TZ=Asia/Tokyo aws: 0 12 * * ? *", "aws: TZ=Asia/Tokyo 0 12 * * ? *", "AWS:0 12 * * ? * Asia/Tokyo",
		`aws:"0 12 * * ? *" Asia/Tokyo`, "aws:TZ=Asia/Tokyo cron(0 12 * * ? *)", `"cron(0 12 * * ? *)" Asia/Tokyo # noon`,
		"TZ=Asia/Tokyo Cron ( 0 12 * * ? * )", `TZ=Asia/Tokyo cron("0 12 * * ? *")`, "'Quartz: 0 0 12 * * ? Asia/Tokyo'",
	} {
		checkRuns(t, spec, "2025-01-01", "2025-01-01 03:00, 2025-01-02 03:00")
	}
}

var badDialectSpecs = map[string]string{
	"0 12 * * ? *":             `begin it with "aws:"`,
	"0/10 * * * ? *":           `begin it with "aws:"`,
	"0 18 ? * MON-FRI *":       `begin it with "aws:"`,
	"0 8 1 * ? 2030":           `begin it with "aws:"`,
	"quartz: 0 12 * * ? *":     `begin it with "aws:"`,
	"0 0 10 1/1 * ? *":         `begin it with "quartz:"`,
	"0 0 22-2 * * ?":           `begin it with "quartz:"`,
	"0 0 0 ? * L":              `begin it with "quartz:"`,
	"spring: 0 0 0 1 1 ? 2030": `begin it with "quartz:"`,
	"0 0 0 1 1 * 2030":         `begin the spec with "quartz:"`,

	"jenkins: H * * * *":       `unknown dialect "jenkins:": want crontab:`,
	"aws: quartz: 0 0 0 * * ?": `two dialects`,
	"quartz:":                  "found 0 fields",

	"crontab: 0 0 0 * * *":   "found 6 fields, want 5",
	"crontab: 0 0 L * *":     `day of month field "l": crontab has no L or W: want 1-31`,
	"crontab: 0 0 * * 5#2":   `day of week field "5#2": crontab has no L or #`,
	"crontab: 0 0 ? * 1":     `day of month field "?": crontab has no ?: want *`,
	"crontab: 0 22-2 * * *":  `hour field "22-2": range 22-2 runs backwards`,
	"spring: 0 0 * * *":      "found 5 fields, want 6",
	"spring: 0 ? 0 * * *":    `minute field "?": Spring has ? only as a whole day field`,
	"spring: 0 0 0 1 * 1#2":  `never fires: day of month "1" with day of week "1#2" does not occur`,
	"spring: 0 0 0 30 2 MON": "never fires",

	"quartz: 0 0 12 * * *":          `day of month field "*" and day of week field "*": Quartz wants ? in exactly one`,
	"quartz: 0 0 12 ? * ?":          "Quartz wants ? in exactly one",
	"quartz: 0 0 12 ? * 0":          `day of week field "0": "0" is out of range: want 1-7 or SUN-SAT`,
	"quartz: 0 0 12 ? * 3#1,6#3":    "Quartz allows no list with L or #",
	"quartz: 0 0 12 ? JAN/3 1":      `month field "jan/3": Quartz ignores a step after a name`,
	"quartz: 0 0 12 L-3W * ?":       "want L-1 to L-30, with nothing after it",
	"quartz: 0 0 0 1 1 ? 30":        `year field "30": "30" is out of range: want 1970-2199`,
	"quartz: 0 0 0 1 1 ? 2031-2030": `year field "2031-2030": range 2031-2030 runs backwards`,
	"quartz: 0 0 0 29 2 ? 1971/2":   `never fires: day of month "29" does not occur in month "2" of year "1971/2"`,

	"aws: 0 12 1 * MON *":               "AWS wants ? in exactly one",
	"cron(0 12 * * *)":                  "found 5 fields, want 6",
	"cron(0 12 * * ? *":                 "needs a closing parenthesis",
	"quartz: cron(0 12 * * ? *)":        `leave out "quartz:"`,
	"TZ=CET cron(* 2 ? 3 1L 2030-2199)": `never fires: on those days the clocks of CET skip hour "2"`,
	"rate(30 seconds)":                  "want a whole number of minutes, hours or days",
	"rate(1.5 hours)":                   "want a whole number of minutes, hours or days",
	"rate(0 minutes)":                   "not a positive",
	"rate(999999999999 days)":           "over 292 years",
	"at(2030-01-01T00:00:00)":           "one instant, not a schedule",
}

func TestDialectErrorsNameTheCause(t *testing.T) { checkErrors(t, badDialectSpecs) }

func TestAgreesWithQuartzAndSpring(t *testing.T) {
	data, err := os.ReadFile("testdata/java.tsv")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		if line[0] != '#' {
			columns := strings.Split(strings.TrimSpace(line), "\t")
			checkRuns(t, columns[0], columns[1], columns[2])
		}
	}
}

func TestSeriesEndsWithItsLastYear(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // whose clock starts in 2000
		g := sched.New(t.Context())
		var years []int
		g.Repeat(parse(t, "quartz: 0 0 0 2 1 ? 2000-2001", nil), func(context.Context) error {
			years = append(years, time.Now().UTC().Year())
			return nil
		})
		if err := g.Wait(); err != nil || len(years) != 2 || years[1] != 2001 {
			t.Errorf("Wait() = %v, after runs in %v", err, years)
		}
	})
}
