package soak

import (
	"time"

	"github.com/tocklib/tock"
)

// keys calls the value of each key that expires.
type keys = tock.Timeouts[*account, keyed]

type keyed struct {
	key *account
	f   func()
}

func newKeys(opts ...tock.Option) *keys {
	return tock.NewTimeouts(func(key *account, v keyed) {
		if v.key != key {
			key.round.failf("a key expired with the value of another")
		}
		v.f()
	}, opts...)
}

// onKeys plays f on the shared Timeouts, or on new ones that must end up empty.
func (r *round) onKeys(f func(*keys)) {
	if r.oneIn(2) {
		f(r.keys)
		return
	}
	t := newKeys(r.wheelOptions()...)
	f(t)
	r.settle()
	for range t.Drain() {
		r.failf("a key that owes nothing is still there")
	}
}

func playKeys(r *round) {
	r.onKeys(func(t *keys) {
		r.churn(func(a *account, d time.Duration, f func()) handle {
			set := t.Set
			if r.oneIn(5) { // replace a value that must not be seen
				t.Set(a, keyed{a, func() { r.failf("doubled: a replaced value expired") }}, far)
				if r.oneIn(2) && d < far {
					set = func(a *account, v keyed, d time.Duration) { t.SetIfSooner(a, v, d) }
				}
			}
			if r.oneIn(5) {
				set = func(a *account, v keyed, d time.Duration) { t.Update(a, d, func(keyed, bool) keyed { return v }) }
			}
			set(a, keyed{a, f}, d)
			if left, _ := t.Remaining(a); left > max(d, 0) {
				r.failf("%v remain of %v", left, d)
			}
			if r.oneIn(10_000) {
				for key, v := range t.All() {
					if v.key != key {
						r.failf("a key was yielded with the value of another")
					}
				}
			}
			return handle{
				account: a,
				cancel:  func() bool { _, ok := t.Delete(a); return ok },
				move:    func(d time.Duration) bool { return t.Reset(a, d) },
			}
		})
	})
}

func playRepeatingKeys(r *round) {
	r.onKeys(func(t *keys) {
		for range r.spread(1, 1000) {
			a, n, period := r.open(), 1+r.IntN(5), r.period()
			f := r.repeater(a, n, func() {
				if _, ok := t.Delete(a); !ok {
					r.failf("lost: a repeating key is gone")
				}
			})
			a.startRepeating(n, period, func() { t.Repeat(a, keyed{a, f}, period) })
		}
	})
}
