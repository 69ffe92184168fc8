package postgres

import (
	"regexp"
	"sync"

	"github.com/jackc/pgx/v5"
)

var tableNames = regexp.MustCompile(`\btock_(schema|jobs|leases|kinds|repeats|repeat_outcomes)\b`)

// A schema is where the queue's tables are. Statements name it, so that they
// reach this queue on a connection with any search_path.
type schema struct {
	name       string
	statements sync.Map // from each statement of this package to its qualified form
}

// identifier returns the full name of a table or index.
func (s *schema) identifier(name string) string { return pgx.Identifier{s.name, name}.Sanitize() }

// qualify returns sql with the schema before the name of each table. Until the
// schema is known, s is nil and sql stays as it is.
func (s *schema) qualify(sql string) string {
	if s == nil {
		return sql
	}
	qualified, ok := s.statements.Load(sql)
	if !ok {
		qualified = tableNames.ReplaceAllStringFunc(sql, s.identifier)
		s.statements.Store(sql, qualified)
	}
	return qualified.(string)
}
