package tockweb

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// mostFirst orders rows by a falling figure.
func mostFirst[T any, N cmp.Ordered](figure func(T) N) func(a, b T) int {
	return func(a, b T) int { return cmp.Compare(figure(b), figure(a)) }
}

// leastFirst orders rows by a rising figure.
func leastFirst[T any, N cmp.Ordered](figure func(T) N) func(a, b T) int {
	return func(a, b T) int { return cmp.Compare(figure(a), figure(b)) }
}

// compareNames puts "worker-9" before "worker-10".
func compareNames(a, b string) int {
	stem := func(name string) string { return strings.TrimRightFunc(name, unicode.IsDigit) }
	return cmp.Or(strings.Compare(stem(a), stem(b)), cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

// order returns nil unless sort names a column that can be sorted.
func (l listing[T]) order(sort string) func(a, b T) int {
	for _, c := range l.allColumns() {
		switch {
		case c.compare != nil && sort == c.key():
			return c.compare
		case c.compare != nil && sort == "-"+c.key():
			return func(a, b T) int { return c.compare(b, a) }
		}
	}
	return nil
}

// fullOrder puts a row whose whole name was searched for before those that only contain it.
func (l listing[T]) fullOrder(s selection) func(a, b T) int {
	nearness := func(row T) int {
		switch name := row.common().Name; {
		case s.search == "" || name == s.search:
			return 0
		case strings.EqualFold(name, s.search):
			return 1
		}
		return 2
	}
	columns := l.allColumns()
	orders := []func(a, b T) int{l.order(s.sort), leastFirst(nearness), columns[1].compare, l.busiest, columns[0].compare}
	orders = slices.DeleteFunc(orders, func(order func(a, b T) int) bool { return order == nil })
	return func(a, b T) int {
		for _, order := range orders {
			if c := order(a, b); c != 0 {
				return c
			}
		}
		return 0
	}
}

// firstInOrder returns the first n items that a stable sort would give. Most items of a
// long list cost it one comparison.
func firstInOrder[T any](n int, items []T, order func(a, b T) int) []T {
	var best []T
	cut := false // whether the first n of best are in order, so that an item must beat the last of them
	for _, item := range items {
		if cut && order(item, best[n-1]) >= 0 {
			continue
		}
		if best = append(best, item); len(best) == 2*n {
			slices.SortStableFunc(best, order)
			best, cut = best[:n], true
		}
	}
	slices.SortStableFunc(best, order)
	return first(n, best)
}
