package tockprom

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
)

const defaultLabelLimit = 100

const (
	otherLabel   = "(other)" // stands for all the names that have no label value of their own
	unnamedLabel = "(unnamed)"
)

// A labelSet bounds the values of a label. A name keeps its place for as long as
// every scrape has it, so series do not come and go as their figures change.
type labelSet struct {
	limit int

	mu    sync.Mutex
	named map[string]bool // replaced, never changed
}

// assign takes a scrape's names, with those that most deserve a free place first,
// and returns a function that gives each its label value.
func (l *labelSet) assign(names []string) (labelOf func(name string) string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	named := map[string]bool{}
	for _, name := range names {
		if l.named[name] {
			named[name] = true
		}
	}
	for _, name := range names {
		if len(named) < l.limit {
			named[name] = true
		}
	}
	l.named = named
	return func(name string) string {
		if named[name] {
			return name
		}
		return otherLabel
	}
}

// bound returns figures by label value. The largest are the first to get one of their
// own, and the rest are reported as the largest among them.
func (l *labelSet) bound(figures by) by {
	names := slices.SortedFunc(maps.Keys(figures), func(a, b string) int {
		return cmp.Or(cmp.Compare(figures[b], figures[a]), cmp.Compare(a, b))
	})
	labelOf, bounded := l.assign(names), by{}
	for name, figure := range figures {
		bounded.raise(cmp.Or(strings.ToValidUTF8(labelOf(name), "\ufffd"), unnamedLabel), figure)
	}
	return bounded
}
