// Package sched runs delayed and recurring tasks on a bounded number of workers.
//
// A [Group] is to tasks in the future what errgroup is to goroutines: schedule
// with [Group.Delay] or [Group.Go], then [Group.Wait]. A waiting task is some 30
// bytes on a timing wheel, with no goroutine. Tasks never start early, and each
// has exactly one outcome.
//
// # Limits
//
// A [Limiter] bounds tasks by key: so many at once and so often for each host,
// tenant or object. A task may have keys of several, with a cost for each, and a
// [Priority]. One that is held back costs no worker and no goroutine.
//
// # Results, changes and batches
//
// [Do] returns a task's result to a caller that waits. A [WorkQueue] calls a function
// for keys that have changed, and a [Batcher] for values that it has gathered. All
// three run as tasks of a group, under its limits.
//
// # Ending
//
// There are three ways to end a group. When its context ends, nothing more starts
// and running tasks see it. [Group.Stop] drops what is pending and lets running
// tasks be. [Group.Shutdown] lets everything that was accepted run. After any of
// them the group refuses new tasks.
//
// # Errors
//
// The first error cancels the group and is what Wait returns, unless there is an
// error handler ([WithErrorHandler]). Only a task's last attempt counts; [OnRetry]
// hears of the others. A panic crashes the program, as under a go statement, unless
// [WithRecover] is given. A task that calls [runtime.Goexit] counts as having returned nil.
//
// # Testing
//
// A Group made inside a [testing/synctest] bubble runs on its fake time, exactly,
// and must be used only there. One made outside must stay outside.
package sched
