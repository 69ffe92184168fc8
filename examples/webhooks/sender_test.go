package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tocklib/tock/sched"
)

// inMemory is a transport that calls a handler, so that tests can use fake time.
type inMemory http.HandlerFunc

func (h inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	h(w, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return w.Result(), nil
}

func newSender(h inMemory) *sender {
	return &sender{transport: h, workers: 4, backlog: 10, attempts: 3, timeout: 10 * time.Second, grace: 5 * time.Second}
}

// work spends d on r, unless the sender gives up first.
func work(r *http.Request, d time.Duration) {
	select {
	case <-time.After(d):
	case <-r.Context().Done():
	}
}

func line(id int) string {
	return fmt.Sprintf(`{"id":"%d","url":"http://receiver.test/","body":{}}`+"\n", id)
}

func lines(n int) io.Reader {
	var b bytes.Buffer
	for id := range n {
		b.WriteString(line(id))
	}
	return &b
}

// send runs s, and returns its receipts in the order of the input.
func send(ctx context.Context, t *testing.T, s *sender, in io.Reader) []receipt {
	t.Helper()
	var out bytes.Buffer
	runErr := s.run(ctx, in, &out)

	var receipts []receipt
	for dec := json.NewDecoder(&out); dec.More(); {
		var r receipt
		if err := dec.Decode(&r); err != nil {
			t.Fatal(err)
		}
		receipts = append(receipts, r)
	}
	if failed := slices.ContainsFunc(receipts, func(r receipt) bool { return r.Error != "" }); failed != (runErr != nil) {
		t.Errorf("run returned %v, with receipts %+v", runErr, receipts)
	}
	slices.SortFunc(receipts, func(a, b receipt) int { return a.Line - b.Line })
	return receipts
}

func TestRetries(t *testing.T) {
	const hang = 0
	for _, tt := range []struct {
		name       string
		statuses   []int // one for each attempt that should be made
		retryAfter string
		least      time.Duration // from the first attempt to the last
		most       time.Duration
		err        string
	}{
		{name: "delivered", statuses: []int{204}},
		{name: "rejected", statuses: []int{400}, err: "status 400"},
		{name: "redirected", statuses: []int{302}, err: "status 302"},
		{name: "backs off", statuses: []int{500, 408, 200}, least: 1500 * time.Millisecond, most: 3 * time.Second},
		{name: "gives up", statuses: []int{500, 502, 503}, least: 1500 * time.Millisecond, most: 3 * time.Second, err: "status 503"},
		{name: "times out", statuses: []int{hang, 200}, least: 10500 * time.Millisecond, most: 11 * time.Second},
		{name: "after seconds", statuses: []int{429, 200}, retryAfter: "900", least: 900 * time.Second, most: 901 * time.Second},
		{name: "after a date", statuses: []int{503, 200}, retryAfter: "Sat, 01 Jan 2000 00:02:00 GMT", least: 120 * time.Second, most: 121 * time.Second},
		{name: "after nonsense", statuses: []int{429, 200}, retryAfter: "-1", least: time.Second, most: time.Second},
		{name: "too large", statuses: []int{413}, err: "status 413"},
		{name: "too large for now", statuses: []int{413, 200}, retryAfter: "30", least: 30 * time.Second, most: 31 * time.Second},
		{name: "after too long", statuses: []int{429}, retryAfter: "99999999999999999999", err: "status 429, and asked to wait over 1h0m0s"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				var attempts []time.Duration
				s := newSender(func(w http.ResponseWriter, r *http.Request) {
					status := tt.statuses[min(len(attempts), len(tt.statuses)-1)]
					attempts = append(attempts, time.Since(began))
					if status == hang {
						work(r, time.Hour)
						return
					}
					w.Header().Set("Retry-After", tt.retryAfter)
					w.WriteHeader(status)
				})
				got := send(t.Context(), t, s, lines(1))
				if want := []receipt{{1, "0", len(tt.statuses), tt.err}}; !slices.Equal(got, want) {
					t.Errorf("got %+v, want %+v", got, want)
				}
				if last := slices.Max(attempts); last < tt.least || last > tt.most {
					t.Errorf("attempts at %v, want the last within %v to %v", attempts, tt.least, tt.most)
				}
			})
		})
	}
}

func TestEachHostHasItsOwnLimitAndHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		began, starts := time.Now(), map[string][]time.Duration{}
		s := newSender(func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			host := strings.ToLower(r.URL.Host)
			starts[host] = append(starts[host], time.Since(began))
			if host == "busy.test" && len(starts[host]) == 1 {
				w.Header().Set("Retry-After", "60")
				w.WriteHeader(http.StatusTooManyRequests)
			}
		})
		s.perHost = sched.Limit{Running: 1, Every: 2 * time.Second}
		var in bytes.Buffer
		for _, host := range []string{"busy.test", "BUSY.test", "calm.test", "calm.test", "calm.test"} {
			fmt.Fprintf(&in, `{"id":"1","url":"http://%s/"}`+"\n", host)
		}
		send(t.Context(), t, s, &in)
		want := map[string][]time.Duration{"busy.test": {0, time.Minute, 62 * time.Second}, "calm.test": {0, 2 * time.Second, 4 * time.Second}}
		if !maps.EqualFunc(starts, want, slices.Equal) {
			t.Errorf("requests at %v, want %v", starts, want)
		}
	})
}

func TestCredentialsAreSentAndNeverShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSender(func(_ http.ResponseWriter, r *http.Request) {
			if user, password, _ := r.BasicAuth(); user != "shop" || password != "s3cr@t" {
				t.Errorf("got the user %q and the password %q", user, password)
			}
			work(r, time.Hour)
		})
		in := `{"id":"a","url":"http://shop:s3cr%40t@receiver.test/"}` + "\n" + `{"id":"b","url":"ftp://shop:s3cr%40t@receiver.test/"}`
		receipts := send(t.Context(), t, s, strings.NewReader(in))
		if receipts[0].Attempts != s.attempts || strings.Contains(fmt.Sprint(receipts), "s3cr") {
			t.Errorf("got %+v, want %d attempts and no password", receipts, s.attempts)
		}
	})
}

func TestSlowReceiverSlowsTheProducer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			mu                                  sync.Mutex
			busy, mostBusy, finished, mostAhead int
		)
		s := newSender(func(_ http.ResponseWriter, r *http.Request) {
			mu.Lock()
			busy++
			mostBusy = max(mostBusy, busy)
			mu.Unlock()
			work(r, time.Second)
			mu.Lock()
			busy--
			finished++
			mu.Unlock()
		})
		in, producer := io.Pipe()
		go func() {
			defer producer.Close()
			for id := range 200 {
				if _, err := io.WriteString(producer, line(id)); err != nil {
					t.Error(err)
				}
				mu.Lock()
				mostAhead = max(mostAhead, id+1-finished)
				mu.Unlock()
			}
		}()

		if got := send(t.Context(), t, s, in); len(got) != 200 || finished != 200 {
			t.Errorf("%d receipts for %d requests, want 200 of each", len(got), finished)
		}
		if mostBusy != s.workers {
			t.Errorf("%d requests at once, want %d", mostBusy, s.workers)
		}
		if want := s.backlog + 1; mostAhead != want { // one waits in Submit
			t.Errorf("the producer got %d ahead, want %d", mostAhead, want)
		}
	})
}

func TestInterruptAccountsForEveryDelivery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Requests take 2 s. The interrupt comes at 1 s and the grace ends at
		// 6.5 s, when three rounds of four have finished and a fourth is under way.
		var requests atomic.Int64
		s := newSender(func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			work(r, 2*time.Second)
			if r.Header.Get("Webhook-Id") == "0" {
				w.Header().Set("Retry-After", "60")
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
		s.backlog, s.grace = 20, 5500*time.Millisecond
		began := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()

		receipts := send(ctx, t, s, lines(100))
		if took := time.Since(began); took != 6500*time.Millisecond {
			t.Errorf("took %v, want 6.5s", took)
		}
		var delivered, attempts int
		for i, r := range receipts {
			if r.Line != i+1 {
				t.Fatalf("receipt %d is for line %d", i+1, r.Line)
			}
			attempts += r.Attempts
			if r.Error == "" {
				delivered++
			}
		}
		if len(receipts) != 100 || delivered != 11 || attempts != 16 || requests.Load() != 16 {
			t.Errorf("%d receipts, %d delivered, %d attempts, %d requests; want 100, 11, 16, 16",
				len(receipts), delivered, attempts, requests.Load())
		}
	})
}

func TestBadLinesGetReceiptsToo(t *testing.T) {
	in := "{oops\n\n" + `{"url":"http://receiver.test/"}` + "\r\n" + `{"id":"a","url":"receiver.test"}` + "\n" + strings.TrimSpace(line(7))
	got := send(t.Context(), t, newSender(func(http.ResponseWriter, *http.Request) {}), strings.NewReader(in))
	want := []receipt{
		{Line: 1, Error: json.Unmarshal([]byte("{oops"), new(delivery)).Error()},
		{Line: 3, Error: "no id"},
		{Line: 4, ID: "a", Error: "url is not an HTTP URL"},
		{Line: 5, ID: "7", Attempts: 1},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestLostReceiptIsAnError(t *testing.T) {
	reader, out := io.Pipe()
	_ = reader.Close()
	s := newSender(func(http.ResponseWriter, *http.Request) {})
	if err := s.run(t.Context(), lines(1), out); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v, want %v", err, io.ErrClosedPipe)
	}
}

func TestOverHTTP(t *testing.T) {
	requests := make(chan string, 3)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- fmt.Sprintf("%s %s %s %s", r.Method, r.URL, r.Header.Get("Webhook-Id"), body)
	}))
	defer receiver.Close()
	s := newSender(nil)
	s.transport, s.timeout = receiver.Client().Transport, time.Hour

	in := fmt.Sprintf(`{"id":"a","url":"%s/hook","body":{"paid":true}}`, receiver.URL)
	if got, want := send(t.Context(), t, s, strings.NewReader(in)), []receipt{{1, "a", 1, ""}}; !slices.Equal(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
	if got, want := <-requests, `POST /hook a {"paid":true}`; got != want {
		t.Errorf("received %q, want %q", got, want)
	}
}

func TestThrottledHostDoesNotHoldUpTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		s := newSender(func(w http.ResponseWriter, r *http.Request) {
			if r.Host == "receiver.test" {
				w.Header().Set("Retry-After", "600")
				w.WriteHeader(http.StatusTooManyRequests)
			} else if late := time.Since(began); late > 0 {
				t.Errorf("the other host's delivery came after %v", late)
			}
		})
		s.hostBacklog = 3
		other := strings.NewReader(`{"id":"x","url":"http://other.test/"}`)
		got := send(t.Context(), t, s, io.MultiReader(lines(50), other))
		if want := []receipt{{50, "49", 0, "sched: key is full"}, {51, "x", 1, ""}}; !slices.Equal(got[49:], want) {
			t.Errorf("got %+v, want %+v", got[49:], want)
		}
	})
}
