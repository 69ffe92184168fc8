// Package workers runs callbacks that are due on as few goroutines as will keep
// them from holding each other up.
//
// A goroutine for each callback is what collapses under a million a second. Here
// a worker runs one after another, and exits when none is left. Any of them may
// block, so before each the worker makes sure that someone will come for the
// rest: a spare worker, the source's own next alarm, or else the watchdog.
//
// Every decision is made by a policy, which is arithmetic on what it is told. A
// [Pool] adds the goroutines, the timers and the clock.
package workers
