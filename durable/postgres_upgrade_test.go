package durable_test

// requireSchemaOfANewQueue compares the columns and the valid indexes.
func requireSchemaOfANewQueue(db database) {
	db.Helper()
	const schema = `SELECT string_agg(line, E'\n' ORDER BY line) FROM (
		SELECT concat_ws(' ', table_name, column_name, data_type, column_default, is_nullable, collation_name)
		FROM information_schema.columns WHERE table_schema = current_schema()
		UNION ALL
		SELECT replace(pg_get_indexdef(indexrelid), current_schema() || '.', '') || indisvalid
		FROM pg_index JOIN pg_class c ON c.oid = indrelid WHERE relnamespace = to_regnamespace(current_schema())) lines (line)`
	fresh := postgresDatabase(db.T)
	fresh.open()
	equal(db.T, "schema", pgValue[string](db, schema), pgValue[string](fresh, schema))
}
