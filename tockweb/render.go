package tockweb

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/tocklib/tock/internal/display"
)

// refreshHeader marks the requests by which live.js keeps a screen up to date.
const refreshHeader = "Tock-Refresh"

//go:embed assets templates
var files embed.FS

// A screen is what a route shows within the layout.
type screen struct {
	Template string // a file in templates/screens
	View     any    // for that template
	Status   int    // 200 if zero

	Title  string
	Type   string   // of the thing that Title names
	Parent []anchor // the screens above this one
	Live   bool     // whether live.js refreshes it
	Reload bool     // whether a browser without JavaScript should load it again soon
}

type anchor struct{ Text, URL string }

// A layout is a screen and all that surrounds it.
type layout struct {
	screen
	Site     string
	Sections []section
	AtHome   bool
	Notice   notice
	Search   string // what the box that finds anything holds
	ReadOnly bool
	Version  string // of the assets
}

type section struct {
	Title string
	Links []sectionLink
}

type sectionLink struct {
	anchor
	Icon    string
	Current bool
}

func (r *request) render(w http.ResponseWriter, s screen) {
	var page bytes.Buffer
	s.Reload = s.Reload || slices.ContainsFunc(r.storeStatuses(), func(s storeStatus) bool { return s.Error != "" })
	search := ""
	if r.route == "find" {
		search = r.query.Get("search")
	}
	err := templates()[s.Template].ExecuteTemplate(&page, "layout.html", layout{
		screen:   s,
		Site:     r.handler.title,
		Sections: r.navigation(),
		AtHome:   s.Template == "overview",
		Notice:   r.notice,
		Search:   search,
		ReadOnly: !r.handler.allowActions,
		Version:  assetsVersion(),
	})
	if err != nil {
		http.Error(w, "tockweb: "+err.Error(), http.StatusInternalServerError)
		return
	}
	if r.Method == http.MethodGet && r.Header.Get(refreshHeader) != "" {
		s.Status = http.StatusOK // a browser would log an error for every refresh during an outage
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(cmp.Or(s.Status, r.notice.status, http.StatusOK))
	_, _ = page.WriteTo(w) // an error means that the viewer has left
}

// navigation links to every source. Classes, which may be many, are reached through
// their scheduler or, if that is not on the page, through their list.
func (r *request) navigation() (sections []section) {
	cpuLinked := map[string]bool{}
	for _, s := range r.sources {
		current, url := s == r.subject, s.url()
		if s.typ == schedulerType || s.typ == classType {
			if cpuLinked[s.name] {
				continue
			}
			if cpuLinked[s.name] = true; s.typ == classType {
				url = link("classes", "scheduler", inLink(s.name))
			}
			current = current || r.subject != nil && r.subject.typ == classType && r.subject.name == s.name
		}
		if len(sections) == 0 || sections[len(sections)-1].Title != s.typ.section {
			sections = append(sections, section{Title: s.typ.section})
		}
		last := &sections[len(sections)-1]
		last.Links = append(last.Links, sectionLink{anchor{s.name, url}, s.typ.page, current})
	}
	return sections
}

// templates has, for each screen, the layout and the shared parts with that screen's
// own template.
var templates = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("").Funcs(template.FuncMap{
		"text":      display.ForPage,
		"name":      func(name string) string { return display.ForPage(shortName(name)) },
		"message":   display.Message,
		"errorLine": errorLine,
		"errorText": errorText,
		"count":     formatCount[int],
		"total":     formatCount[uint64],
		"plural":    plural[int],
		"percent":   formatPercent,
		"duration":  formatDuration,
		"relative":  formatRelative,
		"instant":   formatInstant,
		"limit":     formatLimit,
		"size":      func(n int) string { return humanize.IBytes(uint64(n)) },
	}).ParseFS(files, "templates/*.html"))

	names, _ := fs.Glob(files, "templates/screens/*.html")
	all := map[string]*template.Template{}
	for _, name := range names {
		all[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return all
})

// assetTypes is not left to package mime, which takes its answers from the machine.
var assetTypes = map[string]string{
	"style.css": "text/css; charset=utf-8",
	"live.js":   "text/javascript; charset=utf-8",
	"icon.svg":  "image/svg+xml",
}

// assetsVersion changes whenever an asset does, so that a browser may keep them.
var assetsVersion = sync.OnceValue(func() string {
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(assetTypes)) {
		content, _ := files.ReadFile("assets/" + name)
		hash.Write(content)
	}
	return fmt.Sprintf("%.6x", hash.Sum(nil))
})

func (r *request) serveAsset(w http.ResponseWriter) error {
	if r.query.Get("v") == assetsVersion() {
		w.Header().Set("Cache-Control", "private, max-age=31536000, immutable")
	}
	w.Header().Set("Content-Type", assetTypes[r.route])
	http.ServeFileFS(w, r.Request, files, "assets/"+r.route)
	return nil
}
