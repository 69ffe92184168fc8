package tock_test

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/tocklib/tock"
)

func ExampleAfterFunc() {
	done := make(chan struct{})
	timeout := tock.AfterFunc(time.Minute, func() { fmt.Println("too slow") })
	tock.AfterFunc(time.Millisecond, func() {
		fmt.Println("answered in time:", timeout.Stop())
		close(done)
	})
	<-done
	// Output: answered in time: true
}

func ExampleNewTimer() {
	idle := tock.NewTimer(time.Hour)
	defer idle.Stop()
	idle.Reset(time.Millisecond) // no need to drain C first
	<-idle.C
	fmt.Println("idle")
	// Output: idle
}

func ExampleAfter() {
	var reply chan string // never answers
	select {
	case r := <-reply:
		fmt.Println(r)
	case <-tock.After(time.Millisecond):
		fmt.Println("no reply")
	}
	// Output: no reply
}

func ExampleNewTicker() {
	ticker := tock.NewTicker(time.Millisecond)
	defer ticker.Stop()
	for i := range 3 {
		<-ticker.C
		fmt.Println("tick", i)
	}
	// Output:
	// tick 0
	// tick 1
	// tick 2
}

func ExampleSleep() {
	start := time.Now()
	tock.Sleep(100 * time.Microsecond)
	fmt.Println("early:", time.Since(start) < 100*time.Microsecond)
	// Output: early: false
}

func ExampleSleepContext() {
	ctx, cancel := context.WithCancel(context.Background())
	tock.AfterFunc(time.Millisecond, cancel)
	fmt.Println(tock.SleepContext(ctx, time.Hour))
	// Output: context canceled
}

func ExampleNewWheel() {
	w := tock.NewWheel(tock.WithWorkers(4), tock.WithTick(10*time.Millisecond))
	fired := make(chan struct{})
	w.AfterFunc(time.Millisecond, func() { close(fired) })
	w.AfterFunc(time.Hour, func() {}).Stop()
	defer w.AfterFunc(time.Hour, func() {}).Stop()
	<-fired

	st := w.Stats()
	fmt.Println(st.Pending, "pending,", st.Fired, "fired,", st.Stopped, "stopped")
	// Output: 1 pending, 1 fired, 1 stopped
}

func ExampleDefault() {
	before := tock.Default().Stats().Stopped
	tock.AfterFunc(time.Hour, func() {}).Stop()
	fmt.Println(tock.Default().Stats().Stopped-before, "stopped")
	// Output: 1 stopped
}

func ExampleNewTimeouts() {
	closed := make(chan string)
	idle := tock.NewTimeouts(func(id int, user string) { closed <- fmt.Sprint(id, " ", user) })
	idle.Set(1, "reader", time.Minute)
	idle.Set(2, "writer", time.Minute)

	idle.Reset(1, time.Hour) // on every request
	idle.Reset(2, time.Millisecond)
	fmt.Println("expired:", <-closed)

	for id, user := range idle.Drain() { // at shutdown
		fmt.Println("still open:", id, user)
	}
	// Output:
	// expired: 2 writer
	// still open: 1 reader
}

// The first event opens a batch, and later ones cannot put it off.
func ExampleTimeouts_SetIfSooner() {
	flushes := tock.NewTimeouts(func(file, why string) { fmt.Println("flush", file, "after", why) })
	fmt.Println(flushes.SetIfSooner("log", "a write", time.Hour))
	fmt.Println(flushes.SetIfSooner("log", "another", time.Hour))
	fmt.Println(flushes.SetIfSooner("log", "an urgent one", time.Minute))
	fmt.Println(flushes.Delete("log"))
	// Output:
	// true
	// false
	// true
	// an urgent one true
}

func ExampleTimeouts_Repeat() {
	gone, missed := make(chan struct{}), 0
	var heartbeats *tock.Timeouts[int, string]
	heartbeats = tock.NewTimeouts(func(id int, peer string) {
		fmt.Println("ping", peer)
		if missed++; missed == 2 {
			heartbeats.Delete(id)
			close(gone)
		}
	})
	heartbeats.Repeat(1, "replica", time.Millisecond)
	<-gone
	fmt.Println(heartbeats.Len(), "left")
	// Output:
	// ping replica
	// ping replica
	// 0 left
}

