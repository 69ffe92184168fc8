package main

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"time"

	"github.com/tocklib/tock/internal/duration"
)

// A rate is the value of --rate, as the time between two starts.
type rate time.Duration

var ratePattern = regexp.MustCompile(`^(\d+\.?\d*)\s*(?:/|per\s)\s*(\d*)(.+)$`)

// parseRate reads a number of starts in some time, such as 100/min or 5/10s.
func parseRate(text string) (rate, error) {
	bad := fmt.Errorf("%q is not a rate; write 10/s, 100/min or 5/2h", text)
	m := ratePattern.FindStringSubmatch(unquote(text))
	if m == nil {
		return 0, bad
	}
	if m[2] == "" {
		m[2] = "1"
	}
	starts, _ := strconv.ParseFloat(m[1], 64) // infinite if it is too large
	period, err := duration.Parse(m[2] + m[3])
	every := math.Ceil(float64(period) / starts)
	if err != nil || !(every > 0 && every < math.MaxInt64) {
		return 0, bad
	}
	return rate(every), nil
}
