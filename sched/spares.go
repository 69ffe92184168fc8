package sched

import "weak"

// maxSpares is the most values of one kind that are kept for reuse.
const maxSpares = 16384

// spares keeps values for reuse, where they come and go with each task. Its zero value is
// empty. It is guarded by the group's lock, and unlike a sync.Pool it loses everything at
// the very next collection, so a group that has gone quiet keeps nothing.
type spares[T any] struct{ list weak.Pointer[[]*T] }

// take returns a value that was put, or nil.
func (s *spares[T]) take() *T {
	list := s.list.Value()
	if list == nil || len(*list) == 0 {
		return nil
	}
	last := len(*list) - 1
	v := (*list)[last]
	(*list)[last], *list = nil, (*list)[:last]
	return v
}

func (s *spares[T]) put(v *T) {
	list := s.list.Value()
	if list == nil {
		list = new([]*T)
		s.list = weak.Make(list)
	}
	if len(*list) < maxSpares {
		*list = append(*list, v)
	}
}
