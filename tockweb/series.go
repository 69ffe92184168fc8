package tockweb

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/tocklib/tock/internal/display"
)

type seriesRow struct {
	item
	Status series
	group  *Source
	r      *request
}

var seriesList = listing[*seriesRow]{
	route: "all-series", noun: "series", nameLabel: "Series", hasButtons: true,
	columns: []column[*seriesRow]{
		{"Next run", "", leastFirst(func(s *seriesRow) int64 { return soonness(s.Status.Next) })},
		{"Last run", "", mostFirst(func(s *seriesRow) int64 { return s.Status.LastStart.UnixMilli() })},
		numberColumn("Runs", func(s *seriesRow) uint64 { return s.Status.Runs }),
		numberColumn("Failed", func(s *seriesRow) uint64 { return s.Status.Failures }),
		numberColumn("Skipped", func(s *seriesRow) uint64 { return s.Status.Skipped }),
		{"Last failure", "wide", mostFirst(func(s *seriesRow) int64 { return s.Status.LastFailure.At.UnixMilli() })},
	},
	none: "There are no series. Those made with Group.Repeat appear here until they end.",
}

// soonness orders times from the soonest, and puts the zero time last.
func soonness(t time.Time) int64 {
	if t.IsZero() {
		return math.MaxInt64
	}
	return t.UnixMilli()
}

func (s series) label() string {
	if s.Name == "" {
		return fmt.Sprint("unnamed ", s.mark.id)
	}
	return s.Name
}

// HasOutcome reports whether a run has finished.
func (s series) HasOutcome() bool { return s.Runs > uint64(s.Running) }

// Failed reports whether the latest run to finish failed. A template cannot tell
// from LastErr, because it takes a typed nil for false.
func (s series) Failed() bool { return s.LastErr != nil }

// isFailing counts a run that is still being retried too.
func (s series) isFailing() bool { return s.FailuresInARow > 0 }

// RunningFor is how long the present run has taken.
func (s series) RunningFor() time.Duration {
	if s.RunningSince.IsZero() {
		return 0
	}
	return time.Since(s.RunningSince)
}

func (s series) states(limits Thresholds) []state {
	otherwise := scheduled
	if s.Running > 0 {
		otherwise = running
	}
	return statesThatHold([stateCount]bool{
		overdue:     s.Overdue > max(limits.Lateness, limits.Lag),
		failing:     s.isFailing(),
		longRunning: s.RunningFor() > limits.Running,
		skipping:    !s.Paused && (s.LastSkip.After(s.LastStart) || time.Since(s.LastSkip) < time.Minute),
		paused:      s.Paused,
	}, otherwise)
}

// link returns the address of a route about the series. It has the name too, so
// that a tab left open across a restart cannot reach another series by its number.
func (s series) link(route string, group *Source) string {
	return link(route, "group", inLink(group.name), "id", strconv.FormatInt(s.mark.id, 10), "name", inLink(s.Name))
}

func (r *request) seriesRow(group *Source, s series) *seriesRow {
	return &seriesRow{item{Name: s.label(), URL: s.link("series", group), States: s.states(r.handler.thresholds)}, s, group, r}
}

func (r *request) seriesRows(groups ...*Source) []*seriesRow {
	return rowsOfEach(groups, func(group *Source) []*seriesRow {
		return mapped(r.contentsOf(group).series, func(s series) *seriesRow { return r.seriesRow(group, s) })
	})
}

// Problems implements troubled.
func (row *seriesRow) Problems() []*problem {
	s, rep := row.Status, reporter{"series", "The series ", row.Name, row.group.name, row.URL}
	return problemPerState(row.States, func(st state) *problem {
		switch st {
		case overdue:
			return rep.problem(st, " is overdue", "A run has waited "+formatDuration(s.Overdue)+" to start").sized(s.Overdue.Seconds())
		case failing:
			detail := plural(s.FailuresInARow, "failure") + " in a row"
			return rep.problem(st, " is failing", detail).because(display.Message(s.LastFailure.Err)).sized(float64(s.FailuresInARow))
		case longRunning:
			return rep.problem(st, " has a long run in progress", "It started "+formatRelative(s.RunningSince)).sized(s.RunningFor().Seconds())
		case skipping:
			detail := formatCount(s.Skipped) + " skipped so far"
			if s.Running > 0 {
				detail += "; this run has taken " + formatDuration(s.RunningFor())
			}
			return rep.problem(st, " is skipping runs", detail).sized(float64(s.Skipped))
		case paused:
			return rep.problem(st, " is paused", "It starts no run until it is resumed")
		}
		return nil
	})
}

