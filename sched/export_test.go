package sched

import "time"

// SetWallClock gives a new group a wall clock that may jump.
func (g *Group) SetWallClock(now func() time.Time) { g.wall = wallClock{now: now, canJump: true} }
