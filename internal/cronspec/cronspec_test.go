package cronspec_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tocklib/tock/internal/cronspec"
)

// The format itself is tested in package cron.

func TestStoredSpecKeepsItsMeaning(t *testing.T) {
	const day = 24 * time.Hour
	from := time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		spec  string
		next  time.Duration
		warns bool
	}{
		{"0 12 * * ? *", 12 * time.Minute, true},
		{"0/10 * * * ? *", 10 * time.Second, true},
		{"TZ=Asia/Kolkata 0 0 ? * * *", 30 * time.Minute, true},
		{"0 0 */10 * 1", 5 * day, true},
		{"0 0 8 1-7 * SAT", 8 * time.Hour, true},
		{"0 15 10 ? * 6L", 24*day + 10*time.Hour + 15*time.Minute, true},
		{"@every 1M", time.Minute, true},
		{"spring: @EVERY 5M 1H 5M", from.Truncate(70 * time.Minute).Add(70 * time.Minute).Sub(from), true},
		{"0 12 * * *", 12 * time.Hour, false},
		{"aws: 0 12 * * ? *", 12 * time.Hour, false},
	} {
		s, warning, err := cronspec.ParseStored(c.spec)
		if err != nil {
			t.Fatal(err)
		}
		if got := s.Next(from).Sub(from); got != c.next {
			t.Errorf("%q runs after %v, want %v", c.spec, got, c.next)
		}
		if warns := warning != nil; warns != c.warns {
			t.Errorf("%q has the warning %v", c.spec, warning)
		}
	}
}

func TestStoredSpecThatNoVersionAcceptsIsAnError(t *testing.T) {
	for _, spec := range []string{"0 8 1 * ? 2030", "TZ=Mars/Tharsis @daily", "", "daily", "@every 1 month", strings.Repeat(" ", 1000) + "@every 1M"} {
		if s, warning, err := cronspec.ParseStored(spec); s != nil || warning != nil || err == nil {
			t.Errorf("ParseStored(%q) = %v, %v, %v", spec, s, warning, err)
		}
	}
}

func TestSameKnowsASpecThatWasRetyped(t *testing.T) {
	// The specs of a line are the same as each other, and as no others.
	groups := [][]string{
		{"@daily", "0 0 * * *", " 00 00 * * ? # midnight", "0 0 0 1-31 * 0-6", "0 */24 * * * utc", "@every 1d", "cron(0 0 * * ? *)"},
		{"TZ=Europe/Paris @daily", "0 0 * * * europe/paris"},
		{"TZ=Europe/Paris 0 */24 * * *"},
		{"TZ=Europe/Berlin @daily"},
		{"0 1 * * *"},
		{"1 0 * * *"},
		{"1 0 0 * * *"},
		{"0 0 * 1-11 *"},
		{"aws: 0 0 * * ? 2030", "quartz: 0 0 0 ? * * 2030"},
		{"*/15 * * * *", "0,15,30,45 0-23 * * *", "@every 15m", "rate(15 minutes)", "TZ=Asia/Tokyo @every 900s"},
		{"*/45 * * * *"},
		{"@every 45m"},
		{"@every 7m"},
		{"@every 2d"},
		{"0 0 * * MON", "quartz: 0 0 0 ? * 2", "@every 1w"},
		{"0 0 * * SUN", "0 0 * * 7", "@weekly"},
		{"spring: 0 0 8 1-7 * SAT", "0 8 * * SAT#1"},
		{"0 0 8 1-7 * SAT", "robfig: 0 0 8 1-7 * SAT", "0 8 1-7 * 6"},
		{"0 0 L 2 *"},
		{"0 0 28 2 *"},
		{"@every 1M", "@every 1m", "* * * * *"},
		{"nonsense"},
	}
	for i, as := range groups {
		for j, bs := range groups {
			for _, b := range bs {
				if got := cronspec.Same(as[0], b); got != (i == j) {
					t.Errorf("Same(%q, %q) = %v", as[0], b, got)
				}
			}
		}
	}
}
