// Package timers holds the workloads that measure timers.
package timers

import (
	"time"

	"github.com/tocklib/tock/bench/internal/harness"
	"github.com/tocklib/tock/bench/internal/load"
)

// The delays that libraries use.
const (
	StartStopDelay = time.Minute
	PostponeDelay  = 200 * time.Second
	RequestTimeout = 30 * time.Second
)

// A Library is one implementation of timers. It takes no part in the workloads
// whose functions it leaves nil.
//
// Where single operations are timed, the library supplies the whole loop, so
// that its calls are direct and inline as they would in a user's program.
type Library struct {
	Name string

	AfterFunc load.AfterFunc
	Pace      time.Duration // see [load.Volley.Pace]
	Sleep     func(time.Duration)

	// Ways are its ways to wait again and again, by name.
	Ways map[string]Way
	// Streams starts a media server, with a stream for each tick.
	Streams func(ticks []Waiter)

	// StartStop starts a timer of [StartStopDelay] and stops it, n times.
	StartStop func(n int)
	// ChannelStartStop is StartStop with timers that send on a channel.
	ChannelStartStop func(n int)
	// Relay passes each value from in to out. It waits for each in a select,
	// with a channel timer of [RequestTimeout].
	Relay func(in <-chan int, out chan<- int)

	// GuardRequests starts and stops the timeout of a request that can be reused, n times.
	GuardRequests func(n int)
	// Connections makes room for n connections, each with a timer of [RequestTimeout].
	// open makes one, and touch postpones the timers of those that pick gives.
	Connections func(n int) (open func(i int), touch func(n int, pick *load.Picker))
	// Read sets a stream's deadline and looks whether it has passed, n times.
	Read func(n int)

	// Population makes room for n timers that are reached by their handles.
	Population func(n int) Population
	// Keyed makes room for n timers that any goroutine may reach by key.
	Keyed func(n int) Keyed
}

// An Op names a timer of a [Population], and the delay to give it.
type Op struct {
	Timer int
	Delay time.Duration
}

// A Population is numbered timers. Several goroutines may use it at once, each
// with other timers than the rest.
type Population struct {
	// Start makes timer i.
	Start func(i int, d time.Duration)
	// Stop stops timer i, and reports whether it was armed.
	Stop func(i int) bool

	// Each of these does one step for each op.
	Replace   func(ops []Op) // Stop, and a new AfterFunc
	StopReset func(ops []Op) // Stop and Reset
	Toggle    func(ops []Op) // Stop if it is armed, else Reset
	Reset     func(ops []Op)
}

// Keyed is timers that are reached by key.
type Keyed struct {
	// Set starts the timer of a key. Several goroutines may call it at once.
	Set func(key int, d time.Duration)
	// Postpone resets n keys, those that pick gives, to [PostponeDelay].
	Postpone func(n int, pick *load.Picker)
	// Churn deletes n of keys, at the indexes that pick gives. It replaces each
	// with the key that is len(keys) greater, set to [RequestTimeout].
	Churn func(n int, pick *load.Picker, keys []int)
}

// Workloads returns the workloads, with tock and the standard library entered.
func Workloads() []harness.Workload {
	workloads := load.Workloads(trials())
	Enter(workloads, tockLibrary(), timeLibrary(), loopsLibrary())
	return workloads
}

// Enter makes each library a contender in every timer workload that it can do.
func Enter(workloads []harness.Workload, libraries ...Library) {
	all := trials()
	for _, l := range libraries {
		load.Enter(workloads, all, l.Name, l)
	}
}
