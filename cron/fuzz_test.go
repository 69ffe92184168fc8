package cron_test

import (
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/tocklib/tock/cron"
)

func FuzzParse(f *testing.F) {
	for _, bad := range []map[string]string{badSpecs, badDialectSpecs} {
		for spec := range bad {
			f.Add(spec, int64(0))
		}
	}
	for _, spec := range []string{
		"*/5 9-17 * * MON-FRI", "1 2 3 L-4,15W jan-jun/2 5L,1#2", "@every 1h", "@every 1.5d 3 mins", "@daily",
		"TZ=Australia/Lord_Howe 15 2 * * *", "TZ=America/Santiago */7 0 * * 7", `"0 9 * * Sunday" Asia/Tokyo # nine`,
		"crontab: 0 22 */2 * 1-5", "spring: 0 0 8 1-7 * SAT", "quartz: /5 15 22-2 ? * 6L 2030,2040/3",
		"TZ=CET aws: * 2 ? 10 1L 2025", "cron(0/30 20-2 ? * FRI-MON *)", "rate(5 minutes)",
	} {
		f.Add(spec, int64(1759591800))
	}
	f.Fuzz(func(t *testing.T, spec string, unix int64) {
		s, err := cron.Parse(spec, nil)
		if err != nil {
			if strings.ContainsFunc(err.Error(), unicode.IsControl) {
				t.Fatalf("the error has a control character: %q", err)
			}
			return
		}
		from := time.Unix(unix%(1<<37), 0) // some 4,000 years either way
		next := s.Next(from)
		if next.IsZero() {
			// Either its years have passed, or it fires at the zero time itself.
			later := s.Next(from.AddDate(1, 0, 0))
			if from.After(time.Time{}) && !later.IsZero() {
				t.Fatalf("%q ended after %v, yet fires at %v", spec, from, later)
			}
			return
		}
		if !next.After(from) {
			t.Fatalf("%q: Next(%v) = %v", spec, from, next)
		}
		for _, between := range []time.Time{from.Add(next.Sub(from) / 2), next.Add(-time.Nanosecond)} {
			if got := s.Next(between); !got.Equal(next) {
				t.Fatalf("%q: Next(%v) = %v, but Next(%v) = %v", spec, from, next, between, got)
			}
		}
	})
}
