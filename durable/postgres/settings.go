package postgres

import (
	"fmt"
	"slices"
	"strings"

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
var noTimeouts = []setting{{"statement_timeout", "0"}, {"lock_timeout", "0"}}

// idleTimeout ends a transaction if this process freezes or vanishes while it
// holds locks.
var idleTimeout = setting{"idle_in_transaction_session_timeout", "30s"}

// transactionSettings returns the statement with which a pool's transactions start.
func transactionSettings(mode pgx.QueryExecMode, more ...setting) string {
	all := slices.Concat(plannerSettings, more, []setting{idleTimeout})
	if mode == pgx.QueryExecModeExec || mode == pgx.QueryExecModeSimpleProtocol {
		all = append(all, textSettings...)
	}
	return setLocal(all...)
}

// setLocal returns a statement that applies settings until the transaction ends.
func setLocal(settings ...setting) string {
	return selectEach(settings, func(s setting) string { return fmt.Sprintf("set_config('%s', '%s', true)", s.name, s.value) })
}

// override returns a statement that applies settings, and one that restores what
// they were. In between, the old values are kept in custom parameters.
func override(settings []setting, local bool) (apply, restore string) {
	apply = selectEach(settings, func(s setting) string {
		return fmt.Sprintf("set_config('tock.%[1]s', current_setting('%[1]s'), %[3]t), set_config('%[1]s', '%[2]s', %[3]t)", s.name, s.value, local)
	})
	restore = selectEach(settings, func(s setting) string {
		return fmt.Sprintf("set_config('%[1]s', current_setting('tock.%[1]s'), %[2]t)", s.name, local)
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
