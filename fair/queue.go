package fair

// An entry is its owner's place in a queue.
type entry[T any] struct {
	owner T
	index int
}

// A queue yields entries by least key, and equal keys by arrival. Keys may wrap
// around, as long as those queued together are within half the range.
//
// It is a binary heap. Package container/heap would do, but for its Push and Pop, which
// would allocate for each item: keys are kept beside the pointers so that comparing two
// does not fetch memory that another core has written.
type queue[T any] struct {
	items    []item[T]
	arrivals uint64
}

type item[T any] struct {
	key     int64
	arrival uint64
	entry   *entry[T]
}

func (a item[T]) precedes(b item[T]) bool {
	if d := a.key - b.key; d != 0 {
		return d < 0
	}
	return a.arrival < b.arrival
}

func (q *queue[T]) empty() bool    { return len(q.items) == 0 }
func (q *queue[T]) head() T        { return q.items[0].entry.owner }
func (q *queue[T]) headKey() int64 { return q.items[0].key }

func (q *queue[T]) holds(e *entry[T]) bool {
	return e.index < len(q.items) && q.items[e.index].entry == e
}

func (q *queue[T]) push(e *entry[T], key int64) {
	q.arrivals++
	q.items = append(q.items, item[T]{})
	q.place(item[T]{key, q.arrivals, e}, len(q.items)-1)
}

func (q *queue[T]) pop() T {
	e := q.items[0].entry
	q.remove(e)
	return e.owner
}

func (q *queue[T]) remove(e *entry[T]) {
	const worthKeeping = 256
	n := len(q.items) - 1
	last := q.items[n]
	q.items[n] = item[T]{}
	q.items = q.items[:n]
	if e.index < n {
		q.place(last, e.index)
	} else if n == 0 && cap(q.items) > worthKeeping {
		q.items = nil
	}
}

// place fills the gap at index i, and stores it where it belongs.
func (q *queue[T]) place(it item[T], i int) {
	for i > 0 && it.precedes(q.items[(i-1)/2]) {
		q.set(i, q.items[(i-1)/2])
		i = (i - 1) / 2
	}
	for child := 2*i + 1; child < len(q.items); child = 2*i + 1 {
		if child+1 < len(q.items) && q.items[child+1].precedes(q.items[child]) {
			child++
		}
		if !q.items[child].precedes(it) {
			break
		}
		q.set(i, q.items[child])
		i = child
	}
	q.set(i, it)
}

func (q *queue[T]) set(i int, it item[T]) { q.items[i], it.entry.index = it, i }
