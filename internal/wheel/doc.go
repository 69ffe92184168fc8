// Package wheel is a hierarchical timing wheel over integers. It has no clock,
// lock or goroutine: its owner says what time it is, and serialises all calls.
//
// Most timers are stopped or postponed long before they are due, so adding
// and removing take constant time and sorting is put off. An entry is
// filed in a slot that is wider the further away its deadline is, and cascades
// to narrower slots as the deadline nears. With nanoseconds for integers:
//
//	level  slot     reach
//	0      1 ns     64 ns
//	1      16 ns    1 µs
//	2      512 ns   33 µs
//	3      16 µs    1 ms
//	4      524 µs   34 ms
//	5      17 ms    1.1 s
//	6      537 ms   34 s
//	7      17 s     18 min
//	...    × 32     × 32
//	12     18 y     all
//
// Four things set it apart from the textbook wheel.
//
// A level reaches across two slots of the level above, not one. A crowded slot
// can therefore cascade a whole slot's width ahead of time, in small batches,
// instead of holding up everything at the moment it comes due.
//
// A slot knows its earliest deadline, and whether all its deadlines are equal.
// So the owner sleeps until a real deadline, not a slot boundary, and a slot of
// equal deadlines never cascades. Nor does one of level 4 or below, if the owner
// lets its [Span] pass before it asks for what is due.
//
// A slot is a list of pages of entries, and an entry is only a pointer or a number.
// Walking a linked list waits for one cache miss after another; a page lets the
// processor fetch what thirteen entries refer to at once, and is smaller than
// their links would be. The price is that one survivor keeps a whole page.
//
// The wheel does not keep an entry's deadline, but asks its [Owner] when it needs
// it. So the owner may postpone an entry without telling the wheel, and the
// deadline that an entry is filed under, its key, may be earlier than the one it has.
//
// Entries that were not postponed come out in order of deadline, except that within
// a Span one may come before an earlier one that went in after it, if both were due.
// So an entry never overtakes an older one that is due no later. That rests on one
// invariant: of two entries with equal keys, the older is on a higher
// level, or nearer the front. New entries go to the back of the lowest level that
// reaches them, and a cascade moves entries from the back of a slot to the front of
// the slots one level down.
package wheel
