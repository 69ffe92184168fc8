package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tocklib/tock/sched"
)

// longestRetryAfter is the longest wait that a receiver may ask for. A waiting
// delivery keeps its place in the backlog.
const longestRetryAfter = time.Hour

// A delivery is one line of input.
type delivery struct {
	ID   string          `json:"id"`
	URL  string          `json:"url"`
	Body json.RawMessage `json:"body"`
	host string
}

func parseDelivery(line []byte) (d delivery, err error) {
	if err := json.Unmarshal(line, &d); err != nil {
		return d, err
	}
	if d.ID == "" {
		return d, errors.New("no id")
	}
	u, err := url.Parse(d.URL)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return d, errors.New("url is not an HTTP URL") // It is not quoted, as it may hold a password.
	}
	d.host = strings.ToLower(u.Hostname())
	return d, nil
}

// post makes one attempt. Its error tells the group whether to try again, and
// how soon. After a 429, all deliveries to the host wait.
func (d delivery) post(ctx context.Context, client *http.Client, hosts *sched.Limiter[string]) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, d.URL, bytes.NewReader(d.Body))
	if err != nil {
		return sched.Permanent(err)
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Webhook-Id", d.ID) // An attempt that timed out may still have arrived.
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, 4096) // so that the connection can be used again

	code, asked := resp.StatusCode, resp.Header.Get("Retry-After")
	err = fmt.Errorf("status %d", code)
	switch wait := retryAfter(asked); {
	case code/100 == 2:
		return nil
	case wait > longestRetryAfter:
		return sched.Permanent(fmt.Errorf("%w, and asked to wait over %v", err, longestRetryAfter))
	case code == http.StatusTooManyRequests:
		hosts.Hold(d.host, cmp.Or(wait, firstBackoff))
		return err
	case code >= 500, code == http.StatusRequestTimeout, code == http.StatusRequestEntityTooLarge && asked != "":
		return sched.RetryAfter(err, wait)
	}
	return sched.Permanent(err)
}

// retryAfter reads a Retry-After header, which holds seconds or a date. It
// returns zero for anything else.
func retryAfter(header string) time.Duration {
	if date, err := http.ParseTime(header); err == nil {
		return max(0, time.Until(date))
	}
	// ParseUint gives 0 for what is not a number, and its maximum for too large a one.
	seconds, _ := strconv.ParseUint(header, 10, 32)
	return time.Duration(seconds) * time.Second
}
