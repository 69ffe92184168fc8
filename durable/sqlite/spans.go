package sqlite

import "iter"

// inSpan matches the rows whose IDs are in a span, given as [spanArgs].
//
// One statement for many rows costs half as much as one for each. But with IN
// alone, statistics could make SQLite scan the table; a range it uses.
const inSpan = `id BETWEEN +?1 AND +?2 AND +id IN (SELECT value FROM json_each(?3))`

// spanGap is how many rows cost as much to step over as another statement does.
const spanGap = 16

// spans splits rising IDs wherever two of them are more than spanGap apart.
func spans(ids []int64) iter.Seq[[]int64] {
	return func(yield func([]int64) bool) {
		for len(ids) > 0 {
			n := 1
			for n < len(ids) && ids[n]-ids[n-1] <= spanGap {
				n++
			}
			if !yield(ids[:n]) {
				return
			}
			ids = ids[n:]
		}
	}
}

// spanArgs returns the arguments of inSpan, followed by others.
func spanArgs(span []int64, others ...any) []any {
	return append([]any{span[0], span[len(span)-1], list(span)}, others...)
}