// Buttons returns the actions on the series.
func (row *seriesRow) Buttons() []button {
	s := row.Status
	toggle := row.r.offer("Pause", s.link("pause-series", row.group), "")
	if s.Paused {
		toggle = row.r.offer("Resume", s.link("resume-series", row.group), "")
	}
	s.mark.mu.Lock()
	defer s.mark.mu.Unlock()
	return append(toggle, row.r.offer("Run now", s.link("run-series", row.group), s.version())...)
}

// version changes with each run that starts or is asked for, and with a pause. The
// caller holds the mark's lock.
func (s series) version() string { return fmt.Sprint(max(s.Runs, s.mark.promised), "-", s.Paused) }

// series returns the series that the request names, as it is now.
func (r *request) series() (*Source, series, error) {
	group, err := r.source(groupType, "group")
	if err != nil {
		return nil, series{}, err
	}
	id, err := r.id()
	if err != nil {
		return nil, series{}, err
	}
	all := r.contentsOf(group).series
	i := slices.IndexFunc(all, func(s series) bool { return s.mark.id == id && inLink(s.Name) == r.query.Get("name") })
	if i < 0 {
		return nil, series{}, refuse(http.StatusNotFound, "The group %s has no such series. It may have ended.", quoted(group.name))
	}
	s := all[i]
	s.SeriesStatus = s.handle.Status()
	return group, s, nil
}

func (r *request) seriesScreen() (screen, error) {
	group, s, err := r.series()
	if err != nil {
		return screen{}, err
	}
	parents := []anchor{group.anchor(), {"Series", link("all-series", "group", inLink(group.name))}}
	return screen{Template: "series", View: r.seriesRow(group, s), Title: s.label(), Type: "Series", Parent: parents, Live: true}, nil
}

func (r *request) allSeriesScreen() (screen, error) {
	groups, err := r.someSources(groupType, "group")
	if err != nil {
		return screen{}, err
	}
	return seriesList.screen(r, r.seriesRows(groups...), "group", r.query.Get("group"))
}

// onSeries calls do with the series as it is now, while no other action can change it.
func (r *request) onSeries(do func(s series, name string) (string, error)) (string, error) {
	group, s, err := r.series()
	if err != nil {
		return "", err
	}
	defer group.group.cache.invalidate()
	s.mark.mu.Lock()
	defer s.mark.mu.Unlock()
	s.SeriesStatus = s.handle.Status()
	return do(s, quoted(shortName(s.label())))
}

func (r *request) pauseSeries(context.Context) (string, error) {
	return r.onSeries(func(s series, name string) (string, error) {
		if s.Paused {
			return "", changed("The series %s is already paused.", name)
		}
		s.handle.Pause()
		return fmt.Sprintf("Paused the series %s in this process. A run in progress goes on.", name), nil
	})
}

func (r *request) resumeSeries(context.Context) (string, error) {
	return r.onSeries(func(s series, name string) (string, error) {
		if !s.Paused {
			return "", changed("The series %s is no longer paused.", name)
		}
		s.handle.Resume()
		return fmt.Sprintf("Resumed the series %s.", name), nil
	})
}

func (r *request) runSeries(context.Context) (string, error) {
	return r.onSeries(func(s series, name string) (string, error) {
		if err := r.checkVersion(s.version(), "The series %s has been run, paused or resumed since it was shown.", name); err != nil {
			return "", err
		}
		if !s.handle.RunNow() {
			return "", changed("The series %s has a run in progress, or has ended.", name)
		}
		s.mark.promised = max(s.Runs, s.mark.promised) + 1
		return fmt.Sprintf("Asked for a run of the series %s. Its schedule is unchanged.", name), nil
	})
}
