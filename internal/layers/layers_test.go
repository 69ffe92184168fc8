package layers

import (
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

const module = "github.com/tocklib/tock"

// layers lists the packages from the bottom up. One may import those in earlier
// rows, and those that the same pattern matches.
var layers = [][]string{
	{"internal/..."},
	{"."},
	{"sched", "fair"},
	{"cron", "sched/schedgroup"},
	{"durable/internal/..."},
	{"durable"},
	{"internal/display"},
	{"durable/sqlite", "durable/postgres", "durable/durabletest", "tockprom", "tockweb/..."},
	{"bench/...", "cmd/...", "examples/..."},
}

// lean are the packages that, with all that they import, depend only on the
// standard library and golang.org/x/sys.
var lean = []string{".", "sched", "fair"}

func TestModuleKeepsTheRules(t *testing.T) {
	for _, breach := range breaches(t, os.DirFS("../..")) {
		t.Error(breach)
	}
}

func TestBreachesAreFound(t *testing.T) {
	for _, c := range []struct{ file, imports, want string }{
		{"a.go", "example.com/x", "example.com/x is a dependency of a lean package"},
		{"fair/a_windows.go", "golang.org/x/sync", "golang.org/x/sync is a dependency of a lean package"},
		{"internal/engine/a.go", "example.com/x", "example.com/x is a dependency of a lean package"},
		{"internal/engine/a.go", module, module + " is not in a lower layer"},
		{"fair/a.go", module + "/sched", module + "/sched is not in a lower layer"},
		{"cron/a.go", "C", "C means cgo"},
		{"cron/a.go", "unsafe\"\n//go:linkname now time.now\nimport \"time", "go:linkname"},
		{"extra/a.go", "time", "is in no layer"},
	} {
		got := breaches(t, fstest.MapFS{
			"tock.go": {Data: fmt.Appendf(nil, "package p; import %q", module+"/internal/engine")},
			c.file:    {Data: []byte("package p; import \"" + c.imports + "\"")},
		})
		if len(got) != 1 || !strings.Contains(got[0], c.want) {
			t.Errorf("%s importing %s: got %q, want one breach with %q", c.file, c.imports, got, c.want)
		}
	}
}

// A source is a Go file that is not a test.
type source struct {
	name, dir string
	imports   []string
	linkname  bool
}

func breaches(t *testing.T, root fs.FS) (found []string) {
	sources := read(t, root)
	underLean := reach(sources, lean)
	for _, s := range sources {
		report := func(format string, args ...any) {
			found = append(found, s.name+": "+fmt.Sprintf(format, args...))
		}
		row, pattern := layerOf(s.dir)
		if row < 0 {
			report("package %s is in no layer; add it to the table", s.dir)
			continue
		}
		if s.linkname {
			report("go:linkname is not allowed")
		}
		for _, imported := range s.imports {
			if dir, ok := local(imported); ok {
				if r, p := layerOf(dir); r >= row && p != pattern {
					report("%s is not in a lower layer", imported)
				}
			} else if imported == "C" {
				report("importing C means cgo")
			} else if underLean[s.dir] && !standard(imported) && !within(imported, "golang.org/x/sys") {
				report("%s is a dependency of a lean package", imported)
			}
		}
	}
	return found
}

// read parses the sources under root. It ignores build constraints, and so
// covers every platform and tag at once.
func read(t *testing.T, root fs.FS) (sources []source) {
	err := fs.WalkDir(root, ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && name != "." && (d.Name() == "testdata" || strings.ContainsAny(d.Name()[:1], "._")):
			return fs.SkipDir // as the go command does
		case d.IsDir() || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		text, err := fs.ReadFile(root, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ImportsOnly)
		if err != nil {
			return err
		}
		s := source{name: name, dir: path.Dir(name), linkname: strings.Contains(string(text), "\n//go:linkname ")}
		for _, spec := range file.Imports {
			s.imports = append(s.imports, strings.Trim(spec.Path.Value, "\"`"))
		}
		sources = append(sources, s)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if !slices.ContainsFunc(sources, func(s source) bool { return s.dir == "." }) {
		t.Fatal("the root package was not found")
	}
	return sources
}

// reach returns the given directories, and those that they import at any remove.
func reach(sources []source, dirs []string) map[string]bool {
	reached := map[string]bool{}
	var visit func(string)
	visit = func(dir string) {
		reached[dir] = true
		for _, s := range sources {
			for _, imported := range s.imports {
				if next, ok := local(imported); ok && s.dir == dir && !reached[next] {
					visit(next)
				}
			}
		}
	}
	for _, dir := range dirs {
		visit(dir)
	}
	return reached
}

// layerOf returns the last row and pattern of layers that match dir, or a row of -1.
func layerOf(dir string) (row int, pattern string) {
	for row, patterns := range slices.Backward(layers) {
		for _, pattern := range patterns {
			if tree, ok := strings.CutSuffix(pattern, "/..."); dir == pattern || ok && within(dir, tree) {
				return row, pattern
			}
		}
	}
	return -1, ""
}

// local returns the directory of an import path, if that is of this module.
func local(imported string) (dir string, ok bool) {
	return path.Clean("./" + strings.TrimPrefix(imported, module)), within(imported, module)
}

func within(name, tree string) bool { return name == tree || strings.HasPrefix(name, tree+"/") }

func standard(imported string) bool {
	first, _, _ := strings.Cut(imported, "/")
	return !strings.Contains(first, ".")
}
