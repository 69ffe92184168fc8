package sched

import "time"

// A Limit bounds the tasks of one key. A zero field sets no bound.
type Limit struct {
	Running int           // tasks at once
	Every   time.Duration // one start is earned this often
	Burst   int           // starts that can be saved up; at least 1
}
