package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tocklib/tock/cron"
	"github.com/tocklib/tock/durable"
)

const (
	maxName = 100
	maxText = 4096
	guest   = "guest" // the tenant of a reminder that has no user
)

func routes(q *durable.Queue) http.Handler {
	mux := http.NewServeMux()
	for _, path := range []string{"/reminders/{name}", "/users/{user}/reminders/{name}"} {
		mux.HandleFunc("PUT "+path, reminders{q}.put)
		mux.HandleFunc("DELETE "+path, reminders{q}.delete)
	}
	return mux
}

type reminders struct{ q *durable.Queue }

// put sets the reminder of that name, in place of any other.
func (rs reminders) put(w http.ResponseWriter, r *http.Request) {
	job, spec, err := parse(w, r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if spec != "" {
		if _, err = rs.q.Cancel(r.Context(), job.Kind, job.Key); err == nil {
			err = rs.q.Repeat(r.Context(), job.Key, spec, job)
		}
	} else if err = rs.q.Unrepeat(r.Context(), job.Key); err == nil {
		_, err = rs.q.Enqueue(r.Context(), job)
	}
	respond(w, err)
}

func (rs reminders) delete(w http.ResponseWriter, r *http.Request) {
	key, err := keyOf(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if err = rs.q.Unrepeat(r.Context(), key); err == nil {
		_, err = rs.q.Cancel(r.Context(), string(send), key)
	}
	respond(w, err)
}

// parse returns a request's job, and its cron spec if it is to repeat.
func parse(w http.ResponseWriter, r *http.Request) (job durable.Job, spec string, err error) {
	key, keyErr := keyOf(r)
	text, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxText))
	if err = cmp.Or(keyErr, err); err != nil {
		return job, "", err
	}
	if !utf8.Valid(text) {
		return job, "", errors.New("the text is not UTF-8")
	}
	if job, err = send.Job(reminder{Text: string(text)}); err != nil {
		return job, "", err
	}
	job.Key, job.Tenant = key, cmp.Or(r.PathValue("user"), guest)

	in, spec := r.URL.Query().Get("in"), r.URL.Query().Get("cron")
	if (in == "") == (spec == "") {
		return job, "", errors.New("give either ?in=DURATION or ?cron=SPEC")
	}
	if spec != "" {
		_, err = cron.Parse(spec, nil)
		return job, spec, err
	}
	delay, err := time.ParseDuration(in)
	job.Due = time.Now().Add(delay)
	return job, "", err
}

// keyOf returns the key of a request's job. A key is unique within a kind, not
// within a tenant, so it includes the user.
func keyOf(r *http.Request) (string, error) {
	user, name := r.PathValue("user"), r.PathValue("name")
	for _, s := range []string{user, name} {
		if len(s) > maxName || !utf8.ValidString(s) || strings.ContainsFunc(s, unicode.IsControl) {
			return "", fmt.Errorf("a name is up to %d bytes of plain text", maxName)
		}
	}
	if user == "" {
		return name, nil
	}
	return url.PathEscape(user) + "/" + name, nil
}

func respond(w http.ResponseWriter, err error) {
	if err != nil {
		log.Print(err)
		http.Error(w, "the database failed; try again", http.StatusServiceUnavailable)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}
