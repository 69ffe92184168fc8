package timers

import (
	"fmt"
	"time"

	"github.com/tocklib/tock"
	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
)

// media-server is a whole program. Each stream sends a packet on a 20 ms tick. Each packet
// moves the stream's retransmission timer, earlier or later, and postpones its idle timeout.

func mediaTrials() (all []trial) {
	for _, streams := range []int{2000, 20_000} {
		all = append(all, trial{
			Workload: workload{
				Name:  fmt.Sprint("media-server/", streams),
				About: "streams with a 20 ms tick, a retransmission timer and an idle timeout",
				Size:  streams, Default: true, Metrics: firingMetrics,
			},
			Can: func(l Library) bool { return l.Streams != nil },
			Run: func(r *harness.Round, l Library) error {
				ticks := newWaiters(r.Size, tickPeriod, tickPeriod)
				l.Streams(ticks)
				return measureFirings(r, ticks)
			},
			Extra: []string{loopsName},
		})
	}
	return all
}

// A stream has its timers as fields of type T.
type stream[T any] struct {
	roundTrip                  load.Picker
	sent                       int
	tick, retransmission, idle T
}

func newStream[T any](i int) *stream[T] {
	return &stream[T]{roundTrip: load.SeededPicker(200, uint64(i))}
}

// send returns how long the packet may go unacknowledged: 100 to 300 ms.
func (s *stream[T]) send() time.Duration {
	s.sent++
	return time.Duration(100+s.roundTrip.Next()) * time.Millisecond
}

func tockStreams(ticks []Waiter) {
	for i := range ticks {
		s, w := newStream[tock.Timer](i), &ticks[i]
		s.retransmission.Init(load.Nop)
		s.idle.Init(load.Nop)
		s.tick.Init(func() {
			s.retransmission.Reset(s.send())
			s.idle.Reset(RequestTimeout)
			s.tick.Reset(w.NextInPhase())
		})
		s.tick.Reset(w.First())
	}
}

func timeStreams(ticks []Waiter) {
	for i := range ticks {
		s, w := newStream[*time.Timer](i), &ticks[i]
		s.retransmission = time.AfterFunc(time.Hour, load.Nop)
		s.idle = time.AfterFunc(time.Hour, load.Nop)
		s.tick = time.AfterFunc(time.Hour, func() {
			s.retransmission.Reset(s.send())
			s.idle.Reset(RequestTimeout)
			s.tick.Reset(w.NextInPhase())
		})
		s.tick.Reset(w.First())
	}
}

const loopsName = "loops"

// loopsLibrary is what a team writes by hand once package time is too dear: a goroutine for
// each millisecond of the period, which looks at the deadlines of its streams as it ticks
// them. A stream cannot choose its phase there, and a timeout is noticed up to a tick late.
func loopsLibrary() Library {
	const loops = 20
	loop := func(ticks []Waiter) {
		streams := make([]stream[time.Duration], len(ticks))
		for i := range streams {
			streams[i] = *newStream[time.Duration](i)
		}
		time.Sleep(ticks[0].First())
		for due := range time.Tick(tickPeriod) {
			now := load.Now()
			for i := range streams {
				s := &streams[i]
				if s.retransmission <= now || s.idle <= now {
					load.Nop()
				}
				s.retransmission, s.idle = now+s.send(), now+RequestTimeout
				ticks[i].Ticked(due)
			}
		}
	}
	return Library{Name: loopsName, Streams: func(ticks []Waiter) {
		for p := range loops {
			if from, to := part(len(ticks), p, loops); from < to {
				ticks[from].due = load.Now() + tickPeriod*time.Duration(p)/loops
				go loop(ticks[from:to])
			}
		}
	}}
}
