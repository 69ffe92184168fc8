package postgres

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// A setting is a run-time parameter of the server. The store sets those that it
// depends on in each transaction, which is safe behind a pooler.
type setting struct{ name, value string }

// plannerSettings leave the planner no choice. A queue's statistics are always
// stale, and a plan made for an empty table would be kept for a million rows. So
// each statement is written such that just one index can serve it without a
// sort, and OFFSET 0 keeps a subquery a look-up.
var plannerSettings = []setting{
	{"enable_seqscan", "off"}, {"enable_bitmapscan", "off"}, {"enable_sort", "off"},
	{"enable_hashjoin", "off"}, {"enable_mergejoin", "off"},
	{"enable_indexscan", "on"}, {"enable_tidscan", "on"}, {"enable_nestloop", "on"},
	{"max_parallel_workers_per_gather", "0"}, {"jit", "off"}, {"plan_cache_mode", "force_generic_plan"},
}

// textSettings give values the only text forms that pgx reads and writes.
var textSettings = []setting{{"bytea_output", "hex"}, {"DateStyle", "ISO"}, {"TimeZone", "UTC"}, {"array_nulls", "on"}}

// noTimeouts are for work that its context bounds, and that has to get done even
// if the role's limits were chosen for short queries.
var noTimeouts = []setting{{"statement_timeout", "0"}, {"lock_timeout", "0"}, {"transaction_timeout", "0"}}

// The bounds on how long a transaction may wait for this process.
const (
	minIdle = time.Second
	maxIdle = 30 * time.Second
)

// idleTimeout ends a transaction if this process freezes or vanishes while it
// holds locks.
func idleTimeout(d time.Duration) setting {
	return setting{"idle_in_transaction_session_timeout", fmt.Sprint(d.Milliseconds())}
}

// baseSettings returns the settings that all transactions in that mode need.
func baseSettings(mode pgx.QueryExecMode) []setting {
	if mode == pgx.QueryExecModeExec || mode == pgx.QueryExecModeSimpleProtocol {
		return slices.Concat(plannerSettings, textSettings)
	}
	return slices.Clone(plannerSettings)
}

// setLocal returns a statement that applies settings until the transaction ends.
func setLocal(settings ...setting) string {
	return selectEach(settings, func(s setting) string {
		set := fmt.Sprintf("set_config('%s', '%s', true)", s.name, s.value)
		if s.name == "transaction_timeout" { // which came with PostgreSQL 17
			return "CASE WHEN current_setting('transaction_timeout', true) IS NOT NULL THEN " + set + " END"
		}
		return set
	})
}

// override returns a statement that applies settings within a transaction, and one that
// restores what they were. In between, the old values are kept in custom parameters.
func override(settings []setting) (apply, restore string) {
	apply = selectEach(settings, func(s setting) string {
		return fmt.Sprintf("set_config('tock.%[1]s', current_setting('%[1]s'), true), set_config('%[1]s', '%[2]s', true)", s.name, s.value)
	})
	restore = selectEach(settings, func(s setting) string {
		return fmt.Sprintf("set_config('%[1]s', current_setting('tock.%[1]s'), true)", s.name)
	})
	return apply, restore
}

func selectEach(settings []setting, expression func(setting) string) string {
	expressions := make([]string, len(settings))
	for i, s := range settings {
		expressions[i] = expression(s)
	}
	return "SELECT " + strings.Join(expressions, ", ")
}
