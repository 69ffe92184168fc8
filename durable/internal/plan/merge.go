package plan

import "container/heap"

// A merge goes through the jobs of all sources that may start, earliest first. It is a heap
// of the sources that have any left, by the first of those.
type merge []remainder

// A remainder is the jobs of one source that a merge has not reached.
type remainder struct {
	kind *kindShare
	jobs []Job
}

func newMerge(kinds []kindShare) merge {
	m := make(merge, 0, len(kinds))
	for i := range kinds {
		for _, s := range kinds[i].sources {
			if s.seen > 0 {
				m = append(m, remainder{&kinds[i], s.Jobs[:s.seen]})
			}
		}
	}
	heap.Init(&m)
	return m
}

// advance passes the earliest job.
func (m *merge) advance() {
	first := &(*m)[0]
	if first.jobs = first.jobs[1:]; len(first.jobs) == 0 {
		m.dropSource()
	} else {
		heap.Fix(m, 0)
	}
}

// dropSource passes all jobs of the source that has the earliest.
func (m *merge) dropSource() { heap.Pop(m) }

func (m *merge) Len() int           { return len(*m) }
func (m *merge) Less(i, j int) bool { return (*m)[i].jobs[0].Compare((*m)[j].jobs[0].Position) < 0 }
func (m *merge) Swap(i, j int)      { (*m)[i], (*m)[j] = (*m)[j], (*m)[i] }
func (m *merge) Push(r any)         { *m = append(*m, r.(remainder)) }

// Pop returns nil, as a merge has no use for what it removes.
func (m *merge) Pop() any {
	*m = (*m)[:len(*m)-1]
	return nil
}
