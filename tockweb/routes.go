package tockweb

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// Every route is one element of a path, and takes names and IDs in its query. So
// all screens are in one directory, whatever its prefix, and a name may hold any
// bytes. The routes of actions, which take a POST, are in actions.go.
var screens = map[string]func(*request) (screen, error){
	"":          (*request).overviewScreen,
	"wheel":     sourceScreen(wheelType),
	"timeouts":  sourceScreen(timeoutsType),
	"group":     sourceScreen(groupType),
	"scheduler": sourceScreen(schedulerType),
	"class":     sourceScreen(classType),
	"series":    (*request).seriesScreen,
	"queue":     (*request).queueScreen,
	"kind":      (*request).kindScreen,
	"jobs":      (*request).jobsScreen,
	"job":       (*request).jobScreen,
	"retryable": (*request).retryableScreen,
}

// responders are the routes for a GET that answer with something other than a screen.
var responders = map[string]func(*request, http.ResponseWriter) error{
	"search":    (*request).search,
	"payload":   (*request).downloadPayload,
	"style.css": (*request).serveAsset,
	"live.js":   (*request).serveAsset,
	"icon.svg":  (*request).serveAsset,
}

var securityHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
		"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	"Cache-Control":                "no-store",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "same-origin",
	"X-Content-Type-Options":       "nosniff",
}

// ServeHTTP serves the page's screens, its assets and its actions.
func (h *Handler) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	require(h.thresholds != Thresholds{}, "uninitialized Handler; use New")
	for name, value := range securityHeaders {
		w.Header().Set(name, value)
	}
	r := &request{Request: req, handler: h, sources: h.currentSources(), route: lastElement(req.URL.Path)}
	if err := r.serve(w); err != nil {
		r.render(w, r.errorScreen(err))
	}
}

func (r *request) serve(w http.ResponseWriter) (err error) {
	if directory := r.missingSlash(); directory != "" {
		redirect(w, directory)
		return nil
	}
	if r.query, err = parseQuery(r.URL.RawQuery); err != nil {
		return err
	}
	if act := actions[r.route]; act != nil {
		return r.act(w, act)
	}
	show, respond := screens[r.route], responders[r.route]
	switch {
	case show == nil && respond == nil:
		return refuse(http.StatusNotFound, "There is no screen named %s. The address of the first screen ends in a slash.", quoted(shorten(r.route, maxQuoted)))
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		return refuse(http.StatusMethodNotAllowed, "This address only shows something, and takes a GET.")
	case respond != nil:
		return respond(r, w)
	}
	r.observeSources()
	s, err := show(r)
	if err == nil {
		r.render(w, s)
	}
	return err
}

// missingSlash returns where to send a browser that asked for the prefix itself
// without its final slash, which would lead every relative link astray.
func (r *request) missingSlash() string {
	asked, _, _ := strings.Cut(r.RequestURI, "?")
	if name := lastElement(asked); r.URL.Path == "" && name != "" {
		return "./" + name + "/"
	}
	return ""
}

func lastElement(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }

// link returns the relative address of a route, given the names and values of its
// parameters in turn. Those without a value are left out.
func link(route string, params ...string) string {
	address, separator := "./"+route, "?"
	for i := 0; i < len(params); i += 2 {
		if params[i+1] != "" {
			address += separator + params[i] + "=" + url.QueryEscape(params[i+1])
			separator = "&"
		}
	}
	return address
}

// redirect is not http.Redirect, which would make the address absolute by a path
// that may have lost its prefix.
func redirect(w http.ResponseWriter, relative string) {
	w.Header().Set("Location", relative)
	w.WriteHeader(http.StatusSeeOther)
}

// A refusal is why a request is not served, in words for the person who made it.
type refusal struct {
	status  int
	message string
}

func (e *refusal) Error() string { return e.message }

func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

var errorTitles = map[int]string{
	http.StatusBadRequest:         "Bad request",
	http.StatusForbidden:          "Not allowed",
	http.StatusNotFound:           "Not found",
	http.StatusMethodNotAllowed:   "Not allowed",
	http.StatusConflict:           "Nothing was changed",
	http.StatusServiceUnavailable: "The store is not answering",
}

type errorView struct {
	Message, Cause, Back string
}

// errorScreen explains a refusal. Any other error is a store's.
func (r *request) errorScreen(err error) screen {
	s, view := screen{Template: "error"}, errorView{Back: r.back()}
	refused, ok := errors.AsType[*refusal](err)
	switch {
	case ok:
		s.Status, view.Message = refused.status, refused.message
	case r.Method == http.MethodPost:
		s.Status, view.Cause = http.StatusServiceUnavailable, err.Error()
		view.Message = "The action may or may not have been carried out. Look before you try it again."
	default:
		s.Status, view.Cause = http.StatusServiceUnavailable, err.Error()
		view.Message = "This screen will come back by itself when the store does."
		s.Live, s.Reload = screens[r.route] != nil, screens[r.route] != nil
	}
	s.Title, s.View = errorTitles[s.Status], view
	return s
}
