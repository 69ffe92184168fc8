// Report writes benchmark results into the docs: the tables of performance.md,
// between its markers, and the charts beside it.
//
//	go run -C bench/peers ./report results.json...
//
// The files are those of the -json flag, all from one machine. Where several
// have a workload, the last one counts. A chart whose workload is in none of
// them is left as it is.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

func main() { os.Exit(command(os.Args[1:], os.Stderr)) }

func command(args []string, stderr io.Writer) (status int) {
	flags := flag.NewFlagSet("report", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.Usage = func() {
		fmt.Fprintln(stderr, "usage: report [-docs directory] results.json...")
		flags.PrintDefaults()
	}
	docs := flags.String("docs", filepath.Join("..", "..", "docs"), "the `directory` that has performance.md")
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		return 0
	case err != nil:
		return 2
	case flags.NArg() == 0:
		flags.Usage()
		return 2
	}
	if err := report(*docs, flags.Args(), stderr); err != nil {
		fmt.Fprintln(stderr, "report:", err)
		return 1
	}
	return 0
}

func report(docs string, files []string, log io.Writer) error {
	results, err := merge(files)
	if err != nil {
		return err
	}
	page := filepath.Join(docs, "performance.md")
	if err := rewrite(page, markdown(results)); err != nil {
		return err
	}
	fmt.Fprintln(log, "wrote", page)

	for _, c := range charts {
		path := filepath.Join(docs, c.file)
		svg, err := c.draw(results, c.workload)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if svg == nil {
			fmt.Fprintf(log, "left %s alone: no results of %s\n", path, c.workload)
			continue
		}
		if err := os.WriteFile(path, svg, 0o666); err != nil {
			return err
		}
		fmt.Fprintln(log, "wrote", path)
	}
	return nil
}
