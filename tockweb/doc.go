// Package tockweb shows a program's timers, task groups, CPU classes and durable
// jobs on one live web page. Its first screen says what is wrong.
//
//	page := tockweb.New()
//	page.Add(
//		tockweb.Wheel(tock.Default(), "default"),
//		tockweb.Group(group, "webhooks"),
//		tockweb.Queue(queue, "jobs"),
//	)
//	mux.Handle("/debug/tock/", requireAdmin(page))
//
// The page has no authentication of its own, and shows payloads and errors, so
// mount it behind yours. It is read-only unless [AllowActions] is given. It reads
// nothing while nobody looks at it, and needs no Close.
//
// docs/web.md says how to mount and secure it.
package tockweb
