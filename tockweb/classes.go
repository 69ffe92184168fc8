package tockweb

// A classRow compares the CPU time that a class got with what its weight gives it.
// Both are shares among the classes on the page that have the same scheduler.
type classRow struct {
	Name, URL        string
	Weight           int
	Pending, Running int

	Idle           bool    // it had no work, and so no claim to a share
	Used, ByWeight float64 // from 0 to 1
}

func (r *request) classesOf(scheduler string) []classRow {
	var (
		rows           []classRow
		slots, weights float64
	)
	for _, s := range r.sourcesOf(classType) {
		if s.name != scheduler {
			continue
		}
		t := r.timelines[s]
		row := classRow{Name: s.className, URL: s.url(), Weight: s.class.Weight(), Pending: t.now.pending, Running: t.now.running}
		if used := t.last(rateSpan).rate(slotsCounter); used > 0 {
			row.Used = used
		}
		if row.Idle = row.Used == 0 && row.Pending+row.Running == 0; !row.Idle {
			row.ByWeight = float64(row.Weight)
		}
		slots, weights = slots+row.Used, weights+row.ByWeight
		rows = append(rows, row)
	}
	for i := range rows {
		if slots > 0 {
			rows[i].Used /= slots
		}
		if weights > 0 {
			rows[i].ByWeight /= weights
		}
	}
	return rows
}
