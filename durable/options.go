package durable

import (
	"log/slog"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// An Option configures a [Queue]. The options govern how it runs jobs, so a
// queue that only enqueues needs none. Each panics if its value is out of range.
type Option func(*config)

type config struct {
	workers, maxAttempts, maxCrashes int
	lease, grace, poll               time.Duration
	firstBackoff, longestBackoff     time.Duration
	keepFinished, keepDead           time.Duration
	logger                           *slog.Logger
	middleware                       *middleware // the innermost
}

// A middleware is one argument of WithMiddleware.
type middleware struct {
	wrap  func(next Handler) Handler
	outer *middleware
}

func defaults() config {
	return config{
		workers: 100, maxAttempts: 20, maxCrashes: 5,
		lease: 15 * time.Second, grace: 5 * time.Second, poll: 2 * time.Second,
		firstBackoff: time.Second, longestBackoff: time.Hour,
		keepFinished: 24 * time.Hour, keepDead: 30 * 24 * time.Hour,
		logger: slog.Default(),
	}
}

func require(ok bool, cause string) {
	if !ok {
		panic("durable: " + cause)
	}
}

// WithWorkers runs at most n jobs at once in this process; 100 unless set. A kind
// whose [Policy] gives it workers of its own does not count against n.
func WithWorkers(n int) Option {
	require(n > 0, "non-positive number of workers")
	return func(c *config) { c.workers = n }
}

// WithLease sets how long a worker's jobs stay its own after it was last heard
// from; 15 s unless set, and from 100 ms to a day. A short lease brings a dead
// worker's jobs back sooner, and a long one rides out a longer stall or outage.
// It does not limit how long a job may run.
func WithLease(d time.Duration) Option {
	require(d >= 100*time.Millisecond && d <= store.MaxLease, "lease outside 100ms to 24h")
	return func(c *config) { c.lease = d }
}

// WithGrace sets how long running jobs may carry on once Run's context has
// ended; 5 s unless set. That leaves time to stop them and store their outcomes
// before a supervisor such as Docker kills the process, 10 s after its signal.
func WithGrace(d time.Duration) Option {
	require(d >= 0, "negative grace period")
	return func(c *config) { c.grace = d }
}

// WithMaxAttempts sets the attempts of a job that does not set its own; 20
// unless set.
func WithMaxAttempts(n int) Option {
	require(n > 0, "non-positive number of attempts")
	return func(c *config) { c.maxAttempts = n }
}

// WithMaxCrashes makes a job dead once n workers have vanished or lost their
// lease while running it; 5 unless set. It holds for the kinds that this queue
// handles, whichever worker finds the job. If a kind's workers differ, the largest
// holds.
//
// The nearer a job is to n, the fewer other such jobs run beside it, and on its
// last chance none does. So unless n is 1, a job that kills workers dies alone.
func WithMaxCrashes(n int) Option {
	require(n > 0, "non-positive number of crashes")
	return func(c *config) { c.maxCrashes = n }
}

// WithBackoff sets the pause before a retry. It is random within the upper half
// of a ceiling that starts at first and doubles up to longest; 1 s and an hour
// unless set.
func WithBackoff(first, longest time.Duration) Option {
	require(first > 0, "non-positive backoff")
	require(longest >= first, "longest backoff is shorter than the first")
	return func(c *config) { c.firstBackoff, c.longestBackoff = first, longest }
}

// WithRetention sets how long done and canceled jobs are kept, and how long
// dead ones; a day and 30 days unless set. It is stored with the kinds that this
// queue handles, and other queues heed it even while this one is down. If a kind's
// workers differ, the longest holds. It also applies to kinds that no queue has
// ever handled.
func WithRetention(finished, dead time.Duration) Option {
	require(finished >= 0 && dead >= 0, "negative retention")
	return func(c *config) { c.keepFinished, c.keepDead = finished, dead }
}

// WithPoll sets how often an idle queue looks for jobs that the store did not
// announce; 2 s unless set, and at most 5 minutes. It matters under [PollOnly],
// and while PostgreSQL's notifications are lost. A job that has been seen starts
// on time whatever the poll.
func WithPoll(d time.Duration) Option {
	require(d > 0 && d <= store.Horizon/2, "poll outside 0 to 5m")
	return func(c *config) { c.poll = d }
}

// WithLogger sets where failed jobs and trouble with the store are logged;
// [slog.Default] unless set. Keys and payloads are never logged.
func WithLogger(l *slog.Logger) Option {
	require(l != nil, "nil logger")
	return func(c *config) { c.logger = l }
}

// WithMiddleware wraps every handler in m, which is called once for each kind,
// by [Queue.Handle]. The first middleware given is the outermost.
func WithMiddleware(m func(next Handler) Handler) Option {
	require(m != nil, "nil middleware")
	return func(c *config) { c.middleware = &middleware{wrap: m, outer: c.middleware} }
}

// A StoreOption configures a [Store] as it is opened.
type StoreOption func(*storeConfig)

type storeConfig = store.Config

// WithMaxPayload refuses payloads and results of over n bytes; 1 MiB unless set, and
// at most 256 MiB.
func WithMaxPayload(n int) StoreOption {
	require(n > 0 && n <= 256<<20, "payload limit outside 1 byte to 256 MiB")
	return func(c *storeConfig) { c.MaxPayload = n }
}

// MustExist keeps opening from changing any table. It fails with [ErrNoQueue] unless
// the database holds a queue, and with [ErrOldFormat] if that needs an upgrade.
func MustExist() StoreOption {
	return func(c *storeConfig) { c.MustExist = true }
}

// ReadOnly is [MustExist] for a store that must not be written at all, such as a
// backup. Every call that would change it fails.
func ReadOnly() StoreOption {
	return func(c *storeConfig) { c.MustExist, c.ReadOnly = true, true }
}

// PollOnly leaves a queue to find other processes' jobs by [WithPoll] alone. On
// PostgreSQL the store does not LISTEN, and on SQLite it does not watch the file.
func PollOnly() StoreOption {
	return func(c *storeConfig) { c.PollOnly = true }
}

// WithoutNotify keeps a PostgreSQL store from announcing the jobs that are
// enqueued through it. PostgreSQL commits the transactions that use NOTIFY one at
// a time, which caps an application that enqueues within many of its own. Workers
// then find those jobs by [WithPoll]. It changes nothing on SQLite.
func WithoutNotify() StoreOption {
	return func(c *storeConfig) { c.NoNotify = true }
}
