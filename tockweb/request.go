package tockweb

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	maxName, maxKey = 255, 2048 // the bytes that a store allows in a kind or tenant, and in a key
	maxQuoted       = 80        // of a bad value, in the message about it
	rowsPerPage     = 50
)

// A request is one request to a Handler, and what is known of it so far.
type request struct {
	*http.Request
	handler *Handler
	sources []*Source
	route   string
	query   url.Values

	timelines map[*Source]timeline
	subject   *Source // what the request is about, once that has been found
}

// observeSources samples every source, so that no chart has a gap while a viewer
// is on another screen.
func (r *request) observeSources() {
	r.timelines = make(map[*Source]timeline, len(r.sources))
	for _, s := range r.sources {
		r.timelines[s] = s.observe()
	}
}

func (r *request) sourcesOf(typ *sourceType) []*Source {
	return slices.DeleteFunc(slices.Clone(r.sources), func(s *Source) bool { return s.typ != typ })
}

// source returns the source of that type which the parameter names. The parameter
// may be left out if there is only one.
func (r *request) source(typ *sourceType, param string) (*Source, error) {
	id, candidates := sourceID{typ: typ, name: r.query.Get(param)}, r.sourcesOf(typ)
	if typ == classType {
		id.className = r.query.Get("class")
	}
	for _, s := range candidates {
		if s.sourceID == id || id.name == "" && len(candidates) == 1 {
			r.subject = s
			return s, nil
		}
	}
	if id.name == "" {
		return nil, missingParameter(param)
	}
	label := (&Source{sourceID: id}).label()
	return nil, refuse(http.StatusNotFound, "This page has no %s named %s.", typ.page, quoted(shorten(label, maxQuoted)))
}

func missingParameter(name string) error {
	return refuse(http.StatusBadRequest, "The parameter %s is missing.", quoted(name))
}

func badParameter(name, value, want string) error {
	return refuse(http.StatusBadRequest, "The parameter %s must be %s, not %s.", quoted(name), want, quoted(shorten(value, maxQuoted)))
}

// text returns a parameter that a store could hold.
func (r *request) text(name string, maxBytes int) (string, error) {
	switch value := r.query.Get(name); {
	case len(value) > maxBytes:
		return "", badParameter(name, value, "at most "+plural(maxBytes, "byte"))
	case !utf8.ValidString(value) || strings.Contains(value, "\x00"):
		return "", badParameter(name, value, "UTF-8 without NUL")
	default:
		return value, nil
	}
}

// number returns a parameter that is a whole number, or 0 if it is absent.
func (r *request) number(name string) (int64, error) { return parseNumber(name, r.query.Get(name), 64) }

// id returns the parameter "id", which may be written as the page writes it.
func (r *request) id() (int64, error) {
	value := strings.TrimPrefix(strings.TrimSpace(r.query.Get("id")), "#")
	if value == "" {
		return 0, missingParameter("id")
	}
	return parseNumber("id", value, 64)
}

// here returns the address of this screen, with the given parameters changed as
// link takes them.
func (r *request) here(changes ...string) string {
	query := url.Values{}
	maps.Copy(query, r.query)
	query.Del("notice")
	for i := 0; i < len(changes); i += 2 {
		query.Set(changes[i], changes[i+1])
	}
	var params []string
	for _, name := range slices.Sorted(maps.Keys(query)) {
		params = append(params, url.QueryEscape(name), query.Get(name))
	}
	return link(r.route, params...)
}

// back returns the screen that the parameter "back" names, or else the first.
func (r *request) back() string {
	route, query, _ := strings.Cut(strings.TrimPrefix(r.query.Get("back"), "./"), "?")
	params, err := url.ParseQuery(query)
	if err != nil || screens[route] == nil {
		return link("")
	}
	return (&request{route: route, query: params}).here()
}

// A page is part of a list that is all in memory.
type page[T any] struct {
	Rows               []T
	First, Last, Total int // counted from 1
	Previous, Next     string
}

// paginate returns the rows of the page whose number is in a parameter. A number
// past the end gives the last page, since a list may shrink while it is shown.
func paginate[T, Row any](r *request, param string, all []T, row func(T) Row) (page[Row], error) {
	asked, err := r.number(param)
	if err != nil {
		return page[Row]{}, err
	}
	last := max((len(all)+rowsPerPage-1)/rowsPerPage, 1)
	n := int(min(max(asked, 1), int64(last)))
	p := page[Row]{First: (n-1)*rowsPerPage + 1, Last: min(n*rowsPerPage, len(all)), Total: len(all)}
	p.Rows = mapped(all[p.First-1:p.Last], row)
	if n > 1 {
		p.Previous = r.here(param, strconv.Itoa(n-1))
	}
	if n < last {
		p.Next = r.here(param, strconv.Itoa(n+1))
	}
	return p, nil
}

func mapped[T, U any](items []T, f func(T) U) []U {
	results := make([]U, len(items))
	for i, item := range items {
		results[i] = f(item)
	}
	return results
}
