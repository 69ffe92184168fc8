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
