package tockweb

import (
	"net/http"
	"strings"

	"github.com/tocklib/tock/durable"
)

// retryingWord is offered as a state, and selects the waiting jobs that have failed.
const retryingWord = "retrying"

// filter returns the queue that the request names, and which of its jobs.
func (r *request) filter() (*Source, durable.Filter, error) {
	f := durable.Filter{Kind: r.query.Get("kind"), Key: r.query.Get("key"), Tenant: r.query.Get("tenant"), Batch: r.query.Get("batch")}
	queue, err := r.source(queueType, "queue")
	if err != nil {
		return nil, f, err
	}
	word := r.query.Get("state")
	if f.Retrying = strings.EqualFold(strings.TrimSpace(word), retryingWord); !f.Retrying && f.State.UnmarshalText([]byte(word)) != nil {
		return nil, f, badParameter("state", word, "waiting, retrying, running, done, dead or canceled")
	}
	if err := f.Validate(); err != nil {
		return nil, f, refuse(http.StatusBadRequest, "%s", causeOf(err))
	}
	return queue, f, nil
}

// stateWord returns the parameter "state" for a filter.
func stateWord(f durable.Filter) string {
	if f.Retrying {
		return retryingWord
	}
	return string(f.State)
}

func filterLink(route string, queue *Source, f durable.Filter, more ...string) string {
	return queue.link(route, append([]string{"state", stateWord(f), "kind", f.Kind, "key", f.Key, "tenant", f.Tenant, "batch", f.Batch}, more...)...)
}

func jobsLink(queue *Source, f durable.Filter, more ...string) string {
	return filterLink("jobs", queue, f, more...)
}

// describe puts a filter into words: "dead jobs of the kind “mail”".
func describe(f durable.Filter, noun string) string {
	words := strings.TrimSpace(stateWord(f) + " " + noun)
	for _, part := range [][2]string{{" of the kind ", f.Kind}, {" with the key ", f.Key}, {" for the tenant ", f.Tenant}, {" in the batch ", f.Batch}} {
		if part[1] != "" {
			words += part[0] + quoted(shortName(part[1]))
		}
	}
	return words
}

// filterJobs takes what was typed into the form above a list, and leads to that list.
// It drops the spaces that come along when a name is pasted. The list itself must
// not, because a link to it may hold a key that really has them.
func (r *request) filterJobs(w http.ResponseWriter) error {
	for _, name := range []string{"kind", "key", "tenant", "batch"} {
		r.query.Set(name, strings.TrimSpace(r.query.Get(name)))
	}
	queue, f, err := r.filter()
	if err != nil {
		return err
	}
	// Chromium keeps even a no-store screen for Back, with the text that was typed into it,
	// unless a cookie has changed. Without JavaScript nothing else would empty the fields.
	http.SetCookie(w, &http.Cookie{Name: "tock-filtered", Value: r.once, MaxAge: 1, HttpOnly: true, SameSite: http.SameSiteStrictMode})
	redirect(w, jobsLink(queue, f))
	return nil
}
