package tockweb

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/tocklib/tock/internal/display"
	"github.com/tocklib/tock/sched"
)

// Of the keys that hold back the most tasks, this many are judged, and this many are listed.
const heldKeysRead, heldKeysShown = 1000, 20

// A groupReader reads what a group holds, which takes time in proportion to its size.
type groupReader struct {
	group *sched.Group
	cache *cache[struct{}, groupContents]

	// Only read uses these, and the cache makes one call of it at a time.
	marks  map[weak.Pointer[sched.Series]]*seriesMark
	lastID int64
}

type groupContents struct {
	series     []series
	workQueues []sched.WorkQueueStats
	heldKeys   []sched.HeldKey
}

// A series is one series of a group at one instant.
type series struct {
	sched.SeriesStatus
	handle *sched.Series
	mark   *seriesMark
}

// A seriesMark is what the page remembers of a series.
type seriesMark struct {
	id int64 // since names may be empty, or the same

	mu       sync.Mutex // held during an action
	promised uint64     // what Runs will be once the latest Run now has started
}

func newGroupReader(g *sched.Group) *groupReader {
	reader := &groupReader{group: g}
	reader.cache = newCache(1, reader.read)
	return reader
}

func (g *groupReader) read(context.Context, struct{}) (groupContents, error) {
	contents := groupContents{workQueues: g.group.WorkQueues(), heldKeys: g.group.MostHeld(heldKeysRead)}
	marks := make(map[weak.Pointer[sched.Series]]*seriesMark, len(g.marks))
	for handle := range g.group.AllSeries() {
		key := weak.Make(handle)
		if marks[key] = g.marks[key]; marks[key] == nil {
			g.lastID++
			marks[key] = &seriesMark{id: g.lastID}
		}
		contents.series = append(contents.series, series{handle.Status(), handle, marks[key]})
	}
	g.marks = marks
	return contents, nil
}

func (r *request) contentsOf(group *Source) groupContents {
	return group.group.cache.get(r.Context(), struct{}{}, readTimeout).Value
}

// groupProblems returns those of a group's series, work queues and limits.
func (r *request) groupProblems(group *Source) []*problem {
	found, contents, limits := problemsOf(r.seriesRows(group)), r.contentsOf(group), r.handler.thresholds
	for i, q := range contents.workQueues {
		if q.Failing > limits.Retrying {
			rep := reporter{"work queues", "The work queue ", workQueueName(q, i), group.name, group.url() + "#work-queues"}
			detail := plural(q.Failing, "key") + " waiting for another attempt"
			found = append(found, rep.problem(failing, " is failing", detail).because(display.Message(q.LastFailure.Err)).sized(float64(q.Failing)))
		}
	}
	for _, k := range contents.heldKeys {
		if k.Wait > limits.Lag {
			rep := reporter{"keys", "The key ", k.Key, group.name, group.url() + "#held-keys"}
			detail := fmt.Sprintf("%s held by the limiter %s", plural(k.Held, "task"), quoted(shortName(k.Limiter)))
			found = append(found, rep.problem(lagging, " is "+formatDuration(k.Wait)+" behind", detail).sized(k.Wait.Seconds()))
		}
	}
	return found
}

// failureIsReported reports whether a group's latest failure is that of a series or
// work queue that is listed as failing, so that the group need not be too.
func (r *request) failureIsReported(group *Source, f sched.Failure) bool {
	contents := r.contentsOf(group)
	return f.Name != "" && (slices.ContainsFunc(contents.series, func(s series) bool { return s.Name == f.Name && s.isFailing() }) ||
		slices.ContainsFunc(contents.workQueues, func(q sched.WorkQueueStats) bool {
			return q.Name == f.Name && q.Failing > r.handler.thresholds.Retrying
		}))
}

func workQueueName(q sched.WorkQueueStats, index int) string {
	if q.Name == "" {
		return fmt.Sprint("unnamed ", index+1)
	}
	return q.Name
}

// describeFailure returns the message of a failure, after the name of its task if that has one.
func describeFailure(f sched.Failure) string {
	if f.Name == "" {
		return display.Message(f.Err)
	}
	return shortName(f.Name) + ": " + display.Message(f.Err)
}

type groupView struct {
	Series     table[*seriesRow]
	WorkQueues []sched.WorkQueueStats
	HeldKeys   []sched.HeldKey
	Failure    sched.Failure
}

func (r *request) groupView(group *Source) *groupView {
	contents := r.contentsOf(group)
	view := &groupView{
		Series:   seriesList.preview(r, r.seriesRows(group), "", "group", inLink(group.name)),
		HeldKeys: slices.Clone(contents.heldKeys), Failure: r.timelines[group].now.lastFailure,
	}
	// Those that are problems come first, so that their links lead to them.
	slices.SortStableFunc(view.HeldKeys, mostFirst(func(k sched.HeldKey) time.Duration { return max(k.Wait, r.handler.thresholds.Lag) }))
	view.HeldKeys = first(heldKeysShown, view.HeldKeys)
	for i, q := range contents.workQueues {
		q.Name = workQueueName(q, i)
		view.WorkQueues = append(view.WorkQueues, q)
	}
	slices.SortStableFunc(view.WorkQueues, mostFirst(func(q sched.WorkQueueStats) int { return q.Failing }))
	return view
}
