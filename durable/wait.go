package durable

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// A job that ends in another process is found by polling: soon at first, and then less often.
const (
	firstWaitPoll   = 5 * time.Millisecond
	longestWaitPoll = 200 * time.Millisecond
	waitTimeout     = 15 * time.Second // of one query
)

// Wait returns a job once it is done, dead or canceled, in whichever process. It needs no
// Run, and rides out failures of the store. It fails with ctx's error, with [ErrClosed], or
// with [ErrNotFound] if the job is not stored, or is deleted first.
//
// One query serves all of the queue's waiters. A job that ends through the same store is
// seen at once, and any other within about 200 ms.
func (q *Queue) Wait(ctx context.Context, id int64) (JobInfo, error) {
	answer := make(chan waitAnswer, 1)
	q.waiters.add(id, answer)
	select {
	case a := <-answer:
		return a.job, wrap(fmt.Sprint("wait for job ", id), a.err)
	case <-ctx.Done():
		err := ctx.Err()
		if storeErr := q.waiters.remove(id, answer); storeErr != nil {
			err = fmt.Errorf("%w, while the store was failing: %w", err, storeErr)
		}
		return JobInfo{}, wrap(fmt.Sprint("wait for job ", id), err)
	}
}

type waitAnswer struct {
	job JobInfo
	err error
}

// waiters are a queue's calls of Wait. One goroutine polls for them, while there are any.
type waiters struct {
	db        store.Backend
	listeners *store.Listeners
	news      signal

	mu      sync.Mutex
	byID    map[int64][]chan waitAnswer // of those that the poller has asked about
	fresh   map[int64][]chan waitAnswer // of those that came since its latest query began
	polling bool
	err     error // of the latest query
}

func newWaiters(db store.Backend, listeners *store.Listeners) *waiters {
	return &waiters{
		db: db, listeners: listeners, news: newSignal(),
		byID: make(map[int64][]chan waitAnswer), fresh: make(map[int64][]chan waitAnswer),
	}
}

// Wake and JobEnded make waiters a [store.Listener].
func (ws *waiters) Wake(string)     { ws.news.send() }
func (ws *waiters) JobEnded(string) { ws.news.send() }

func (ws *waiters) add(id int64, answer chan waitAnswer) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.fresh[id] = append(ws.fresh[id], answer)
	ws.news.send()
	if !ws.polling {
		ws.polling = true
		ws.listeners.Add(ws)
		go ws.poll()
	}
}

// remove forgets a waiter, and returns the error of the latest query.
func (ws *waiters) remove(id int64, answer chan waitAnswer) error {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, m := range []map[int64][]chan waitAnswer{ws.byID, ws.fresh} {
		if m[id] = slices.DeleteFunc(m[id], func(c chan waitAnswer) bool { return c == answer }); len(m[id]) == 0 {
			delete(m, id)
		}
	}
	ws.news.send()
	return ws.err
}

func (ws *waiters) poll() {
	for pause := firstWaitPoll; ; pause = min(2*pause, longestWaitPoll) {
		ids, anyFresh := ws.nextQuery()
		if len(ids) == 0 {
			return
		}
		if anyFresh {
			pause = firstWaitPoll
		}
		began := time.Now()
		ctx, cancel := context.WithTimeout(context.Background(), waitTimeout)
		finished, missing, err := ws.db.Ended(ctx, ids)
		cancel()
		if errors.Is(err, store.ErrClosed) {
			missing = ids
		}
		ws.answer(finished, missing, err)
		// However much news there is, these queries take at most half of the time.
		time.Sleep(min(time.Since(began), longestWaitPoll))
		await(context.Background(), ws.news, pause)
	}
}

// nextQuery returns the jobs to ask about. If there are none, the poller must end.
func (ws *waiters) nextQuery() (ids []int64, anyFresh bool) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.news.clear()
	anyFresh = len(ws.fresh) > 0
	for id, answers := range ws.fresh {
		ws.byID[id] = append(ws.byID[id], answers...)
	}
	clear(ws.fresh)
	if len(ws.byID) == 0 {
		ws.polling, ws.err = false, nil
		ws.listeners.Remove(ws)
	}
	return slices.Sorted(maps.Keys(ws.byID)), anyFresh
}

// answer passes on what a query found. A waiter that came during the query gets nothing,
// since its job may have been retried in between.
func (ws *waiters) answer(finished []store.Record, missing []int64, err error) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.err = err
	for _, job := range finished {
		for _, c := range ws.byID[job.ID] {
			info := infoOf(&job)
			info.Payload, info.Result = bytes.Clone(info.Payload), bytes.Clone(info.Result)
			c <- waitAnswer{job: info}
		}
		delete(ws.byID, job.ID)
	}
	for _, id := range missing {
		for _, c := range ws.byID[id] {
			c <- waitAnswer{err: cmp.Or(err, ErrNotFound)}
		}
		delete(ws.byID, id)
	}
}
