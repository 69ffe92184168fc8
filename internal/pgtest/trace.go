package pgtest

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// explainAll has the server send the plan of each statement as a notice.
const explainAll = `LOAD 'auto_explain';
	SET auto_explain.log_level = notice; SET auto_explain.log_min_duration = 0; SET auto_explain.log_format = json;
	SET auto_explain.log_analyze = on; SET auto_explain.log_buffers = on; SET auto_explain.log_timing = off`

// A Trace is a pool whose statements are measured by the server. So are those of
// any pool that is made from its settings.
type Trace struct {
	*pgxpool.Pool

	mu         sync.Mutex
	statements []Statement
}

// A Statement is one that has run.
type Statement struct {
	SQL  string `json:"Query Text"`
	Plan Node
}

// A Node is a step of a plan.
type Node struct {
	Type     string `json:"Node Type"`
	Table    string `json:"Relation Name"`
	Index    string `json:"Index Name"`
	Hit      int    `json:"Shared Hit Blocks"`
	Read     int    `json:"Shared Read Blocks"`
	Children []Node `json:"Plans"`
}

// Pages returns how often the node and those below it have looked at a page.
func (n Node) Pages() int {
	// A node counts its children's pages too, but for a WITH that nothing reads.
	below := 0
	for _, child := range n.Children {
		below += child.Pages()
	}
	return max(n.Hit+n.Read, below)
}

// Scans returns how the node and those below it read tables: by the name of an
// index, or else as in "Seq Scan of orders".
func (n Node) Scans() (scans []string) {
	switch {
	case n.Index != "":
		scans = append(scans, n.Index)
	case n.Table != "" && strings.HasSuffix(n.Type, "Scan"):
		scans = append(scans, n.Type+" of "+n.Table)
	}
	for _, child := range n.Children {
		scans = append(scans, child.Scans()...)
	}
	return scans
}

// NewTrace returns a trace on url, a superuser's, that lasts as long as the test.
func NewTrace(t testing.TB, url string) *Trace {
	t.Helper()
	config, err := pgxpool.ParseConfig(url)
	require(t, err)
	trace := new(Trace)
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, explainAll)
		return err
	}
	config.ConnConfig.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) {
		if _, plan, ok := strings.Cut(notice.Message, "plan:\n"); ok {
			var s Statement
			if err := json.Unmarshal([]byte(plan), &s); err != nil {
				t.Errorf("pgtest: unreadable plan: %v", err)
			}
			trace.mu.Lock()
			defer trace.mu.Unlock()
			trace.statements = append(trace.statements, s)
		}
	}
	trace.Pool, err = pgxpool.NewWithConfig(t.Context(), config)
	require(t, err)
	t.Cleanup(trace.Close)

	err = trace.Ping(t.Context())
	const undefinedFile = "58P01"
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && e.Code == undefinedFile {
		err = errors.Join(err, ErrNotInstalled)
	}
	require(t, err)
	return trace
}

// During returns the statements that ended while f ran.
func (t *Trace) During(f func()) []Statement {
	t.take()
	f()
	return t.take()
}

func (t *Trace) take() []Statement {
	t.mu.Lock()
	defer t.mu.Unlock()
	taken := t.statements
	t.statements = nil
	return taken
}
