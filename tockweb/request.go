package tockweb

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"net/url"
	"strings"

	"github.com/tocklib/tock/internal/display"
)

// A request is one request to a Handler, and what is known of it so far.
type request struct {
	*http.Request
	handler *Handler
	sources []*Source
	route   string
	query   url.Values // only what the route takes
	notice  notice     // of the action that led here, if one did

	timelines map[*Source]timeline
	subject   *Source                 // what the request is about, once that has been found
	once      string                  // tells the buttons of this screen from those of any other
	address   string                  // see here
	tables    int                     // made so far
	stores    map[*Source]storeStatus // the worst of the readings of each queue so far
}

func newRequest(h *Handler, req *http.Request) *request {
	return &request{Request: req, handler: h, sources: h.currentSources(), route: lastElement(req.URL.Path), once: rand.Text()[:10], stores: map[*Source]storeStatus{}}
}

// observeSources samples every source, so that no chart has a gap while a viewer
// is on another screen.
func (r *request) observeSources() {
	r.timelines = make(map[*Source]timeline, len(r.sources))
	for _, s := range r.sources {
		r.timelines[s] = s.observe()
	}
}

func (r *request) sourcesOf(typ *sourceType) (found []*Source) {
	for _, s := range r.sources {
		if s.typ == typ {
			found = append(found, s)
		}
	}
	return found
}

// source returns the source of that type which the parameter names. The parameter
// may be left out if there is only one.
func (r *request) source(typ *sourceType, param string) (*Source, error) {
	name, className, candidates := r.query.Get(param), r.query.Get("class"), r.sourcesOf(typ)
	for _, s := range candidates {
		if inLink(s.name) == name && inLink(s.className) == className || name == "" && len(candidates) == 1 {
			r.subject = s
			return s, nil
		}
	}
	if name == "" && len(candidates) > 0 {
		return nil, missingParameter(param)
	}
	label := (&Source{sourceID: sourceID{typ, name, className}}).label()
	return nil, refuse(http.StatusNotFound, "This page has no %s named %s.", typ.page, quoted(display.Shorten(label, maxQuoted)))
}

// someSources is source for a list, which without the parameter is of all sources.
func (r *request) someSources(typ *sourceType, param string) ([]*Source, error) {
	if all := r.sourcesOf(typ); r.query.Get(param) == "" && len(all) != 1 {
		return all, nil
	}
	s, err := r.source(typ, param)
	return []*Source{s}, err
}

// number returns a parameter that is a whole number, or 0 if it is absent. It may be
// written as the page writes a count or an ID.
func (r *request) number(name string) (int64, error) {
	n, ok := parseNumber(strings.TrimPrefix(strings.TrimSpace(r.query.Get(name)), "#"), 64)
	if !ok {
		return 0, badParameter(name, r.query.Get(name), "a whole number")
	}
	return n, nil
}

func (r *request) id() (int64, error) {
	if strings.Trim(r.query.Get("id"), "# \t") == "" {
		return 0, missingParameter("id")
	}
	return r.number("id")
}

// here returns the address of this screen.
func (r *request) here() string {
	if r.address == "" {
		r.address = screenAddress(addressOf(r.route, r.query))
	}
	return r.address
}

// back returns the screen that the parameter "back" names, or else the first.
func (r *request) back() string { return cmp.Or(screenAddress(r.query.Get("back")), link("")) }

func mapped[T, U any](items []T, f func(T) U) []U {
	results := make([]U, len(items))
	for i, item := range items {
		results[i] = f(item)
	}
	return results
}

// first returns up to n items.
func first[T any](n int, items []T) []T { return items[:min(n, len(items))] }