func ExampleHistogram() {
	w := tock.NewWheel()
	var fired sync.WaitGroup
	for range 10 {
		fired.Add(1)
		w.AfterFunc(time.Millisecond, fired.Done)
	}
	fired.Wait()

	lateness := w.Stats().Lateness
	var counted uint64
	for _, n := range lateness.Buckets() {
		counted += n
	}
	fmt.Println(counted, "firings; the median is within the worst:", lateness.Quantile(0.5) <= lateness.Quantile(1))
	// Output: 10 firings; the median is within the worst: true
}

func ExampleTimer_Init() {
	type conn struct {
		idle   tock.Timer
		closed chan struct{}
	}
	c := &conn{closed: make(chan struct{})}
	c.idle.Init(func() { close(c.closed) })

	for range 3 { // on every request; this never allocates
		c.idle.Reset(time.Minute)
	}
	c.idle.Reset(time.Millisecond)
	<-c.closed
	fmt.Println("closed for being idle")
	// Output: closed for being idle
}

func ExampleWheel_InitTimer() {
	w := tock.NewWheel(tock.WithTick(100 * time.Millisecond))
	var retransmit tock.Timer
	w.InitTimer(&retransmit, func() { fmt.Println("sending again") })

	retransmit.Reset(time.Minute) // on sending
	retransmit.Stop()             // on the acknowledgement
	fmt.Println("stopped:", w.Stats().Stopped)
	// Output: stopped: 1
}

func ExampleTick() {
	ticks := tock.Tick(time.Millisecond) // collected once nothing refers to it
	for i := range 2 {
		<-ticks
		fmt.Println("tick", i)
	}
	// Output:
	// tick 0
	// tick 1
}

// A stream gets its data from a channel, and has a read deadline as a net.Conn does.
type stream struct {
	frames       chan []byte
	readDeadline tock.Deadline
}

func (s *stream) SetReadDeadline(t time.Time) { s.readDeadline.Set(t) }

func (s *stream) ReadFrame() ([]byte, error) {
	if err := s.readDeadline.Err(); err != nil {
		return nil, err
	}
	select {
	case frame := <-s.frames:
		return frame, nil
	case <-s.readDeadline.Done():
		return nil, os.ErrDeadlineExceeded
	}
}

func ExampleDeadline() {
	s := &stream{frames: make(chan []byte, 1)}
	s.SetReadDeadline(time.Now().Add(time.Millisecond))
	_, err := s.ReadFrame()
	fmt.Println(err)

	s.frames <- []byte("hello")
	s.SetReadDeadline(time.Time{})
	frame, err := s.ReadFrame()
	fmt.Println(string(frame), err)
	// Output:
	// i/o timeout
	// hello <nil>
}

func ExampleTimeouts_Update() {
	failures := tock.NewTimeouts(func(string, int) {}) // forgotten a minute after the last
	for range 3 {
		n := failures.Update("alice", time.Minute, func(old int, _ bool) int { return old + 1 })
		fmt.Println("failed logins:", n)
	}
	// Output:
	// failed logins: 1
	// failed logins: 2
	// failed logins: 3
}

func ExampleTimeouts_Remaining() {
	bans := tock.NewTimeouts(func(string, struct{}) {})
	bans.Set("192.0.2.1", struct{}{}, time.Hour)
	if d, ok := bans.Remaining("192.0.2.1"); ok {
		fmt.Println("try again in", d.Round(time.Hour))
	}
	// Output: try again in 1h0m0s
}

func ExampleTimeouts_All() {
	sessions := tock.NewTimeouts(func(int, string) {})
	sessions.Set(1, "alice", time.Hour)
	sessions.Set(2, "bob", time.Hour)
	sessions.Set(3, "alice", time.Hour)
	for id, user := range sessions.All() {
		if user == "alice" {
			sessions.Delete(id)
		}
	}
	fmt.Println("sessions left:", sessions.Len())
	// Output: sessions left: 1
}
