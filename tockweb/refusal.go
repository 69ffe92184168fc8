package tockweb

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/internal/display"
)

// A refusal is why a request is not served, in words for the person who made it. Any
// other error is a store's.
type refusal struct {
	status  int
	message string
	field   string // of a form, if the refusal is about what was typed there
}

func (e *refusal) Error() string { return e.message }

func refuse(status int, format string, args ...any) error {
	return &refusal{status: status, message: fmt.Sprintf(format, args...)}
}

func missingParameter(name string) error {
	return refuse(http.StatusBadRequest, "The parameter %s is missing.", quoted(name))
}

func badParameter(name, value, want string) error {
	return refuse(http.StatusBadRequest, "The parameter %s must be %s, not %s.", quoted(name), want, quoted(display.Shorten(value, maxQuoted)))
}

func badField(name, message string) error { return &refusal{http.StatusBadRequest, message, name} }

// changed refuses an action that was offered for a state that no longer holds.
func changed(format string, args ...any) error {
	return refuse(http.StatusConflict, "Nothing was changed. "+format, args...)
}

var errorTitles = map[int]string{
	http.StatusBadRequest:         "Bad request",
	http.StatusRequestURITooLong:  "Bad request",
	http.StatusForbidden:          "Not allowed",
	http.StatusNotFound:           "Not found",
	http.StatusMethodNotAllowed:   "Not allowed",
	http.StatusServiceUnavailable: "The store is not answering",
}

type errorView struct{ Message, Cause string }

// errorScreen explains an error. A screen that lacks its store or its subject keeps
// asking, since either may come back.
func (r *request) errorScreen(err error) screen {
	isScreen := routes[r.route].show != nil && r.Method == http.MethodGet
	if refused, ok := errors.AsType[*refusal](err); ok {
		return screen{
			Template: "error", View: errorView{Message: refused.message}, Status: refused.status,
			Title: errorTitles[refused.status], Live: isScreen && refused.status == http.StatusNotFound,
		}
	}
	const status = http.StatusServiceUnavailable
	view := errorView{Message: "Try again when it does.", Cause: err.Error()}
	if isScreen {
		view.Message = "This screen will come back by itself when the store does."
	}
	return screen{Template: "error", View: view, Status: status, Title: errorTitles[status], Live: isScreen, Reload: isScreen}
}

// causeOf returns, as a sentence, why package durable found an argument invalid.
func causeOf(err error) string {
	message := err.Error()
	for wrapped := err; errors.Is(wrapped, durable.ErrInvalid) && strings.HasPrefix(message, "durable: "); {
		if wrapped = errors.Unwrap(wrapped); wrapped != nil {
			message = wrapped.Error()
		}
	}
	return capitalized(display.Shorten(message, errorLineBytes)) + "."
}
