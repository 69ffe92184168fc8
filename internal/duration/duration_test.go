package duration

import (
	"strings"
	"testing"
	"time"
)

func TestDurationsAreReadAsPeopleWriteThem(t *testing.T) {
	for want, texts := range map[time.Duration][]string{
		0:                {"0", "0d"},
		48 * time.Hour:   {"48h", "2d", "2D", "2 days", " 2d\r", "+2d", "P2D", "1d24h"},
		36 * time.Hour:   {"1.5d", "1d12h", "1 day, 12 hours", "1 day and 12 hrs", "P1DT12H", "1 day 12:00:00"},
		90 * time.Minute: {"1h 30m", "90 min", "90 Minutes", "1H30M", "PT90M", "01:30:00", "5400 secs"},
		14 * day:         {"2w", "2 weeks", "P2W"},
		-day:             {"-1d", "-24h"},
		1000*day + 2*time.Hour + 24*time.Minute + time.Millisecond: {"1000.1d 1ms"},
		12 * time.Hour:   {".5d", "12.h"},
		time.Millisecond: {"1ms", "1 ms", "1000 µs"},
	} {
		for _, text := range texts {
			if got, err := Parse(text); got != want || err != nil {
				t.Errorf("%q: got %v, %v, want %v", text, got, err, want)
			}
		}
	}
	for cause, texts := range map[string][]string{
		"no unit":         {"30", "1.5"},
		"months or years": {"1M", "P1M", "P1MT1H", "2 months", "1y", "1mo"},
		"not a duration":  {"", "d", "P", "soon", "1:30", "1,5h", "1h30", "2d-1h", "2 fortnights"},
		"too long":        {strings.Repeat("1d", 501)},
		"over 292 years":  {"200000d", "9999999999h"},
	} {
		for _, text := range texts {
			if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("%q: got %v, want an error that says %q", text, err, cause)
			}
		}
	}
}
