package load

import (
	"math/rand/v2"
	"time"
)

// Million is the size of most workloads.
const Million = 1_000_000

// Nop is the callback of timers and tasks whose work is beside the point.
func Nop() {}

var base = time.Now()

// Now reads the monotonic clock alone, which costs half of a [time.Now].
func Now() time.Duration { return time.Since(base) }

// At returns what Now did at t.
func At(t time.Time) time.Duration { return t.Sub(base) }

// Spin computes for d.
func Spin(d time.Duration) {
	for end := Now() + d; Now() < end; {
		continue
	}
}

// Seeded returns a source that gives every contender the same numbers.
func Seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

// FarDelays returns n random delays of 100 to 160 s: too far off to fire
// during a round.
func FarDelays(n int) []time.Duration {
	random := Seeded()
	delays := make([]time.Duration, n)
	for i := range delays {
		delays[i] = 100*time.Second + time.Duration(random.Int64N(int64(time.Minute)))
	}
	return delays
}

// A Picker yields the same pseudo-random indexes for every contender. It is
// for the inside of a timed loop: it inlines, and has no table to miss in.
type Picker struct{ state, n uint64 }

// NewPicker returns a Picker of indexes below n.
func NewPicker(n int) *Picker { return &Picker{n: uint64(n)} }

// SeededPicker is NewPicker for one of many, which must not all pick alike.
func SeededPicker(n int, seed uint64) Picker { return Picker{seed, uint64(n)} }

// Next returns the next index.
func (p *Picker) Next() int {
	p.state = p.state*6364136223846793005 + 1442695040888963407 // Knuth's MMIX generator
	return int((p.state >> 32) * p.n >> 32)
}
