package tockweb

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/internal/display"
)

const (
	bulkWait  = 300 * time.Millisecond // for a small bulk to finish, so that its first screen has the result
	bulkShown = 10 * time.Minute       // for which other screens list one that has finished
)

// bulkLinks returns the actions on all the jobs of a list.
func (r *request) bulkLinks(queue *Source, f durable.Filter) (links []anchor) {
	for _, v := range []*verb{retryVerb, cancelVerb, deleteVerb} {
		if r.handler.allowActions && slices.Contains(v.lists, stateWord(f)) {
			links = append(links, anchor{fmt.Sprintf(v.wordsFor(f), "all") + "…", filterLink(v.name()+"-all", queue, f)})
		}
	}
	return links
}

// wordsFor returns the verb as a command, with a %s for its object. A job that waits
// for its time has not failed, so to call its start a retry would mislead.
func (v *verb) wordsFor(f durable.Filter) string {
	if v == retryVerb && f.State == durable.Waiting {
		return "Run %s now"
	}
	return capitalized(v.name()) + " %s"
}

func (b *bulk) title(total int) string {
	return fmt.Sprintf(b.verb.wordsFor(b.filter), formatCount(total)+" "+describe(b.filter, inflect(total, "job")))
}

type confirmView struct {
	Count                             int
	Title, Verb, Consequence, WhyNone string
	Destroys                          bool
	Confirm                           []button
	ListURL                           string
}

// confirmScreen counts the jobs, and asks. It is not live, so that the count that is
// confirmed is the one that was read.
func confirmScreen(v *verb) func(*request) (screen, error) {
	return func(r *request) (screen, error) {
		if !r.handler.allowActions {
			return screen{}, errReadOnly
		}
		queue, f, err := r.filter()
		if err != nil {
			return screen{}, err
		}
		if !slices.Contains(v.lists, stateWord(f)) {
			return screen{}, badParameter("state", stateWord(f), "one of "+strings.Join(v.lists, ", "))
		}
		refs, err := readLarge(r.Context(), queue.store, func(ctx context.Context) ([]durable.Ref, error) {
			limited := f
			limited.Limit = maxBulkJobs + 1
			return queue.store.queue.Select(ctx, v.action, limited)
		})
		if err != nil {
			return screen{}, err
		}
		view := confirmView{Verb: v.name(), Consequence: v.consequence, WhyNone: v.whyNone, Destroys: v == deleteVerb, ListURL: jobsLink(queue, f)}
		if view.Count = min(len(refs), maxBulkJobs); view.Count > 0 {
			b := queue.store.bulks.add(v, f, refs)
			view.Title = b.title(view.Count)
			view.Confirm = r.offerLeadingTo(b.link("bulk", queue), fmt.Sprintf(v.wordsFor(f), plural(view.Count, "job")), b.link("start-bulk", queue), "0")
		}
		if len(refs) > maxBulkJobs {
			view.Consequence += " More jobs match than one action takes, so these are the oldest."
		}
		return screen{Template: "confirm", View: view, Title: fmt.Sprintf(v.wordsFor(f), "all"), Parent: []anchor{queue.anchor(), {"Jobs", view.ListURL}}}, nil
	}
}

func (b *bulk) link(route string, queue *Source) string { return queue.link(route, "token", b.token) }

var errUnknownBulk = refuse(http.StatusNotFound, "This process does not know of that action. It was counted long ago or in another process, "+
	"or this one has restarted. The list of jobs shows what is left to do.")

func (r *request) startBulk(context.Context) (string, error) {
	queue, err := r.source(queueType, "queue")
	if err != nil {
		return "", err
	}
	var ended <-chan struct{}
	known := queue.store.bulks.with(r.query.Get("token"), func(b *bulk) {
		if err = r.checkVersion(strconv.Itoa(b.starts), "This action had already been started."); err != nil {
			return
		}
		if b.phase != bulkCounted && b.phase != bulkHalted {
			err = changed("This action is running, or has finished.")
			return
		}
		ended = queue.store.startBulk(b)
	})
	if !known {
		return "", changed("The jobs were counted too long ago, or in another process. Count them again.")
	}
	if err == nil {
		select {
		case <-ended:
		case <-time.After(bulkWait):
		}
	}
	return "", err // its screen says how it is doing
}

