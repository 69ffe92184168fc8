// Report writes benchmark results into the docs: the tables of performance.md,
// between its markers, and the chart beside it.
//
//	go run -C bench/peers ./report results.json...
//
// The files are those of the -json flag, all from one machine. Where several
// have a workload, the last one counts.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tocklib/tock/bench/internal/harness"
)

const (
	beginMarker = "<!-- results: begin -->"
	endMarker   = "<!-- results: end -->"
)

func main() {
	log.SetFlags(0)
	docs := flag.String("docs", filepath.Join("..", "..", "docs"), "the `directory` that has performance.md")
	flag.Parse()
	if err := report(*docs, flag.Args()); err != nil {
		log.Fatal("report: ", err)
	}
}

func report(docs string, files []string) error {
	results, err := merge(files)
	if err != nil {
		return err
	}
	path := filepath.Join(docs, "performance.md")
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	head, rest, _ := strings.Cut(string(page), beginMarker)
	_, tail, found := strings.Cut(rest, endMarker)
	if !found {
		return fmt.Errorf("%s needs the line %s, and later the line %s", path, beginMarker, endMarker)
	}
	if points := chartedPoints(results); len(points) > 0 {
		if err := writeChart(filepath.Join(docs, chartFile), points); err != nil {
			return err
		}
	}
	return os.WriteFile(path, []byte(head+beginMarker+"\n"+markdown(results)+endMarker+tail), 0o666)
}

// merge reads the files into one set of results. A later result of a workload takes
// the place of the earlier one whole, so that every ratio comes from one run.
func merge(files []string) (all harness.Results, err error) {
	for _, file := range files {
		part, err := harness.ReadResults(file)
		if err != nil {
			return all, err
		}
		if all.Machine != "" && part.Machine != all.Machine {
			return all, fmt.Errorf("%s is from %v, but %s is from %v", file, part.Machine, files[0], all.Machine)
		}
		all.Machine = part.Machine
		for _, w := range part.Workloads {
			if i := slices.IndexFunc(all.Workloads, func(old harness.Result) bool { return old.Name == w.Name }); i >= 0 {
				all.Workloads[i] = w
			} else {
				all.Workloads = append(all.Workloads, w)
			}
		}
	}
	if len(all.Workloads) == 0 {
		return all, errors.New("no finished workload; name files that the -json flag wrote")
	}
	return all, nil
}
