package tockweb

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/tocklib/tock/internal/display"
)

// A classRow compares the CPU time that a class got with what its weight gives it.
type classRow struct {
	item
	Weight, Pending, Running int
	Overdue                  time.Duration

	// Share is of all that its scheduler ran, in classes that are not on the page too.
	// ByWeight is what the share would be if the busy classes on the page divided theirs
	// by weight. They are NaN until there is something to measure.
	Share, ByWeight float64
	largest         float64 // of those figures among the scheduler's classes
}

var classList = listing[*classRow]{
	route: "classes", noun: "classes", nameLabel: "Class",
	columns: []column[*classRow]{
		{"Share", "wide", byShare},
		numberColumn("Weight", func(c *classRow) int { return c.Weight }),
		numberColumn("Running", func(c *classRow) int { return c.Running }),
		numberColumn("Pending", func(c *classRow) int { return c.Pending }),
		numberColumn("Longest wait", func(c *classRow) time.Duration { return c.Overdue }),
	},
	busiest: byShare,
	none:    "No class has been added to this page.",
}

var byShare = mostFirst(func(c *classRow) float64 { return c.Share })

// Idle reports whether the class had no work, and so no claim to a share.
func (c *classRow) Idle() bool { return !(c.Share > 0) && c.Pending+c.Running == 0 }

// Bar returns the length to draw a share with. The largest fills the bar, so that 500
// equal shares can still be compared.
func (c *classRow) Bar(share float64) string {
	if !(share > 0) {
		return "0%"
	}
	return fmt.Sprintf("%.1f%%", 100*share/c.largest)
}

// schedulerNames returns the names that the page's classes have for their schedulers.
func (r *request) schedulerNames() (names []string) {
	for _, s := range r.sourcesOf(classType) {
		if !slices.Contains(names, s.name) {
			names = append(names, s.name)
		}
	}
	return names
}

func (r *request) classRows(schedulers ...string) (all []*classRow) {
	for _, scheduler := range schedulers {
		rows := r.classesOf(scheduler)
		if len(schedulers) > 1 {
			for _, row := range rows {
				row.Note = scheduler
			}
		}
		all = append(all, rows...)
	}
	return all
}

func (r *request) classesOf(scheduler string) (rows []*classRow) {
	var shares, weights, largest float64
	for _, s := range r.sourcesOf(classType) {
		if s.name != scheduler {
			continue
		}
		t := r.timelines[s]
		row := &classRow{
			item:   item{Name: s.className, URL: s.url(), States: mapped(r.ownProblems(s), (*problem).State)},
			Weight: s.class.Weight(), Pending: t.now.pending, Running: t.now.running, Overdue: t.now.overdue,
			Share: r.shareOf(s), ByWeight: math.NaN(),
		}
		if slices.Sort(row.States); len(row.States) == 0 {
			row.States = []state{activeIf(!row.Idle())}
		}
		if !row.Idle() && !math.IsNaN(row.Share) {
			shares, weights = shares+row.Share, weights+float64(row.Weight)
		}
		rows = append(rows, row)
	}
	for _, row := range rows {
		if !row.Idle() && !math.IsNaN(row.Share) {
			row.ByWeight = shares * float64(row.Weight) / weights
			largest = max(largest, row.Share, row.ByWeight)
		}
	}
	for _, row := range rows {
		row.largest = largest
	}
	return rows
}

// shareOf is NaN if the class's scheduler has run nothing lately.
func (r *request) shareOf(class *Source) float64 {
	recent := r.timelines[class].last(rateSpan)
	return min(recent.rate(slotsCounter)/recent.rate(schedulerSlotsCounter), 1)
}

func (r *request) classPreview(scheduler string) table[*classRow] {
	t := classList.preview(r, r.classesOf(scheduler), "", "scheduler", inLink(scheduler))
	t.Title = "CPU shares in " + shortName(scheduler)
	return t
}

func (r *request) classesScreen() (screen, error) {
	names, wanted := r.schedulerNames(), r.query.Get("scheduler")
	if wanted != "" {
		if names = slices.DeleteFunc(names, func(name string) bool { return inLink(name) != wanted }); len(names) == 0 {
			return screen{}, refuse(http.StatusNotFound, "This page has no classes of a scheduler named %s.", quoted(display.Shorten(wanted, maxQuoted)))
		}
	}
	if len(names) == 1 {
		r.subject = r.schedulerNamed(names[0])
	}
	return classList.screen(r, r.classRows(names...), "scheduler", wanted)
}

// schedulerNamed returns nil if only the scheduler's classes are on the page.
func (r *request) schedulerNamed(name string) *Source {
	for _, s := range r.sourcesOf(schedulerType) {
		if s.name == name {
			return s
		}
	}
	return nil
}
