package wfq

// A node is its owner's place in a tree. The owner may change eligible, deadline
// and weight only while the node is in none.
type node[T any] struct {
	owner    T
	eligible vtime
	deadline vtime
	weight   uint64
	arrival  uint64 // breaks ties between deadlines

	left, right *node[T]

	// Of the subtree that starts here.
	height      int // zero if the node is in no tree
	minEligible vtime
	maxWeight   uint64
}

// A tree holds nodes in order of deadline, and equal deadlines in order of arrival.
// It is an AVL tree in which each node sums up its subtree, so every operation takes
// O(log n) steps at worst. Heaps would be simpler, but then one call might have to
// move every node from a heap of the waiting to a heap of the eligible.
type tree[T any] struct {
	root     *node[T]
	arrivals uint64
}

func (t *tree[T]) insert(n *node[T]) {
	t.arrivals++
	n.arrival = t.arrivals
	t.root = t.root.with(n)
}

// remove takes n out, if it is in.
func (t *tree[T]) remove(n *node[T]) {
	if n.height > 0 {
		t.root = t.root.without(n)
		n.left, n.right, n.height = nil, nil, 0
	}
}

// first returns the node with the earliest deadline, or nil.
func (t *tree[T]) first() *node[T] {
	n := t.root
	for n != nil && n.left != nil {
		n = n.left
	}
	return n
}

// firstEligible returns the first of the nodes that are eligible at now, or nil.
func (t *tree[T]) firstEligible(now vtime) *node[T] {
	for n := t.root; n != nil && !now.before(n.minEligible); {
		switch {
		case n.left != nil && !now.before(n.left.minEligible):
			n = n.left
		case !now.before(n.eligible):
			return n
		default:
			n = n.right
		}
	}
	return nil
}

// heaviestOverdue returns the first of the heaviest nodes whose deadline is not after
// now, or nil.
func (t *tree[T]) heaviestOverdue(now vtime) *node[T] {
	var (
		weight uint64
		found  *node[T] // the answer, or a subtree that holds it
		isTree bool
	)
	for n := t.root; n != nil; {
		if now.before(n.deadline) {
			n = n.left
			continue
		}
		if n.left != nil && n.left.maxWeight > weight {
			weight, found, isTree = n.left.maxWeight, n.left, true
		}
		if n.weight > weight {
			weight, found, isTree = n.weight, n, false
		}
		n = n.right
	}
	if isTree {
		return found.heaviest()
	}
	return found
}

// heaviest returns the first of the heaviest nodes in n's subtree.
func (n *node[T]) heaviest() *node[T] {
	for {
		switch {
		case n.left != nil && n.left.maxWeight == n.maxWeight:
			n = n.left
		case n.weight == n.maxWeight:
			return n
		default:
			n = n.right
		}
	}
}

func (n *node[T]) precedes(m *node[T]) bool {
	if n.deadline == m.deadline {
		return n.arrival < m.arrival
	}
	return n.deadline.before(m.deadline)
}

// with adds m to n's subtree, which may be empty, and returns its new root.
func (n *node[T]) with(m *node[T]) *node[T] {
	switch {
	case n == nil:
		m.summarize()
		return m
	case m.precedes(n):
		n.left = n.left.with(m)
	default:
		n.right = n.right.with(m)
	}
	return n.balance()
}

// without takes m out of n's subtree, and returns its new root.
func (n *node[T]) without(m *node[T]) *node[T] {
	switch {
	case m != n && m.precedes(n):
		n.left = n.left.without(m)
	case m != n:
		n.right = n.right.without(m)
	case n.left == nil:
		return n.right
	case n.right == nil:
		return n.left
	default:
		next := n.right
		for next.left != nil {
			next = next.left
		}
		right := n.right.without(next)
		next.left, next.right = n.left, right
		n = next
	}
	return n.balance()
}

// balance repairs n after one of its subtrees has changed, and returns the node that
// takes its place.
func (n *node[T]) balance() *node[T] {
	switch tilt := n.tilt(); {
	case tilt > 1:
		if n.right.tilt() < 0 {
			n.right = n.right.rotateRight()
		}
		return n.rotateLeft()
	case tilt < -1:
		if n.left.tilt() > 0 {
			n.left = n.left.rotateLeft()
		}
		return n.rotateRight()
	}
	n.summarize()
	return n
}

// tilt is how much higher n's right subtree is than its left.
func (n *node[T]) tilt() int {
	tilt := 0
	if n.right != nil {
		tilt += n.right.height
	}
	if n.left != nil {
		tilt -= n.left.height
	}
	return tilt
}

func (n *node[T]) rotateLeft() *node[T] {
	top := n.right
	n.right, top.left = top.left, n
	n.summarize()
	top.summarize()
	return top
}

func (n *node[T]) rotateRight() *node[T] {
	top := n.left
	n.left, top.right = top.right, n
	n.summarize()
	top.summarize()
	return top
}

func (n *node[T]) summarize() {
	n.height, n.minEligible, n.maxWeight = 1, n.eligible, n.weight
	n.include(n.left)
	n.include(n.right)
}

func (n *node[T]) include(child *node[T]) {
	if child == nil {
		return
	}
	n.height = max(n.height, child.height+1)
	n.maxWeight = max(n.maxWeight, child.maxWeight)
	if child.minEligible.before(n.minEligible) {
		n.minEligible = child.minEligible
	}
}
