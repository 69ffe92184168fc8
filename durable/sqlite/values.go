package sqlite

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"time"
)

// args are a statement's arguments by name. It need not use all of them.
type args map[string]any

func (a args) named() []any {
	params := make([]any, 0, len(a))
	for name, value := range a {
		params = append(params, sql.Named(name, stored(value)))
	}
	return params
}

// rows are the arguments of a statement that changes many rows, which it reads with
// jsonb_each(:rows). That costs a third as much as a statement for each.
type rows [][]any

func (r *rows) add(values ...any) {
	for i, value := range values {
		values[i] = stored(value)
	}
	*r = append(*r, values)
}

// stored returns a value as the file has it. Times and durations are in microseconds,
// and the zero time is NULL. A list is JSON, for json_each.
func stored(value any) any {
	switch v := value.(type) {
	case int:
		return int64(v)
	case time.Duration:
		return v.Microseconds()
	case time.Time:
		if v.IsZero() {
			return nil
		}
		return v.UnixMicro()
	case []int64:
		return list(v)
	case []string:
		return list(v)
	case rows:
		return list(v)
	}
	return value
}

func list[T string | int64 | []any](values []T) string {
	if len(values) == 0 {
		return "[]"
	}
	text, _ := json.Marshal(values) // cannot fail for these types
	return string(text)
}

// scanners adapts fields, in place, to what [stored] makes of their types. Numbers
// are adapted too, as database/sql would convert each by way of a string. NULL is zero.
func scanners(fields []any) []any {
	for i, field := range fields {
		switch f := field.(type) {
		case *int:
			fields[i] = scanInteger(func(n int64, _ bool) { *f = int(n) })
		case *int64:
			fields[i] = scanInteger(func(n int64, _ bool) { *f = n })
		case *bool:
			fields[i] = scanInteger(func(n int64, _ bool) { *f = n != 0 })
		case *time.Duration:
			fields[i] = scanInteger(func(n int64, _ bool) { *f = time.Duration(n) * time.Microsecond })
		case *time.Time:
			fields[i] = scanInteger(func(n int64, valid bool) {
				if *f = (time.Time{}); valid {
					*f = time.UnixMicro(n).UTC()
				}
			})
		}
	}
	return fields
}

type scanInteger func(n int64, valid bool)

func (set scanInteger) Scan(value any) error {
	n, valid := value.(int64)
	if !valid && value != nil {
		return fmt.Errorf("a number is stored as %T", value)
	}
	set(n, valid)
	return nil
}

// latest returns the latest of some times.
func latest(t time.Time, others ...time.Time) time.Time {
	for _, other := range others {
		if other.After(t) {
			t = other
		}
	}
	return t
}

// earliest returns the earlier of two times, of which a zero one means never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
