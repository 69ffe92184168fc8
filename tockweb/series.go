package tockweb

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"
	"weak"

	"github.com/tocklib/tock/sched"
)

// A seriesList lists the series of a group, and numbers them: their names may be
// empty, or the same.
type seriesList struct {
	group *sched.Group
	cache *cache[struct{}, []series]

	// Only list uses these, and the cache makes one call of it at a time.
	ids    map[weak.Pointer[sched.Series]]int64
	lastID int64
}

// A series is one series of a group at one instant.
type series struct {
	sched.SeriesStatus
	id     int64
	handle *sched.Series
	group  *Source
}

func newSeriesList(group *Source, g *sched.Group) *seriesList {
	l := &seriesList{group: g}
	l.cache = newCache(1, func(context.Context, struct{}) ([]series, error) { return l.list(group), nil })
	return l
}

func (l *seriesList) list(group *Source) (all []series) {
	ids := make(map[weak.Pointer[sched.Series]]int64, len(l.ids))
	for handle := range l.group.AllSeries() {
		key := weak.Make(handle)
		id, known := l.ids[key]
		if !known {
			l.lastID++
			id = l.lastID
		}
		ids[key] = id
		all = append(all, series{handle.Status(), id, handle, group})
	}
	l.ids = ids
	return all
}

func (r *request) seriesOf(group *Source) []series {
	return group.series.cache.get(r.Context(), struct{}{}, readTimeout).Value
}

// Label is what the page calls the series.
func (s series) Label() string {
	if s.Name == "" {
		return fmt.Sprint("unnamed series ", s.id)
	}
	return s.Name
}

// HasOutcome reports whether a run has finished.
func (s series) HasOutcome() bool { return s.Runs > uint64(s.Running) }

// Failed reports whether the latest run to finish failed. A template cannot tell
// from LastErr, because it takes a typed nil for false.
func (s series) Failed() bool { return s.LastErr != nil }

// state returns the one word that best describes the series. It is skipping if it
// has skipped an instant since its latest run began, or within the last minute.
func (s series) state() string {
	switch {
	case s.Paused:
		return "paused"
	case s.Failed():
		return "failing"
	case s.LastSkip.After(s.LastStart) || time.Since(s.LastSkip) < time.Minute:
		return "skipping"
	case s.Running > 0:
		return "running"
	}
	return "scheduled"
}

// link returns the address of a route about the series. It has the name too, so
// that a tab left open across a restart cannot reach another series by its number.
func (s series) link(route string, more ...string) string {
	return link(route, append([]string{"group", s.group.name, "id", strconv.FormatInt(s.id, 10), "name", s.Name}, more...)...)
}

type seriesRow struct {
	series
	Group             anchor
	URL, State, Error string
	Buttons           []button
}

func (r *request) seriesRow(s series) seriesRow {
	row := seriesRow{series: s, Group: anchor{s.group.name, s.group.url()}, URL: s.link("series"), State: s.state(), Error: messageOf(s.LastErr)}
	if r.handler.allowActions {
		toggle := button{"Pause", s.link("pause-series", "back", r.here())}
		if s.Paused {
			toggle = button{"Resume", s.link("resume-series", "back", r.here())}
		}
		row.Buttons = []button{toggle, {"Run now", s.link("run-series", "back", r.here())}}
	}
	return row
}

// series returns the series that the request names, as it is now.
func (r *request) series() (series, error) {
	group, err := r.source(groupType, "group")
	if err != nil {
		return series{}, err
	}
	id, err := r.id()
	if err != nil {
		return series{}, err
	}
	all := r.seriesOf(group)
	i := slices.IndexFunc(all, func(s series) bool { return s.id == id && s.Name == r.query.Get("name") })
	if i < 0 {
		return series{}, refuse(http.StatusNotFound, "The group %s has no such series. It may have ended.", quoted(group.name))
	}
	s := all[i]
	s.SeriesStatus = s.handle.Status()
	return s, nil
}

func (r *request) seriesScreen() (screen, error) {
	s, err := r.series()
	if err != nil {
		return screen{}, err
	}
	row := r.seriesRow(s)
	return screen{Template: "series", View: row, Title: s.Label(), Type: "Series", Parent: []anchor{row.Group}, Live: true}, nil
}
