// Package cron turns cron specs into schedules for package sched.
//
// A spec has five fields, or six with seconds first:
//
//	second        0-59 (optional)
//	minute        0-59
//	hour          0-23
//	day of month  1-31, L, L-3, 15W, LW
//	month         1-12 or JAN-DEC
//	day of week   0-7 or SUN-SAT (0 and 7 are Sunday), FRI#3, FRI#L or 5L
//
// A field is a comma-separated list of values, ranges (9-17) and stars, each
// with an optional step (*/15). When five fields restrict both the day of month
// and the day of week, a day that matches either counts, as in POSIX. In place of
// the fields a spec may say @hourly, @daily, @midnight, @weekly, @monthly, @yearly,
// @annually or "@every 90m". It may begin with a time zone:
// "CRON_TZ=Asia/Tokyo @daily".
//
// # Dialects
//
// Schedulers read the same text in different ways. A spec that was written for one
// of them keeps its meaning if it begins with that dialect:
//
//	crontab: 0 22 */2 * 1-5      five fields; if a day field begins with *, both must match
//	robfig: 0 0 8 1-7 * SAT      five or six fields; either day field may match
//	spring: 0 0 8 1-7 * SAT      seconds first; both day fields must match
//	quartz: 0 15 10 ? * 6L 2030  seconds first and an optional year; Sunday is 1
//	aws: 0 12 * * ? *            minutes first and the year last; Sunday is 1
//
// AWS's "cron(0 12 * * ? *)" and "rate(5 minutes)" need no prefix. A spec with no
// dialect is refused if these would run it on different days. The error gives each
// meaning, and how to write it.
//
// # Daylight saving
//
// A spec with a fixed time, such as "30 2 * * *", runs once, when the clock
// first reaches or passes that time: at the end of a skipped hour, and in the
// first pass through a repeated one. A spec whose minute or hour begins with a
// star, or that names all 24 hours, runs whenever the clock shows a matching
// time: never in a skipped hour, and in both passes through a repeated one.
package cron

import (
	"time"

	"github.com/tocklib/tock/internal/cronspec"
	"github.com/tocklib/tock/sched"
)

// Parse returns the schedule that spec describes, on the clock of loc. A nil
// loc is UTC, and a zone in the spec overrides loc. Case, extra white space,
// quotes and a trailing "# comment" make no difference. A spec that is malformed
// or ambiguous, is longer than 1,000 bytes, or names a day that never comes gets
// an error that says why.
//
// The schedule is safe for concurrent use. Its times are in its own zone and
// have no monotonic reading, so a series keeps to the wall clock. If the spec
// names years, the schedule ends with the last of them, even if that has passed.
//
// "@every d" and "rate(...)" fire at the multiples of their period, as
// [time.Time.Truncate] counts them, so every process agrees on the instants and
// a restart does not put them off. To count from now instead, use [sched.Every].
func Parse(spec string, loc *time.Location) (sched.Schedule, error) {
	return cronspec.Parse(spec, loc)
}
