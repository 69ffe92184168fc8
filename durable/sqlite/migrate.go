package sqlite

import (
	"context"
	"embed"
	"fmt"
	"io/fs"

	"github.com/tocklib/tock/durable/internal/store"
)

//go:embed migrations
var migrations embed.FS

// writerSettings give the writer room for a claim that touches a page of the index
// for each of many kinds: 8 MiB of cache, 8 MiB of log between checkpoints, and
// no temporary file for the pages that a statement may have to restore.
const writerSettings = `PRAGMA cache_size = -8192; PRAGMA wal_autocheckpoint = 2048; PRAGMA temp_store = MEMORY`

// migrate readies the writer and brings the queue's tables up to date. It
// writes nothing to a file that it refuses.
func (b *backend) migrate(ctx context.Context, config store.Config) error {
	if err := b.writer.exec(`PRAGMA busy_timeout = 0`); err != nil { // whileBusy does the waiting
		return err
	}
	var scripts []string
	err := whileBusy(ctx, func() (err error) {
		if err = b.writer.exec(writerSettings); err != nil {
			return err
		}
		if scripts, err = b.writer.pending(config); err != nil {
			return err
		}
		var mode string
		if err = b.writer.get(`PRAGMA journal_mode = WAL`, nil, &mode); err == nil && mode != "wal" {
			err = fmt.Errorf("cannot change the journal mode from %s to WAL", mode)
		}
		return err
	})
	if err == nil {
		// SQLite has resolved any links in the path.
		const walPath = `SELECT file || '-wal' FROM pragma_database_list WHERE name = 'main'`
		err = whileBusy(ctx, func() error { return b.writer.get(walPath, nil, &b.walPath) })
	}
	badStatistics := false // which any transaction drops
	if err == nil {
		err = whileBusy(ctx, func() (err error) { badStatistics, err = b.writer.hasBadStatistics(); return err })
	}
	if err != nil || len(scripts) == 0 && !badStatistics {
		return err
	}
	return b.writer.write(ctx, caller, func(s *session) error { return s.upgrade(ctx, config) })
}

// upgrade runs the pending migrations, if another process was not first. On a
// large queue that takes a while, so ctx may interrupt it.
func (s *session) upgrade(ctx context.Context, config store.Config) error {
	scripts, err := s.pending(config)
	for i := 0; err == nil && i < len(scripts); i++ {
		err = (&session{ctx, s.statements}).exec(scripts[i])
	}
	return err
}

// pending returns the migrations that the database has not had.
func (s *session) pending(config store.Config) ([]string, error) {
	var (
		exists  bool
		version int
	)
	err := s.get(`SELECT count(*) FROM sqlite_schema WHERE name = 'tock_schema'`, nil, &exists)
	if err == nil && exists {
		err = s.get(`SELECT version FROM tock_schema`, nil, &version)
	}
	if err != nil {
		return nil, err
	}
	return scriptsFrom(version, config)
}

// scriptsFrom returns the scripts that bring a schema of the given version up to
// date, to be run in one transaction. Version 0 is a database without a queue,
// and version n is what the first n files in migrations/ make.
func scriptsFrom(version int, config store.Config) ([]string, error) {
	names, err := fs.Glob(migrations, "migrations/*.sql")
	switch {
	case err != nil:
		return nil, err
	case version == len(names):
		return nil, nil
	case version > len(names):
		return nil, fmt.Errorf("the queue's schema is version %d, newer than the %d that this program knows", version, len(names))
	case version < 0, version == 0 && config.MustExist:
		return nil, store.ErrNoQueue
	}
	var scripts []string
	for _, name := range names[version:] {
		script, err := fs.ReadFile(migrations, name)
		if err != nil {
			return nil, err
		}
		scripts = append(scripts, string(script))
	}
	return append(scripts, fmt.Sprintf("UPDATE tock_schema SET version = %d", len(names))), nil
}
