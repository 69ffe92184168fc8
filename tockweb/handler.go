package tockweb

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"
)

// A Handler serves the page. Mount it on any path that ends in a slash, with or
// without [http.StripPrefix]: its links are relative, and it looks only at the
// last element of a request's path. Make one with [New]. It is safe for
// concurrent use.
type Handler struct {
	options
	presses presses

	mu      sync.Mutex
	sources []*Source // replaced on every change, so that a request can keep it
}

var _ http.Handler = (*Handler)(nil)

// New returns a Handler that shows nothing until [Handler.Add] is called.
func New(opts ...Option) *Handler {
	h := &Handler{options: options{thresholds: Thresholds{}.withDefaults()}}
	for _, opt := range opts {
		require(opt != nil, "nil Option")
		opt(&h.options)
	}
	return h
}

// Add puts sources on the page, which keeps them from being garbage collected
// until they are removed. It may be called while the page is served. It panics,
// and adds none, if two sources of one type would have the same name.
func (h *Handler) Add(sources ...*Source) {
	h.mu.Lock()
	defer h.mu.Unlock()
	all := slices.Clone(h.sources)
	for _, s := range sources {
		require(s != nil && s.typ != nil, "nil or zero Source")
		if slices.ContainsFunc(all, func(other *Source) bool { return other.sourceID == s.sourceID }) {
			panic(fmt.Sprintf("tockweb: the %s %q is already on the page", s.typ.page, s.label()))
		}
		all = append(all, s)
	}
	slices.SortStableFunc(all, func(a, b *Source) int {
		return slices.Index(sourceTypes, a.typ) - slices.Index(sourceTypes, b.typ)
	})
	h.sources = all
}

// Remove takes s off the page, if it is there.
func (h *Handler) Remove(s *Source) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.sources = slices.DeleteFunc(slices.Clone(h.sources), func(other *Source) bool { return other == s })
}

func (h *Handler) currentSources() []*Source {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.sources
}

// An Option configures a [Handler].
type Option func(*options)

type options struct {
	allowActions bool
	title        string
	thresholds   Thresholds
}

// AllowActions lets whoever can reach the page retry, cancel, abort and delete
// jobs, pause, hold and limit kinds and tenants, and pause and run series.
func AllowActions() Option { return func(o *options) { o.allowActions = true } }

// WithTitle names the service or process on every screen and in the browser's tab.
func WithTitle(title string) Option { return func(o *options) { o.title = title } }

// Thresholds say how much is too much. Whatever passes one is listed as a problem
// on the first screen. A zero field keeps its default.
type Thresholds struct {
	Lag      time.Duration // the wait of a due job, or of a task for its key's limit or for the CPU; 1 minute
	Running  time.Duration // one run of a job or series; 10 minutes
	Lateness time.Duration // of a wheel, Timeouts or group: the 99th percentile, or what is most overdue; 100 ms
	Retrying int           // failing jobs of a kind, or failing tasks of a group or work queue; 0
}

// WithThresholds sets the thresholds. It panics if one is negative.
func WithThresholds(t Thresholds) Option {
	require(min(t.Lag, t.Running, t.Lateness) >= 0 && t.Retrying >= 0, "negative threshold")
	return func(o *options) { o.thresholds = t.withDefaults() }
}

func (t Thresholds) withDefaults() Thresholds {
	return Thresholds{
		Lag:      cmp.Or(t.Lag, time.Minute),
		Running:  cmp.Or(t.Running, 10*time.Minute),
		Lateness: cmp.Or(t.Lateness, 100*time.Millisecond),
		Retrying: t.Retrying,
	}
}

func require(ok bool, misuse string) {
	if !ok {
		panic("tockweb: " + misuse)
	}
}
