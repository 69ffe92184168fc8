package sqlite

import "errors"

// fewJobs is the size of tock_jobs below which its statistics are not kept.
//
// ANALYZE or PRAGMA optimize may run while the queue is nearly empty. SQLite then
// believes that reading the whole table is cheaper than finding a row by its ID,
// however the table grows. A statement can insist on any index but that of IDs,
// so the store deletes those statistics instead.
const fewJobs = 100

// hasBadStatistics reports whether the file's statistics count few jobs.
func (s *session) hasBadStatistics() (bad bool, err error) {
	const (
		analyzed = `SELECT count(*) FROM sqlite_schema WHERE name = 'sqlite_stat1'`
		few      = `SELECT coalesce(max(CAST(stat AS INTEGER)) < ?, FALSE) FROM sqlite_stat1 WHERE tbl = 'tock_jobs'`
	)
	if err = s.get(analyzed, nil, &bad); err == nil && bad {
		err = s.get(few, []any{fewJobs}, &bad)
	}
	return bad, err
}

// dropBadStatistics deletes statistics that count few jobs, within a transaction.
// This connection reads the rest again at once, and the others do when they see
// that the schema has changed.
func (s *session) dropBadStatistics() error {
	if bad, err := s.hasBadStatistics(); err != nil || !bad {
		return err
	}
	return errors.Join(
		s.exec(`DELETE FROM sqlite_stat1 WHERE tbl = 'tock_jobs'`),
		s.exec(`ANALYZE sqlite_schema`),
		s.exec(`CREATE VIEW tock_reload AS SELECT 1; DROP VIEW tock_reload`))
}

// checkStatistics runs at the start of each transaction. It drops bad statistics
// if another connection has committed since the last check, and returns the data
// version to note once the transaction has been committed.
func (w *writer) checkStatistics() (version int64, err error) {
	if err = w.get(`PRAGMA data_version`, nil, &version); err == nil && version != w.checkedVersion {
		err = w.dropBadStatistics()
	}
	return version, err
}
