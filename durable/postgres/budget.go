package postgres

import "time"

// PostgreSQL keeps the index entries of old row versions until it vacuums, and
// cannot even mark them as dead while any older transaction is open. A queue
// leaves such entries at the very start of its indexes, where a search begins.
//
// So the searches of a worker go on from where the last one ended, and go back to
// the start only as often as they can afford to. What that costs is counted by
// the server, in index entries and pages. Elapsed time would count delays of
// the network and the scheduler too.

const (
	entryCost = 250 * time.Nanosecond // with the visit to its row
	pageCost  = 3 * time.Microsecond
	// A probe, which descends an index, reads about this many pages.
	probePages = 4

	// A search that wastes less than this may be repeated at once.
	freeCost = 500 * time.Microsecond
	// Any other takes no more than one part in this many of the time.
	budgetShare = 20
)

// A budget spaces the repeats of a search by a multiple of its cost.
type budget struct {
	notBefore time.Time // zero if the last search was free
}

func (b budget) allows(now time.Time) bool { return !now.Before(b.notBefore) }

// costly reports whether the last search had to be paid for.
func (b budget) costly() bool { return !b.notBefore.IsZero() }

func (b *budget) spend(cost time.Duration, now time.Time) {
	b.notBefore = time.Time{}
	if cost > freeCost {
		b.notBefore = now.Add(cost * budgetShare)
	}
}

// A meter counts what some statements read from the indexes of a table.
type meter struct {
	before, after struct{ entries, pages int64 }
}

// around returns statements between two readings of the meter.
func (m *meter) around(table string, statements ...statement) []statement {
	const read = `SELECT sum(pg_stat_get_xact_tuples_returned(indexrelid))::bigint, sum(pg_stat_get_xact_blocks_fetched(indexrelid))::bigint
		FROM pg_index WHERE indrelid = @table::text::regclass`
	all := make([]statement, 0, len(statements)+2)
	all = append(all, query(read, args{"table": table}).into(&m.before.entries, &m.before.pages))
	all = append(all, statements...)
	return append(all, query(read, args{"table": table}).into(&m.after.entries, &m.after.pages))
}

// waste returns the cost of what was read beyond the probes and rows that the
// statements needed.
func (m *meter) waste(probes, rows int) time.Duration {
	entries := m.after.entries - m.before.entries - int64(rows)
	pages := m.after.pages - m.before.pages - int64(probes)*probePages
	return time.Duration(max(entries, 0))*entryCost + time.Duration(max(pages, 0))*pageCost
}
