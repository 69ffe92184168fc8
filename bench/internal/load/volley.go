package load

import (
	"cmp"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/bench/internal/harness"
)

// An AfterFunc has f called after d.
type AfterFunc = func(d time.Duration, f func())

// A Volley is many callbacks, armed in random order and due evenly across a
// span. Every one is armed before the first is due.
//
// The measuring is kept cheap, and is the same for every contender. A callback
// reads the clock and writes its own record; there is no counter that all share.
// Unless the volley is Cold, closures are made beforehand, and they and their
// records lie in the order of their deadlines, so that firing walks memory forward.
type Volley struct {
	Count int
	Span  time.Duration
	// InOrder arms the callbacks in the order of their deadlines.
	InOrder bool
	// Cold makes each closure as it is armed, and lays the records out in that
	// order, so that each firing misses the cache as it would in a real program.
	// The CPU time of arming is then left out of the outcome.
	Cold bool
	// Then, if set, is called by each callback after it has counted as fired,
	// with a number below Count that is the callback's own.
	Then func(i int)
	// Work, if set, is done by each callback before it counts as fired.
	Work func()
	// Pace is the time allowed for arming each callback: 1 µs unless set. If that
	// proves too little, the volley is fired again with more.
	Pace time.Duration
}

// An Outcome is what became of a [Volley].
type Outcome struct {
	Lateness
	Lost, Repeated int
	CPU            time.Duration // of the process, from the first arming (if Cold, the last) to the last firing
	Goroutines     int           // the most seen, beyond those there before
}

// Repeated counts the firings of callbacks that had fired already.
var Repeated = harness.Metric{Name: "repeated", Unit: harness.Count, Kind: harness.Fault}

// Faults are the metrics that [Outcome.ReportFaults] reports.
var Faults = []harness.Metric{harness.Early, harness.Lost, Repeated}

// ReportFaults reports o's early, lost and repeated firings.
func (o Outcome) ReportFaults(r *harness.Round) {
	r.Report(harness.Early, float64(o.Early))
	r.Report(harness.Lost, float64(o.Lost))
	r.Report(Repeated, float64(o.Repeated))
}

// Fire arms the volley through after, and waits for it.
func (v Volley) Fire(r *harness.Round, after AfterFunc) Outcome {
	goroutines := runtime.NumGoroutine()
	lead := 20*time.Millisecond + time.Duration(v.Count)*cmp.Or(v.Pace, time.Microsecond)
	for ; ; lead *= 2 {
		a := newAttempt(v)
		r.Begin()

		used := harness.Used()
		first := Now() + lead
		a.arm(after, first)
		if v.Cold {
			r.Begin()
			used = harness.Used()
		}
		armedInTime := Now() < first
		time.Sleep(first + v.Span - Now())
		a.await()
		cpu := harness.Used().CPU - used.CPU

		if armedInTime {
			o := a.outcome(first)
			o.CPU, o.Goroutines = cpu, max(0, int(a.goroutines.Load())-goroutines)
			return o
		}
	}
}

// An attempt is one try at arming a volley in time and firing it.
type attempt struct {
	Volley
	calls      []call         // in the order of arming
	firedAt    []atomic.Int64 // the records; zero until fired
	_          [64]byte       // keeps the writes below off the line that every callback reads
	repeated   atomic.Int64
	goroutines atomic.Int64
}

// A call is one callback to arm.
type call struct {
	offset   time.Duration // from the first deadline
	record   int           // its index in firedAt
	callback func()        // nil if the volley is cold
}

func newAttempt(v Volley) *attempt {
	a := &attempt{Volley: v, calls: make([]call, v.Count), firedAt: make([]atomic.Int64, v.Count)}
	for i := range a.calls {
		a.calls[i] = call{offset: time.Duration(float64(v.Span) * float64(i) / float64(v.Count)), record: i}
		if !v.Cold {
			a.calls[i].callback = func() { a.fire(i) }
		}
		a.firedAt[i].Store(0) // so that no callback pays for a page fault
	}
	if !v.InOrder {
		Seeded().Shuffle(v.Count, func(i, j int) { a.calls[i], a.calls[j] = a.calls[j], a.calls[i] })
	}
	if v.Cold {
		for i := range a.calls {
			a.calls[i].record = i
		}
	}
	return a
}

func (a *attempt) arm(after AfterFunc, first time.Duration) {
	for _, c := range a.calls {
		callback, record := c.callback, c.record
		if a.Cold {
			callback = func() { a.fire(record) }
		}
		after(first+c.offset-Now(), callback)
	}
}

func (a *attempt) fire(record int) {
	if a.Work != nil {
		a.Work()
	}
	previous := a.firedAt[record].Swap(int64(Now()))
	if previous != 0 {
		a.repeated.Add(1)
	}
	// Callbacks do the sampling, as a goroutine of its own would starve just
	// when there is most to see.
	if record%256 == 0 {
		n := int64(runtime.NumGoroutine())
		for most := a.goroutines.Load(); n > most && !a.goroutines.CompareAndSwap(most, n); {
			most = a.goroutines.Load()
		}
	}
	if a.Then != nil {
		a.Then(record)
	}
}

// await returns when all have fired, or none has for the volley's lostAfter.
func (a *attempt) await() {
	const lostAfter = 10 * time.Second       // in which nothing has fired
	missing, check := -1, Now()+lostAfter/10 // counting is slow, so not at once
	for record := 0; record < a.Count; {
		if a.firedAt[record].Load() != 0 {
			record++
			continue
		}
		if Now() >= check {
			was := missing
			missing = a.missing(record)
			if missing == was {
				return
			}
			check = Now() + lostAfter
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func (a *attempt) missing(from int) (n int) {
	for record := from; record < a.Count; record++ {
		if a.firedAt[record].Load() == 0 {
			n++
		}
	}
	return n
}

func (a *attempt) outcome(first time.Duration) Outcome {
	offsets := make([]time.Duration, 0, a.Count)
	for _, c := range a.calls {
		if at := a.firedAt[c.record].Load(); at != 0 {
			offsets = append(offsets, time.Duration(at)-first-c.offset)
		}
	}
	return Outcome{Lateness: NewLateness(offsets), Lost: a.Count - len(offsets), Repeated: int(a.repeated.Load())}
}
