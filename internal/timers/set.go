package timers

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// Two collisions within collisionWindow spread new timers over the Ps for spreadFor. A
// single one is usually with the shard's own cleanup.
const (
	collisionWindow = time.Millisecond
	spreadFor       = 100 * time.Millisecond
)

// A shardSet finds shards for new timers. While callers do not collide, one shard serves
// them all, with the fewest wake-ups and nothing to look up. When they do, each P gets
// its own, as nearly as a library can: a sync.Pool remembers which one a P used last.
// Shards are made as they are needed, and kept.
type shardSet struct {
	first       *shard
	spreads     bool
	collidedAt  atomic.Int64
	spreadUntil atomic.Int64
	byP         sync.Pool

	mu    sync.Mutex
	all   []*shard
	given int // how many of all next has returned in this round
}

// init readies the set of w. A limit on workers needs all entries in one shard.
func (ss *shardSet) init(w *Wheel) {
	ss.first, ss.spreads = newShard(w), w.config.MayShard && w.config.Workers == Unlimited
	ss.all = []*shard{ss.first}
}

// lock picks a shard for a new timer, and locks it.
func (ss *shardSet) lock(now int64) *shard {
	if now >= ss.spreadUntil.Load() {
		if ss.first.tryLock() {
			return ss.first
		}
		if !ss.spreads || now-ss.collidedAt.Swap(now) > int64(collisionWindow) {
			ss.first.lock()
			return ss.first
		}
		ss.spreadUntil.Store(now + int64(spreadFor))
	}
	s, ok := ss.byP.Get().(*shard)
	if !ok || !s.tryLock() {
		s = ss.next() // so that two Ps do not share one for long
		s.lock()
	}
	ss.byP.Put(s)
	return s
}

// other returns a shard for a caller that has collided on s: its P's, unless that is s.
func (ss *shardSet) other(s *shard) *shard {
	mine, ok := ss.byP.Get().(*shard)
	if !ok || mine == s {
		mine = ss.next()
	}
	ss.byP.Put(mine)
	return mine
}

// next returns the shards in turn, as many as there are Ps at present.
func (ss *shardSet) next() *shard {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if ss.given >= runtime.GOMAXPROCS(0) {
		ss.given = 0
	}
	if ss.given == len(ss.all) {
		ss.all = append(ss.all, newShard(ss.first.anchors.binding.wheel))
	}
	ss.given++
	return ss.all[ss.given-1]
}

// list returns the shards that have been made.
func (ss *shardSet) list() []*shard {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	return ss.all
}
