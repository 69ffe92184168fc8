package tockweb

import (
	"fmt"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/internal/duration"
	"github.com/tocklib/tock/sched"
)

// parseQuery is url.ParseQuery with an error that names the parameter.
func parseQuery(raw string) (url.Values, error) {
	query, err := url.ParseQuery(raw)
	if err == nil {
		return query, nil
	}
	for pair := range strings.SplitSeq(raw, "&") {
		if _, err := url.ParseQuery(pair); err != nil {
			name, value, _ := strings.Cut(pair, "=")
			return nil, badParameter(shorten(name, maxQuoted), value, "percent-encoded")
		}
	}
	return nil, refuse(http.StatusBadRequest, "The query cannot be read: %v.", err)
}

// groupedDigits matches a number as the page writes it, so that one can be copied.
var groupedDigits = regexp.MustCompile(`^\d{1,3}(,\d{3})+$`)

// parseNumber reads a whole number of zero or more. Nothing is zero.
func parseNumber(param, value string, bits int) (int64, error) {
	digits := strings.TrimSpace(value)
	if digits == "" {
		return 0, nil
	}
	if groupedDigits.MatchString(digits) {
		digits = strings.ReplaceAll(digits, ",", "")
	}
	n, err := strconv.ParseInt(digits, 10, bits)
	if err != nil || n < 0 {
		return 0, badParameter(param, value, "a whole number from 0 to "+formatCount(uint64(math.MaxInt64)>>(64-bits)))
	}
	return n, nil
}

var states = []durable.State{durable.Waiting, durable.Running, durable.Done, durable.Dead, durable.Canceled}

func parseState(value string) (durable.State, error) {
	state := durable.State(strings.ToLower(strings.TrimSpace(value)))
	switch {
	case state == "cancelled":
		return durable.Canceled, nil
	case state == "" || slices.Contains(states, state):
		return state, nil
	}
	return "", badParameter("state", value, "waiting, running, done, dead or canceled")
}

// longestBurst is the longest that a store lets a limit take to earn its burst.
const longestBurst = 100 * 365 * 24 * time.Hour

func parseLimit(form url.Values) (sched.Limit, error) {
	running, err := parseNumber("running", form.Get("running"), 32)
	if err != nil {
		return sched.Limit{}, err
	}
	burst, err := parseNumber("burst", form.Get("burst"), 32)
	if err != nil {
		return sched.Limit{}, err
	}
	var every time.Duration
	if value := strings.TrimSpace(form.Get("every")); value != "" {
		if every, err = duration.Parse(value); err != nil || every < 0 {
			return sched.Limit{}, badParameter("every", value, "a length of time with its unit, such as 200ms, 5s or 1h")
		}
	}
	if burst > 1 && every == 0 {
		return sched.Limit{}, badParameter("burst", fmt.Sprint(burst), "empty unless “every” sets a rate")
	}
	if every > longestBurst/time.Duration(max(burst, 1)) {
		return sched.Limit{}, badParameter("every", form.Get("every"), "short enough to earn a whole burst in 100 years")
	}
	return sched.Limit{Running: int(running), Every: every, Burst: int(burst)}, nil
}
