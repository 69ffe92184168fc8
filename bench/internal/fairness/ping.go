package fairness

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/bench/internal/harness"
)

const (
	pingHelper = "client"
	pingWindow = time.Second // of a run that is not full
)

var (
	medianTrip = harness.Metric{Name: "median round trip", Unit: harness.Nanoseconds, Kind: harness.Cost}
	p99Trip    = harness.Metric{Name: "p99 round trip", Unit: harness.Nanoseconds, Kind: harness.Cost}
	// p99Handled leaves out the way back, on which the client waits for the kernel to
	// give it one of the cores that the server keeps busy.
	p99Handled = harness.Metric{Name: "p99 until handled", Unit: harness.Nanoseconds, Kind: harness.Cost}
)

// A pingResult is what the client prints at its end.
type pingResult struct {
	Trips   []time.Duration
	Handled []time.Duration // from the start of each trip to its handler
	CPU     time.Duration   // that the client used for them
}

func ping(r *harness.Round, run runner) error {
	l := newLoad(run)
	limit := pingWindow
	if r.Full {
		limit = 0
	}
	clientCPU, err := pingDuring(r, func() error { return l.run(r, limit) })
	if err != nil {
		return err
	}
	// The client shares the cores, and pings more often the sooner it is answered.
	l.elsewhere = clientCPU
	l.reportThroughput(r)
	return nil
}

func pingIdle(r *harness.Round) error {
	_, err := pingDuring(r, func() error {
		time.Sleep(pingWindow)
		return nil
	})
	return err
}

// pingDuring reports the round trips that a client begins while f runs, and returns
// the CPU time that the client used.
func pingDuring(r *harness.Round, f func() error) (time.Duration, error) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, time.Now().UnixNano()) // two processes share only the wall clock
	}))
	defer server.Close()

	client := r.Helper(pingHelper, server.URL)
	in, inErr := client.StdinPipe()
	out, outErr := client.StdoutPipe()
	if err := errors.Join(inErr, outErr, client.Start()); err != nil {
		return 0, err
	}
	replies := bufio.NewReader(out)
	if _, err := replies.ReadString('\n'); err != nil {
		return 0, fmt.Errorf("the client did not connect: %w", err)
	}
	r.Begin()
	_, err := fmt.Fprintln(in)
	var result pingResult
	if err := errors.Join(err, f(), in.Close(), json.NewDecoder(replies).Decode(&result), client.Wait()); err != nil {
		return 0, err
	}
	slices.Sort(result.Trips)
	slices.Sort(result.Handled)
	r.Report(p99Handled, float64(harness.Quantile(result.Handled, 0.99)))
	r.Report(medianTrip, float64(harness.Quantile(result.Trips, 0.5)))
	r.Report(p99Trip, float64(harness.Quantile(result.Trips, 0.99)))
	return result.CPU, nil
}

// pingClient connects and prints a line. From a line on its input to that input's
// end it pings, at random moments, and then prints a pingResult.
func pingClient(args []string) error {
	get := func() (handled time.Time, err error) {
		resp, err := http.Get(args[0])
		if err != nil {
			return handled, err
		}
		defer resp.Body.Close()
		body, readErr := io.ReadAll(resp.Body)
		nanoseconds, err := strconv.ParseInt(string(body), 10, 64)
		return time.Unix(0, nanoseconds), errors.Join(readErr, err)
	}
	if _, err := get(); err != nil {
		return err
	}
	fmt.Println()
	in := bufio.NewReader(os.Stdin)
	if _, err := in.ReadString('\n'); err != nil {
		return err
	}
	var over atomic.Bool
	go func() {
		_, _ = in.ReadByte() // fails at the end of the input
		over.Store(true)
	}()

	var result pingResult
	before := harness.Used().CPU
	for {
		time.Sleep(time.Millisecond + rand.N(2*time.Millisecond))
		if over.Load() && len(result.Trips) > 0 {
			result.CPU = harness.Used().CPU - before
			return json.NewEncoder(os.Stdout).Encode(result)
		}
		start := time.Now()
		handled, err := get()
		if err != nil {
			return err
		}
		result.Trips = append(result.Trips, time.Since(start))
		result.Handled = append(result.Handled, handled.Sub(start))
	}
}
