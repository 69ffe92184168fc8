package tockweb

import (
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tocklib/tock/internal/duration"
	"github.com/tocklib/tock/sched"
)

// groupedDigits matches a number as the page writes it, so that one can be copied.
var groupedDigits = regexp.MustCompile(`^\d{1,3}(,\d{3})+$`)

// parseNumber reads a whole number of zero or more. Nothing is zero.
func parseNumber(value string, bits int) (n int64, ok bool) {
	digits := strings.TrimSpace(value)
	if digits == "" {
		return 0, true
	}
	if groupedDigits.MatchString(digits) {
		digits = strings.ReplaceAll(digits, ",", "")
	}
	n, err := strconv.ParseInt(digits, 10, bits)
	return n, err == nil && n >= 0
}

func countField(form url.Values, name string) (int, error) {
	n, ok := parseNumber(form.Get(name), 32)
	if !ok {
		return 0, badField(name, "Give a whole number from 0 to 2,147,483,647.")
	}
	return int(n), nil
}

// durationField returns 0 for an empty field.
func durationField(form url.Values, name string) (time.Duration, error) {
	value := strings.TrimSpace(form.Get(name))
	if value == "" {
		return 0, nil
	}
	d, err := duration.Parse(value)
	if err != nil || d < 0 {
		return 0, badField(name, "Give a length of time with its unit, such as 200ms, 5s, 10min or 1h.")
	}
	return d, nil
}

func parseLimit(form url.Values) (l sched.Limit, err error) {
	if l.Running, err = countField(form, "running"); err != nil {
		return l, err
	}
	if l.Every, err = durationField(form, "every"); err != nil {
		return l, err
	}
	if l.Burst, err = countField(form, "burst"); err != nil {
		return l, err
	}
	if l.Every == 0 && l.Burst > 1 {
		return l, badField("burst", "A burst needs a rate. Say how often one job starts, or leave this empty.")
	}
	if l.Every == 0 {
		l.Burst = 0
	}
	return l, nil
}

// parseSearch returns what was typed into a search box, without the spaces and the
// quotation marks that come along when a name is copied from the page.
func parseSearch(typed string) string { return strings.Trim(strings.TrimSpace(typed), "“”") }
