package tockweb

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tocklib/tock/internal/display"
)

// A screen copies its own address into each of its buttons, so what an address may
// hold is bounded before anything else is done.
const (
	maxAddress = 32 << 10
	maxValue   = 2 << 10 // of a parameter, unless valueLimits has it; a key may be that long
	maxQuoted  = 80      // of a bad value, in the message about it
)

var valueLimits = map[string]int{
	"back": maxAddress, "list": maxAddress, // addresses, which screenAddress reads in turn
	"id": 64, "before": 64, "after": 64, "page": 64, "state": 64, "sort": 64, "of": 64, "token": 64, "version": 64, "once": 64,
}

func limitOf(param string) int {
	if limit, ok := valueLimits[param]; ok {
		return limit
	}
	return maxValue
}

// parseQuery returns the first value of each parameter that params names. It ignores
// all the rest, even if that cannot be read.
func parseQuery(raw, params string) (url.Values, error) {
	query, known := url.Values{}, strings.Fields(params)
	for pair := range strings.SplitSeq(raw, "&") {
		name, encoded, _ := strings.Cut(pair, "=")
		if !slices.Contains(known, name) || query.Has(name) {
			continue
		}
		value, err := url.QueryUnescape(encoded)
		if err != nil {
			return nil, badParameter(name, encoded, "percent-encoded")
		}
		if limit := limitOf(name); len(value) > limit {
			return nil, refuse(http.StatusBadRequest, "The parameter %s must be at most %s.", quoted(name), plural(limit, "byte"))
		}
		query.Set(name, value)
	}
	return query, nil
}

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

// inLink returns as much as a link holds of a name that the program chose, which
// may be of any length.
func inLink(name string) string { return display.Prefix(name, maxValue) }

// addressOf returns the address of a route with those parameters of query that it takes.
func addressOf(route string, query url.Values) string {
	var params []string
	for name := range strings.FieldsSeq(routes[route].params) {
		params = append(params, name, query.Get(name))
	}
	return link(route, params...)
}

// screenAddress returns an address that came in a parameter as the page would write
// it, or "" unless it is that of a screen. So no link can lead a viewer elsewhere.
func screenAddress(address string) string {
	name, raw, _ := strings.Cut(strings.TrimPrefix(address, "./"), "?")
	query, err := parseQuery(raw, routes[name].params)
	if address == "" || err != nil || routes[name].show == nil {
		return ""
	}
	if query.Has("list") {
		query.Set("list", listAddress(query.Get("list")))
	}
	return addressOf(name, query)
}

// listAddress is screenAddress for the list that a job was opened from.
func listAddress(address string) string {
	if name, _, _ := strings.Cut(strings.TrimPrefix(address, "./"), "?"); name == "job" {
		return ""
	}
	return screenAddress(address)
}

// withParameter adds a parameter to an address.
func withParameter(address, name, value string) string {
	if strings.Contains(address, "?") {
		return address + "&" + name + "=" + url.QueryEscape(value)
	}
	return address + "?" + name + "=" + url.QueryEscape(value)
}

// redirect is not http.Redirect, which would make the address absolute by a path
// that may have lost its prefix.
func redirect(w http.ResponseWriter, relative string) {
	w.Header().Set("Location", relative)
	w.WriteHeader(http.StatusSeeOther)
}
