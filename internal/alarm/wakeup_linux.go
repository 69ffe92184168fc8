//go:build !tock_portable

package alarm

import (
	"container/heap"
	"sync"
)

// A pollerWakeup is a request to wake the poller at a time.
type pollerWakeup struct {
	wanted bool  // guarded by the alarm's owner
	at     int64 // guarded by wakeups.mu
	index  int   // guarded by wakeups.mu
}

// wakeups keeps the timerfd set for the earliest request.
var wakeups struct {
	mu    sync.Mutex
	queue wakeupQueue
	fd    timerfd
}

func (n *pollerWakeup) set(at int64) {
	wakeups.mu.Lock()
	defer wakeups.mu.Unlock()
	n.at = at
	if n.wanted {
		heap.Fix(&wakeups.queue, n.index)
	} else {
		heap.Push(&wakeups.queue, n)
		n.wanted = true
	}
	wakeups.fd.open()
	wakeups.fd.set(wakeups.queue[0].at)
}

func (n *pollerWakeup) cancel() {
	if !n.wanted {
		return
	}
	n.wanted = false
	wakeups.mu.Lock()
	defer wakeups.mu.Unlock()
	heap.Remove(&wakeups.queue, n.index)
	if len(wakeups.queue) > 0 {
		wakeups.fd.set(wakeups.queue[0].at)
		return
	}
	wakeups.fd.set(0)
	if cap(wakeups.queue) > 1024 {
		wakeups.queue = nil
	}
}

type wakeupQueue []*pollerWakeup

func (q wakeupQueue) Len() int           { return len(q) }
func (q wakeupQueue) Less(i, j int) bool { return q[i].at < q[j].at }

func (q wakeupQueue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].index, q[j].index = i, j
}

func (q *wakeupQueue) Push(x any) {
	n := x.(*pollerWakeup)
	n.index = len(*q)
	*q = append(*q, n)
}

func (q *wakeupQueue) Pop() any {
	last := len(*q) - 1
	n := (*q)[last]
	(*q)[last] = nil
	*q = (*q)[:last]
	return n
}
