package tockweb

import (
	"net/http"
	"strings"

	"github.com/tocklib/tock/internal/display"
)

// A route is one element of a path, and takes names and IDs in its query. So all
// screens are in one directory, whatever its prefix, and a name may hold any bytes.
// It has one of show, respond and act.
type route struct {
	params string // the parameters that it takes, with spaces between; all others are dropped

	show    func(*request) (screen, error)
	respond func(*request, http.ResponseWriter) error // to a GET, with something other than a screen
	act     action
}

// The parameters that several routes share.
const (
	listParams   = " search state sort page"
	filterParams = " queue state kind key tenant batch"
	actionParams = " version once back"
)

// routes is filled by init, because its functions refer to it in making links.
var routes map[string]route

func init() {
	routes = map[string]route{
		"":          {show: (*request).overviewScreen},
		"find":      {show: (*request).findScreen, params: "search"},
		"problems":  {show: (*request).problemsScreen, params: "of" + listParams},
		"wheel":     {show: sourceScreen(wheelType), params: "name"},
		"timeouts":  {show: sourceScreen(timeoutsType), params: "name"},
		"group":     {show: sourceScreen(groupType), params: "name"},
		"scheduler": {show: sourceScreen(schedulerType), params: "name"},
		"class":     {show: sourceScreen(classType), params: "name class"},
		"classes":   {show: (*request).classesScreen, params: "scheduler" + listParams},

		"all-series":    {show: (*request).allSeriesScreen, params: "group" + listParams},
		"series":        {show: (*request).seriesScreen, params: "group id name"},
		"pause-series":  {act: (*request).pauseSeries, params: "group id name" + actionParams},
		"resume-series": {act: (*request).resumeSeries, params: "group id name" + actionParams},
		"run-series":    {act: (*request).runSeries, params: "group id name" + actionParams},

		"queue":   {show: (*request).queueScreen, params: "name"},
		"kinds":   {show: (*request).kindsScreen, params: "queue" + listParams},
		"tenants": {show: (*request).tenantsScreen, params: "queue kind" + listParams},
		"repeats": {show: (*request).repeatsScreen, params: "queue" + listParams},
		"repeat":  {show: (*request).repeatScreen, params: "queue name"},
		"batches": {show: (*request).batchesScreen, params: "queue" + listParams},
		"batch":   {show: (*request).batchScreen, params: "queue batch tenant"},

		"kind":          {show: (*request).kindScreen, params: "queue kind"},
		"pause-kind":    {act: onRules(ofKind, pause), params: "queue kind" + actionParams},
		"resume-kind":   {act: onRules(ofKind, resume), params: "queue kind" + actionParams},
		"hold-kind":     {act: onRules(ofKind, hold), params: "queue kind" + actionParams},
		"limit-kind":    {act: onRules(ofKind, limit), params: "queue kind" + actionParams},
		"limit-tenants": {act: onRules(ofEachTenant, limit), params: "queue kind" + actionParams},

		"tenant":        {show: (*request).tenantScreen, params: "queue kind tenant"},
		"pause-tenant":  {act: onRules(ofTenant, pause), params: "queue kind tenant" + actionParams},
		"resume-tenant": {act: onRules(ofTenant, resume), params: "queue kind tenant" + actionParams},
		"hold-tenant":   {act: onRules(ofTenant, hold), params: "queue kind tenant" + actionParams},
		"limit-tenant":  {act: onRules(ofTenant, limit), params: "queue kind tenant" + actionParams},

		"jobs":       {show: (*request).jobsScreen, params: filterParams + " before after"},
		"search":     {respond: (*request).filterJobs, params: filterParams},
		"job":        {show: (*request).jobScreen, params: "queue id list"},
		"payload":    {respond: (*request).download, params: "queue id"},
		"result":     {respond: (*request).download, params: "queue id"},
		"retry-job":  {act: onJob(retryVerb), params: "queue id" + actionParams},
		"cancel-job": {act: onJob(cancelVerb), params: "queue id" + actionParams},
		"abort-job":  {act: onJob(abortVerb), params: "queue id" + actionParams},
		"delete-job": {act: onJob(deleteVerb), params: "queue id" + actionParams},

		"retry-all":  {show: confirmScreen(retryVerb), params: filterParams},
		"cancel-all": {show: confirmScreen(cancelVerb), params: filterParams},
		"delete-all": {show: confirmScreen(deleteVerb), params: filterParams},
		"bulk":       {show: (*request).bulkScreen, params: "queue token"},
		"start-bulk": {act: (*request).startBulk, params: "queue token" + actionParams},
		"stop-bulk":  {act: (*request).stopBulk, params: "queue token" + actionParams},

		"style.css": {respond: (*request).serveAsset, params: "v"},
		"live.js":   {respond: (*request).serveAsset, params: "v"},
		"icon.svg":  {respond: (*request).serveAsset, params: "v"},
	}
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
	r := newRequest(h, req)
	if err := r.serve(w); err != nil {
		r.render(w, r.errorScreen(err))
	}
}

func (r *request) serve(w http.ResponseWriter) (err error) {
	if len(r.URL.Path)+len(r.URL.RawQuery) > maxAddress {
		return refuse(http.StatusRequestURITooLong, "The address is longer than %s.", plural(maxAddress, "byte"))
	}
	if directory := r.missingSlash(); directory != "" {
		redirect(w, directory)
		return nil
	}
	route, ok := routes[r.route]
	if !ok {
		return refuse(http.StatusNotFound, "There is no screen named %s. The address of the first screen ends in a slash.", quoted(display.Shorten(r.route, maxQuoted)))
	}
	if r.query, err = parseQuery(r.URL.RawQuery, route.params+" notice"); err != nil {
		return err
	}
	switch {
	case route.act != nil:
		return r.act(w, route.act)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		return refuse(http.StatusMethodNotAllowed, "This address only shows something, and takes a GET.")
	case route.respond != nil:
		return route.respond(r, w)
	}
	r.notice = r.handler.presses.noticeOf(r.query.Get("notice"))
	r.observeSources()
	s, err := route.show(r)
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
