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
	name       string   // empty until the schema is known
	statements sync.Map // from the SQL of each statement to its boundSQL
}

// boundSQL is SQL as a driver takes it: with numbered parameters, and with the schema
// before the name of each table.
type boundSQL struct {
	text  string
	names []string // of the parameters
}

// table returns the full name of a table.
func (n *namespace) table(name string) string { return pgx.Identifier{n.name, name}.Sanitize() }

// bind returns a statement's SQL and the values of its parameters.
func (n *namespace) bind(ctx context.Context, st statement) (sql string, values []any, err error) {
	known, ok := n.statements.Load(st.sql)
	if !ok {
		if known, err = n.rewrite(ctx, st); err != nil {
			return "", nil, err
		}
		n.statements.Store(st.sql, known)
	}
	bound := known.(boundSQL)
	return bound.text, column(bound.names, func(name string) any { return st.args[name] }), nil
}

// rewrite fails unless a statement's arguments are just those that its SQL names.
func (n *namespace) rewrite(ctx context.Context, st statement) (boundSQL, error) {
	selfNamed := make(pgx.StrictNamedArgs, len(st.args))
	for name := range st.args {
		selfNamed[name] = name
	}
	text, names, err := selfNamed.RewriteQuery(ctx, nil, st.sql, nil)
	if n.name != "" {
		text = tableNames.ReplaceAllStringFunc(text, n.table)
	}
	return boundSQL{text, column(names, func(name any) string { return name.(string) })}, err
}