func (r *request) stopBulk(context.Context) (string, error) {
	queue, err := r.source(queueType, "queue")
	if err != nil {
		return "", err
	}
	err = errUnknownBulk
	queue.store.bulks.with(r.query.Get("token"), func(b *bulk) {
		if err = changed("This action is no longer running."); b.running() {
			b.phase, err = bulkStopping, nil
		}
	})
	return "Asked the action to stop after the step that it is in.", err
}

// A bulkView is a bulk at one instant.
type bulkView struct {
	Title, URL, ListURL string
	bulk                *bulk
	progress            bulkProgress
	queue               *Source
	r                   *request
}

func (r *request) bulkView(queue *Source, b *bulk, p bulkProgress) *bulkView {
	return &bulkView{b.title(p.total), b.link("bulk", queue), jobsLink(queue, b.filter), b, p, queue, r}
}

// bulkViews returns the newest few of a queue's bulks that have been confirmed, and all
// that have not finished, so that whoever has left one's screen finds it again.
func (r *request) bulkViews(queue *Source) (views []*bulkView) {
	queue.store.bulks.each(func(b *bulk, p bulkProgress) {
		if p.phase != bulkCounted && (p.phase != bulkFinished || time.Since(p.since) < bulkShown) {
			views = append(views, r.bulkView(queue, b, p))
		}
	})
	slices.Reverse(views)
	const newest = 3
	n := 0
	return slices.DeleteFunc(views, func(v *bulkView) bool {
		n++
		return n > newest && v.progress.phase == bulkFinished
	})
}

// Total counts the jobs that were confirmed.
func (v *bulkView) Total() int { return v.progress.total }

// Processed counts those that have been changed or left alone.
func (v *bulkView) Processed() int { return v.progress.done + v.progress.skipped }

// Running reports whether the bulk is under way.
func (v *bulkView) Running() bool { return v.progress.running() }

// Cause is the error that interrupted it, if one did.
func (v *bulkView) Cause() string { return display.Message(v.progress.err) }

// Summary says how far it has come.
func (v *bulkView) Summary() string {
	p := v.progress
	counts := fmt.Sprintf("%s %s of %s.", capitalized(v.bulk.verb.past), formatCount(p.done), plural(p.total, "job"))
	if p.skipped > 0 {
		counts += fmt.Sprintf(" Left %s alone that had changed since the count.", formatCount(p.skipped))
	}
	switch {
	case p.phase == bulkCounted:
		return "It has not been confirmed."
	case p.running():
		return "Under way. " + counts
	case p.err != nil:
		return "Interrupted " + formatRelative(p.since) + ". " + counts
	case p.phase == bulkHalted:
		return "Stopped " + formatRelative(p.since) + ". " + counts
	}
	return "Finished " + formatRelative(p.since) + ". " + counts
}

// Buttons offers to stop it, or to go on with the jobs that are left.
func (v *bulkView) Buttons() []button {
	switch v.progress.phase {
	case bulkRunning:
		return v.r.offer("Stop", v.bulk.link("stop-bulk", v.queue), "")
	case bulkHalted:
		return v.r.offer("Continue", v.bulk.link("start-bulk", v.queue), strconv.Itoa(v.progress.starts))
	}
	return nil
}

// Problems implements troubled.
func (v *bulkView) Problems() []*problem {
	if v.progress.err == nil {
		return nil
	}
	rep := reporter{"actions", "The action ", v.Title, v.queue.name, v.URL}
	return []*problem{rep.problem(interrupted, " was interrupted", plural(v.Total()-v.Processed(), "job")+" left").because(v.Cause())}
}

func (r *request) bulkScreen() (screen, error) {
	queue, err := r.source(queueType, "queue")
	if err != nil {
		return screen{}, err
	}
	var view *bulkView
	if !queue.store.bulks.with(r.query.Get("token"), func(b *bulk) { view = r.bulkView(queue, b, b.bulkProgress) }) {
		return screen{}, errUnknownBulk
	}
	return screen{
		Template: "bulk", View: view, Title: fmt.Sprintf(view.bulk.verb.wordsFor(view.bulk.filter), "all"),
		Parent: []anchor{queue.anchor(), {"Jobs", view.ListURL}}, Live: true, Reload: view.Running(),
	}, nil
}
