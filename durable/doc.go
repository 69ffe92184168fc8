// Package durable runs jobs that outlive the process: on time, at least once,
// and on one worker at a time, however many share the queue.
//
// A [Queue] keeps its jobs in a [Store]. Package sqlite has one that needs no
// set-up, and package postgres one for several machines.
//
//	store, err := sqlite.Open(ctx, "jobs.db")
//	...
//	q := durable.New(store)
//	q.Handle("mail", sendMail)
//	_, err = q.Enqueue(ctx, durable.Job{Kind: "mail", Key: user, Due: tomorrow})
//	...
//	err = q.Run(ctx)
//
// A worker sleeps until the next job is due by the database's clock, and then
// claims it under a lease, which a heartbeat renews for as long as the job runs.
// If the worker dies, the lease runs out and the job runs again elsewhere. A
// handler must therefore be safe to run twice, and should stop when its context
// ends.
//
// A kind of job can have typed arguments ([Kind]), workers of its own
// ([Queue.Configure]) and a limit over all processes ([Queue.SetLimit]). Its jobs
// can name tenants. Those take turns under a backlog, and each can have a limit, a
// pause, a hold ([Queue.Hold]) and an order ([Queue.SetOrdered]).
//
// Jobs can work together. One can wait for a batch of others ([Job].After), give
// a result to a caller ([SetResult], [Queue.Wait]), or commit together with its
// own writes, by a store's CompleteTx. Package durabletest tests all of this
// without sleeping.
//
// docs/durable.md is the guide, with the guarantees and the limits on size, and
// docs/durable-production.md has advice for operators.
package durable
