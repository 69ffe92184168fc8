package postgres

import (
	_ "embed"
	"fmt"
	"regexp"
	"strings"

	"github.com/tocklib/tock/durable/internal/store"
)

var (
	//go:embed schema.sql
	newQueue string
	//go:embed migrations/002_kinds_and_tenants.sql
	toFormat2 string
	//go:embed migrations/003_tenant_rules_and_batches.sql
	toFormat3 string

	// migrations[i] leads from format i+1 to the next.
	migrations = [store.Format - 1]string{toFormat2, toFormat3}
)

// script is the frame of what [Schema] returns. The advisory lock is "tockjobs" in ASCII.
const script = `-- Takes a tock job queue from format %[1]d to format %[2]d, in the first schema of the search_path.
-- Format 0 is no queue.
--
-- This is one statement, so it applies in full or not at all. An empty comment follows each
-- semicolon inside it, for the tools that split a file where a line ends in one.
DO $tock$
DECLARE
    stored integer; /**/
BEGIN
%[3]s
END $tock$;
`

// checkFormat comes first in every script.
const checkFormat = `PERFORM pg_advisory_xact_lock(x'746f636b6a6f6273'::bigint);

SELECT coalesce(max(greatest(CASE attname WHEN 'format' THEN 2 ELSE 1 END, pg_get_expr(adbin, adrelid)::integer)), 0) INTO stored
FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attname IN ('version', 'format')
    LEFT JOIN pg_attrdef ON adrelid = c.oid AND adnum = attnum
WHERE relname = 'tock_schema' AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema());
IF stored <> %[1]d THEN
    RAISE 'this SQL is for format %[1]d, and the queue in the schema %% has format %%', current_schema(), stored
        USING ERRCODE = 'TOCK1';
END IF;
`

var endOfStatement = regexp.MustCompile(`(?m);( *(?:--.*)?)$`)

// Schema returns the SQL that takes a queue from an earlier format to this
// release's. From format 0 it makes a new queue, and from this release's own format
// it is empty.
//
// The SQL is for psql, or for a migration tool such as goose. It is one statement,
// works in the first schema of the search_path, and changes nothing unless the queue
// there has the format from. Stop the workers of an earlier release before it runs.
func Schema(from int) (string, error) {
	var steps string
	switch {
	case from < 0 || from > store.Format:
		return "", fmt.Errorf("postgres: schema: there is no format %d; give 1 to %d, or 0 for a new queue", from, store.Format)
	case from == store.Format:
		return "", nil
	case from == 0:
		steps = newQueue
	default:
		steps = strings.Join(migrations[from-1:], "\n")
	}
	body := fmt.Sprintf(checkFormat, from) + "\n" + steps
	return fmt.Sprintf(script, from, store.Format, endOfStatement.ReplaceAllString(body, "; /**/$1")), nil
}
