package sqlite

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tocklib/tock/durable/internal/store"
)

const visitVariable = "TOCK_TEST_VISIT"

// TestVisit is another process, which opens a file, adds a job and closes it.
func TestVisit(t *testing.T) {
	path := os.Getenv(visitVariable)
	if path == "" {
		t.Skip("runs only as a child process")
	}
	openFile(t, path).add(store.Job{Kind: "visit"})
}

func TestNoJobIsLostAfterTheProcessHasReadItsOwnFiles(t *testing.T) {
	f := newFile(t)
	copyFiles := func() string {
		to := t.TempDir()
		must(t, os.CopyFS(to, os.DirFS(filepath.Dir(f.path))))
		return filepath.Join(to, filepath.Base(f.path))
	}
	f.add(store.Job{Kind: "k"})
	copyFiles()

	visit := exec.Command(os.Args[0], "-test.run=^TestVisit$")
	visit.Env = append(os.Environ(), visitVariable+"="+f.path)
	if out, err := visit.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for range 100 {
		f.add(store.Job{Kind: "k"})
	}

	// A copy of the files is what a process leaves when it is killed.
	equal(t, "jobs", len(openFile(t, copyFiles()).all()), 102)
}
