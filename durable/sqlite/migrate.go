package sqlite

import (
	"context"
	"embed"
	"fmt"
	"io/fs"

	"github.com/tocklib/tock/durable/internal/store"
)

// migrations has one script for each format. Format 0 is a database without a queue, and
// format n is what the first n scripts make.
//
//go:embed migrations
var migrations embed.FS

// format returns the format of the queue in the file.
func (s *session) format() (format int, err error) {
	var exists bool
	err = s.get(`SELECT count(*) FROM sqlite_schema WHERE name = 'tock_schema'`, nil, &exists)
	if err == nil && exists {
		err = s.get(`SELECT version FROM tock_schema`, nil, &format)
	}
	return format, err
}

// migrate brings the queue up to date, unless the store must not change a schema, and
// returns the format that it found. It writes nothing to a file that it refuses.
func (b *backend) migrate(ctx context.Context) (found int, err error) {
	err = whileBusy(ctx, func() error {
		found, err = b.writer.format()
		return err
	})
	switch {
	case err != nil:
		return 0, err
	case found >= store.Format || b.config.MustExist:
		return found, store.CheckFormat(found)
	}
	err = b.writer.write(ctx, caller, func(s *session) error {
		// Another process may have been first.
		if found, err = s.format(); err != nil {
			return err
		}
		if found >= store.Format {
			return store.CheckFormat(found)
		}
		// On a large queue this takes a while, so ctx may interrupt it.
		return (&session{ctx, s.statements}).upgrade(found)
	})
	return found, err
}

func (s *session) upgrade(from int) error {
	names, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	if from < 0 {
		return fmt.Errorf("the table tock_schema has the version %d, which is no format", from)
	}
	for _, name := range names[from:] {
		script, err := fs.ReadFile(migrations, name)
		if err != nil {
			return err
		}
		if err := s.exec(string(script), nil); err != nil {
			return err
		}
	}
	return s.exec(`UPDATE tock_schema SET version = :format`, args{"format": store.Format})
}
