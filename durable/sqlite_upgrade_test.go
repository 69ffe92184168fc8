package durable_test

import (
	"context"
	"os"
	"testing"

	"github.com/tocklib/tock/durable/sqlite"
)

// stallUpgrade makes the last statement of an upgrade run without end. By then it
// has written more than SQLite's cache holds, so its pages are in the log.
func stallUpgrade(db database) {
	db.exec(`CREATE TABLE filler (data BLOB);
		CREATE TRIGGER stall AFTER UPDATE ON tock_schema BEGIN
			INSERT INTO filler VALUES (zeroblob(16 << 20));
			SELECT count(*) FROM (WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n);
		END`)
}

func awaitStalledUpgrade(db database) {
	eventually(db.T, "the upgrade has written to the log", func() bool {
		info, err := os.Stat(db.address + "-wal")
		return err == nil && info.Size() > 4<<20
	})
}

// completeUpgrade checks that a stalled upgrade has left no trace, and does it again.
func completeUpgrade(db database, held fixture) {
	equal(db.T, "version", askFile(db, `SELECT version FROM tock_schema`), "1")
	equal(db.T, "new tables", askFile(db, `SELECT count(*) FROM sqlite_schema WHERE name = 'tock_kinds'`), "0")
	db.exec(`DROP TRIGGER stall`)
	requireWhole(db, held)
}

func TestSQLiteUpgradeWhoseContextEndsLosesNothing(t *testing.T) {
	t.Parallel()
	db := sqliteDatabase(t)
	held := db.load("v1-filled")
	stallUpgrade(db)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := make(chan error, 1)
	go func() { result <- errorOf(sqlite.Open(ctx, db.address)) }()
	awaitStalledUpgrade(db)
	cancel()
	is(t, receive(t, result), context.Canceled)
	completeUpgrade(db, held)
}
