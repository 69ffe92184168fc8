package timers

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
)

var (
	roundTrip = harness.Metric{Name: "median round trip", Unit: harness.Nanoseconds, Kind: harness.Cost}
	// timersShare is a small difference of two noisy figures. It can come out
	// below zero, and a ratio of two of them would mean little.
	timersShare = harness.Metric{Name: "timers' share of CPU", Unit: harness.Percent, Kind: harness.Fact}
)

const (
	echoClients = 64
	echoBatch   = 25 // requests of one client in one phase
	messageSize = 64
)

// echo alternates short phases with and without timeouts. The difference in CPU
// time is the timers' share, with what they cost the scheduler and the collector.
func echo(r *harness.Round, l Library) error {
	dir, err := os.MkdirTemp("", "tock-echo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	listener, err := net.Listen("unix", filepath.Join(dir, "socket"))
	if err != nil {
		return err
	}
	defer listener.Close()
	go serveEcho(listener)

	phases := max(1, r.Size/(echoClients*echoBatch))
	conns := make([]net.Conn, echoClients)
	for i := range conns {
		conns[i], err = net.Dial("unix", listener.Addr().String())
		if err != nil {
			return err
		}
	}
	unguarded := func(request func() error) error { return request() }
	trips := make([]time.Duration, phases*echoClients*echoBatch)
	ignored := make([]time.Duration, echoClients*echoBatch)
	if _, err := echoPhase(conns, l.Guard, ignored); err != nil { // to warm up
		return err
	}

	r.Begin()
	var with, without time.Duration
	for phase := range slices.Chunk(trips, echoClients*echoBatch) {
		guarded, err1 := echoPhase(conns, l.Guard, phase)
		bare, err2 := echoPhase(conns, unguarded, ignored)
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		with, without = with+guarded, without+bare
	}
	slices.Sort(trips)
	r.Report(roundTrip, float64(harness.Quantile(trips, 0.5)))
	if with > 0 { // some systems count CPU time in coarse steps
		r.Report(timersShare, 100*float64(with-without)/float64(with))
	}
	return nil
}

// echoPhase has every client make a batch of requests. It fills trips, and
// returns the CPU time that the process used.
func echoPhase(conns []net.Conn, guard func(func() error) error, trips []time.Duration) (time.Duration, error) {
	errs := make([]error, len(conns))
	before := harness.Used()
	var clients sync.WaitGroup
	for c, conn := range conns {
		clients.Go(func() {
			message := make([]byte, messageSize)
			request := func() error {
				if _, err := conn.Write(message); err != nil {
					return err
				}
				_, err := io.ReadFull(conn, message)
				return err
			}
			for i := range echoBatch {
				start := load.Now()
				if err := guard(request); err != nil {
					errs[c] = err
					return
				}
				trips[c*echoBatch+i] = load.Now() - start
			}
		})
	}
	clients.Wait()
	return harness.Used().CPU - before.CPU, errors.Join(errs...)
}

func serveEcho(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close() // which the client sees, and reports
			message := make([]byte, messageSize)
			for {
				if _, err := io.ReadFull(conn, message); err != nil {
					return
				}
				if _, err := conn.Write(message); err != nil {
					return
				}
			}
		}()
	}
}
