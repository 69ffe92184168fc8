package wfq

import (
	"math/bits"
	"time"
)

// A vtime is a point or a span of virtual time: nanoseconds of service for each unit
// of weight. It has 64 bits after the binary point, so that a nanosecond counts at
// any weight. It may wrap around, so points are compared by subtraction.
type vtime struct {
	whole    int64
	fraction uint64
}

// perWeight returns d/weight. d must not be negative.
func perWeight(d time.Duration, weight uint64) vtime {
	fraction, _ := bits.Div64(uint64(d)%weight, 0, weight)
	return vtime{int64(uint64(d) / weight), fraction}
}

func (v vtime) add(u vtime) vtime {
	fraction, carry := bits.Add64(v.fraction, u.fraction, 0)
	return vtime{v.whole + u.whole + int64(carry), fraction}
}

func (v vtime) sub(u vtime) vtime {
	fraction, borrow := bits.Sub64(v.fraction, u.fraction, 0)
	return vtime{v.whole - u.whole - int64(borrow), fraction}
}

func (v vtime) before(u vtime) bool { return v.sub(u).whole < 0 }

func later(v, u vtime) vtime {
	if v.before(u) {
		return u
	}
	return v
}

// times returns the service that the span v is worth at a weight, to the nearest
// nanosecond. It saturates at about 36 years.
func (v vtime) times(weight uint64) time.Duration {
	if v.whole < 0 {
		return -vtime{}.sub(v).times(weight)
	}
	const most = 1 << 60
	ns := (float64(v.whole) + float64(v.fraction)/(1<<64)) * float64(weight)
	return time.Duration(min(ns+0.5, most))
}

// A weightSum is a sum of weights, which may not fit in 64 bits.
type weightSum struct{ high, low uint64 }

func (s *weightSum) add(weight uint64) {
	low, carry := bits.Add64(s.low, weight, 0)
	s.high, s.low = s.high+carry, low
}

func (s *weightSum) sub(weight uint64) {
	low, borrow := bits.Sub64(s.low, weight, 0)
	s.high, s.low = s.high-borrow, low
}

func (s weightSum) float() float64 { return float64(s.high)*(1<<64) + float64(s.low) }

// divide returns d/s. s must not be zero.
func (s weightSum) divide(d time.Duration) vtime {
	if s.high == 0 {
		return perWeight(d, s.low)
	}
	return vtime{fraction: uint64(float64(d) / s.float() * (1 << 64))}
}
