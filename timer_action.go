package tock

import (
	"time"
	"unsafe"
)

// An action is what a Timer does when it fires: a func(), or a chan time.Time to send
// on. A Timer has no room for both. The kind of its shard says which it is.
type action struct{ p unsafe.Pointer }

func funcAction(f func()) action {
	if f == nil {
		panic("tock: nil function")
	}
	return *(*action)(unsafe.Pointer(&f))
}

func channelAction(c chan time.Time) action { return *(*action)(unsafe.Pointer(&c)) }

func (a action) function() func()        { return *(*func())(unsafe.Pointer(&a)) }
func (a action) channel() chan time.Time { return *(*chan time.Time)(unsafe.Pointer(&a)) }

// offer sends t on c if there is room.
func offer(c chan<- time.Time, t time.Time) {
	select {
	case c <- t:
	default:
	}
}

// retract takes an unreceived value out of c, and reports whether there was one.
func retract(c <-chan time.Time) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
