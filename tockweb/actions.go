package tockweb

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"
)

const (
	actionTimeout = 15 * time.Second
	maxFormBytes  = 4 << 10
)

// An action changes something, and says what it did. Its context does not end when
// the viewer leaves, as a browser does at the second click of two.
type action func(*request, context.Context) (did string, err error)

// A button is an action as a screen offers it. What it acts on is in its URL and
// not in hidden fields, whose line ends a browser would rewrite.
type button struct {
	Label, URL string
	Key        string // the same for this action on this thing, in whatever state
}

// offer returns a button for the action at address, or none if the page is read-only.
// The action holds only while its subject has that version, and leads back here.
func (r *request) offer(label, address, version string) []button {
	return r.offerLeadingTo(r.here(), label, address, version)
}

func (r *request) offerLeadingTo(back, label, address, version string) []button {
	if !r.handler.allowActions {
		return nil
	}
	target := withParameter(address, "once", r.once)
	if version != "" {
		target = withParameter(target, "version", version)
	}
	return []button{{label, withParameter(target, "back", back), label + " " + address}}
}

// checkVersion refuses an action whose button was offered for another version.
func (r *request) checkVersion(now, format string, args ...any) error {
	switch r.query.Get("version") {
	case "":
		return missingParameter("version")
	case now:
		return nil
	}
	return changed(format, args...)
}

var (
	crossOrigin http.CrossOriginProtection
	errReadOnly = refuse(http.StatusForbidden, "This page is read-only.")
)

// act carries out an action, and sends the viewer back to where it was offered, to be
// told there what came of it.
func (r *request) act(w http.ResponseWriter, do action) error {
	switch {
	case !r.handler.allowActions:
		return errReadOnly
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		return refuse(http.StatusMethodNotAllowed, "This address changes something, and takes a POST.")
	case crossOrigin.Check(r.Request) != nil:
		return refuse(http.StatusForbidden, "The request came from another site.")
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	r.Form = r.query // keeps ParseForm from reading the query again
	if err := r.ParseForm(); err != nil {
		return refuse(http.StatusBadRequest, "The form cannot be read, or is longer than %s.", plural(maxFormBytes, "byte"))
	}
	var identity string
	if r.query.Has("once") {
		identity = strings.Join([]string{r.route, r.query.Encode(), r.PostForm.Encode()}, " ")
	}
	token := r.handler.presses.once(identity, func() notice { return r.carryOut(do) })
	back := withParameter(r.back(), "notice", token)
	if n := r.handler.presses.noticeOf(token); n.BesideField() {
		back += "#" + n.form + "-" + n.field // which gives the field the focus
	}
	redirect(w, back)
	return nil
}

func (r *request) carryOut(do action) notice {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), actionTimeout)
	defer cancel()
	did, err := do(r, ctx)
	if err == nil {
		return notice{Text: did, status: http.StatusOK}
	}
	n := notice{form: r.route, typed: r.PostForm}
	if refused, ok := errors.AsType[*refusal](err); ok {
		n.Text, n.status, n.field = refused.message, refused.status, refused.field
	}
	if n.status == 0 {
		n.Text, n.Cause = "The store is not answering. The action may or may not have been carried out.", err.Error()
	}
	n.status = cmp.Or(n.status, http.StatusServiceUnavailable)
	return n
}
