package timers

import (
	"sync"
	"time"

	"github.com/tocklib/tock"
	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
)

// In these workloads a timer belongs to a struct of the program's own: a request, a
// connection or a stream.

func embeddedTrials() []trial {
	canGuard := func(l Library) bool { return l.GuardRequests != nil }
	guard := func(r *harness.Round, l Library) error { return timeBeside(r, l, l.GuardRequests) }
	return []trial{{
		Workload: workload{
			Name: "embedded/alone", About: "Reset and Stop of a Timer made by Init, against AfterFunc and Stop",
			Default: true, Metrics: perOp,
		},
		Can: canGuard, Run: guard,
	}, {
		Workload: workload{
			Name: "embedded/beside-1m", About: "the same, beside timers due in 100-160 s",
			Size: load.Million, QuickRounds: 1, Metrics: perOp,
		},
		Can: canGuard, Run: guard,
	}, {
		Workload: workload{
			Name: "connections", About: "touch a random connection and postpone its timer; tock's is a field",
			Size: 1 << 17, Metrics: perOp,
		},
		Can: func(l Library) bool { return l.Connections != nil }, Run: touchConnections,
	}, {
		Workload: workload{
			Name: "deadline", About: "set a stream's deadline before each read, against net.Pipe's way",
			Metrics: perOp,
		},
		Can: func(l Library) bool { return l.Read != nil },
		Run: func(r *harness.Round, l Library) error { return timeBeside(r, l, l.Read) },
	}}
}

func touchConnections(r *harness.Round, l Library) error {
	open, touch := l.Connections(r.Size)
	fill(make([]time.Duration, r.Size), func(i int, _ time.Duration) { open(i) })
	pick := load.NewPicker(r.Size)
	r.TimeLoop(r.Size, func(n int) { touch(n, pick) })
	return nil
}

// A connection is a server's record of a client, with an idle timer of type T.
type connection[T any] struct {
	received int64
	idle     T
	_        [128]byte // addresses, buffers and the like
}

func tockGuardRequests(n int) {
	request := new(struct{ timeout tock.Timer })
	request.timeout.Init(load.Nop)
	for range n {
		request.timeout.Reset(StartStopDelay)
		request.timeout.Stop()
	}
}

func tockConnections(n int) (open func(int), touch func(int, *load.Picker)) {
	all := make([]*connection[tock.Timer], n)
	open = func(i int) {
		all[i] = new(connection[tock.Timer])
		all[i].idle.Init(load.Nop)
		all[i].idle.Reset(RequestTimeout)
	}
	return open, func(n int, pick *load.Picker) {
		for range n {
			c := all[pick.Next()]
			c.received++
			c.idle.Reset(RequestTimeout)
		}
	}
}

func timeConnections(n int) (open func(int), touch func(int, *load.Picker)) {
	all := make([]*connection[*time.Timer], n)
	open = func(i int) { all[i] = &connection[*time.Timer]{idle: time.AfterFunc(RequestTimeout, load.Nop)} }
	return open, func(n int, pick *load.Picker) {
		for range n {
			c := all[pick.Next()]
			c.received++
			c.idle.Reset(RequestTimeout)
		}
	}
}

func tockRead(n int) {
	d := new(tock.Deadline)
	defer d.Set(time.Time{})
	for range n {
		d.Set(time.Now().Add(RequestTimeout))
		select {
		case <-d.Done():
		default:
		}
	}
}

func timeRead(n int) {
	d := &timeDeadline{exceeded: make(chan struct{})}
	defer func() { d.timer.Stop() }()
	for range n {
		d.set(time.Now().Add(RequestTimeout))
		select {
		case <-d.done():
		default:
		}
	}
}

// A timeDeadline is a deadline made of a mutex, a channel and time.AfterFunc.
type timeDeadline struct {
	mu       sync.Mutex
	timer    *time.Timer
	exceeded chan struct{}
}

// set moves the deadline to a time in the future.
func (d *timeDeadline) set(t time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.timer != nil && !d.timer.Stop() {
		d.exceeded = make(chan struct{})
	}
	exceeded := d.exceeded
	d.timer = time.AfterFunc(time.Until(t), func() { close(exceeded) })
}

func (d *timeDeadline) done() <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.exceeded
}
