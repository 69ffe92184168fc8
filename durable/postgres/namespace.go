package postgres

import (
	"context"
	"regexp"
	"sync"

	"github.com/jackc/pgx/v5"
)

var tableNames = regexp.MustCompile(`\btock_[a-z_]+\b`)

// A namespace is the schema that has the queue's tables. Statements name it, so that
// they reach this queue on a connection with any search_path.
type namespace struct {
	name       string
	statements sync.Map // from each statement of this package to its qualified form
}

// table returns the full name of a table.
func (n *namespace) table(name string) string { return pgx.Identifier{n.name, name}.Sanitize() }

// bind returns a statement as a driver takes it: with numbered parameters, and with
// the schema before the name of each table. Until the schema is known, n is nil.
func (n *namespace) bind(ctx context.Context, st statement) (sql string, values []any, err error) {
	sql = st.sql
	if st.args != nil {
		if sql, values, err = st.args.RewriteQuery(ctx, nil, sql, nil); err != nil {
			return "", nil, err
		}
	}
	if n == nil {
		return sql, values, nil
	}
	qualified, ok := n.statements.Load(sql)
	if !ok {
		qualified = tableNames.ReplaceAllStringFunc(sql, n.table)
		n.statements.Store(sql, qualified)
	}
	return qualified.(string), values, nil
}
