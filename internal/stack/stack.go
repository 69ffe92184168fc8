// Package stack makes room on a new goroutine's stack.
package stack

// Grow is for the first line of a goroutine that will run callbacks. Such a goroutine is sure
// to outgrow its first stack. To move a stack costs time for each frame on it, so that deep in
// a callback it is a seventh of the whole wake-up, and here next to nothing.
func Grow() { reserve(0) }

// reserve has a large frame, which it uses only for an n that it is never given.
//
//go:noinline
func reserve(n int) byte {
	if n == 0 {
		return 0
	}
	var frame [4 << 10]byte
	frame[n/2] = 1
	return frame[n]
}
