package sqlite

import "iter"

// inSpan matches the rows whose IDs are in a span, given as [spanArgs].
//
// One statement for many rows costs half as much as one for each. BETWEEN makes
// SQLite use the primary key. With IN alone, stale statistics could make it scan the table.
const inSpan = `id BETWEEN +?1 AND +?2 AND (+?3 IS NULL OR +id IN (SELECT value FROM json_each(?3)))`

const (
	// spanGap is how many rows cost as much to step over as another statement does.
	spanGap = 16
	// shortSpan is how many rows cost as much one by one as two statements for a span do.
	shortSpan = 3
)

// spans splits IDs, which rise and differ, wherever two are more than spanGap
// apart. It yields each span after the index at which that begins.
func spans(ids []int64) iter.Seq2[int, []int64] {
	return func(yield func(int, []int64) bool) {
		for first, end := 0, 1; first < len(ids); first, end = end, end+1 {
			for end < len(ids) && ids[end]-ids[end-1] <= spanGap {
				end++
			}
			if !yield(first, ids[first:end]) {
				return
			}
		}
	}
}

// spanArgs returns the arguments of inSpan, followed by others. A span with no
// ID missing needs no list.
func spanArgs(span []int64, others ...any) []any {
	first, last := span[0], span[len(span)-1]
	args := append([]any{first, last, nil}, others...)
	if last-first != int64(len(span)-1) {
		args[2] = list(span)
	}
	return args
}
