package engine

import (
	"math/bits"
	"time"

	"github.com/tocklib/tock/internal/alarm"
)

// A slackKeeper knows how long a shard's alarm may wait for company: a tick, unless that
// is more than half the delay of an entry that is still to come.
//
// It keeps no more than the last deadline for each size of slack. So until a short delay
// has ended, the longer ones beside it are more punctual than they need be.
type slackKeeper struct {
	usual alarm.Slack
	sizes uint64  // bit n is set if an entry may be waiting whose slack has n bits
	until []int64 // for each such n, the last of their deadlines
}

// isShort reports whether a delay allows less than the usual slack.
func (k *slackKeeper) isShort(delay int64) bool { return delay/2 <= int64(k.usual) && k.usual > 0 }

// note takes in an entry with a short delay.
func (k *slackKeeper) note(deadline, delay int64) {
	n := bits.Len64(uint64(alarm.SlackWithin(time.Duration(delay / 2))))
	if k.until == nil {
		k.until = make([]int64, bits.Len64(uint64(k.usual)))
	}
	k.sizes |= 1 << n
	k.until[n] = max(k.until[n], deadline)
}

// from returns the least slack of the entries that are due at next or later.
func (k *slackKeeper) from(next int64) alarm.Slack {
	for ; k.sizes != 0; k.sizes &= k.sizes - 1 {
		if n := bits.TrailingZeros64(k.sizes); k.until[n] >= next {
			return 1<<n - 1
		}
	}
	return k.usual
}
