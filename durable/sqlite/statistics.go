package sqlite

// The application may run ANALYZE or PRAGMA optimize while the queue is nearly empty.
// SQLite then believes that reading a whole table is cheaper than finding rows by their
// keys, however the table grows. A statement can insist on any index but a primary key,
// so the store deletes the statistics of its tables instead.

// dropStatistics deletes any statistics of the store's tables, within a transaction.
// This connection reads the rest again at once, and the others do when they see that
// the schema has changed.
func (s *session) dropStatistics() error {
	const (
		analyzed = `SELECT count(*) FROM sqlite_schema WHERE name = 'sqlite_stat1'`
		ours     = `SELECT count(*) FROM sqlite_stat1 WHERE tbl GLOB 'tock_*'`
		drop     = `
			DELETE FROM sqlite_stat1 WHERE tbl GLOB 'tock_*';
			ANALYZE sqlite_schema;
			CREATE VIEW tock_reload AS SELECT 1;
			DROP VIEW tock_reload`
	)
	for _, query := range []string{analyzed, ours} {
		var found bool
		if err := s.get(query, nil, &found); err != nil || !found {
			return err
		}
	}
	return s.exec(drop, nil)
}

// checkStatistics runs at the start of each transaction. It drops statistics if another
// connection has committed since the last check, and returns the data version to note
// once the transaction has been committed.
func (w *writer) checkStatistics() (version int64, err error) {
	if err = w.get(`PRAGMA data_version`, nil, &version); err == nil && version != w.checkedVersion {
		err = w.dropStatistics()
	}
	return version, err
}
