package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
)

// run measures the workloads and prints the table. An interrupted run still
// prints and saves the workloads that it finished.
func (p *plan) run(ctx context.Context, workloads []Workload, jsonFile string, stdout, stderr io.Writer) error {
	results := Results{Machine: thisMachine()}
	save := func() error {
		if jsonFile == "" {
			return nil
		}
		return results.write(jsonFile)
	}
	if err := save(); err != nil { // find out now, not after the run
		return err
	}

	var errs []error
	lines := groupByTitle(workloads)
	for i := 0; i < len(lines) && ctx.Err() == nil; i++ {
		fmt.Fprintf(stderr, "[%d/%d] %s ", i+1, len(lines), lines[i][0].title())
		start := time.Now()
		for _, w := range lines[i] {
			result, err := p.compare(ctx, w, stderr)
			if ctx.Err() != nil {
				break
			}
			results.Workloads = append(results.Workloads, result)
			errs = append(errs, err, save())
		}
		fmt.Fprintf(stderr, " %.1f s\n", time.Since(start).Seconds())
	}
	if ctx.Err() != nil {
		errs = append(errs, errors.New("interrupted"))
	}
	fmt.Fprintln(stderr)
	return errors.Join(append(errs, results.writeTable(stdout))...)
}

// compare lets w's contenders take turns, and writes a dot for each round.
func (p *plan) compare(ctx context.Context, w Workload, progress io.Writer) (Result, error) {
	result := Result{
		Name: w.Name, Section: w.Section, About: w.About,
		Size: w.size(p.Options), Full: p.Full, Cell: w.Cell, Metrics: w.Metrics,
	}
	for _, c := range w.Contenders {
		result.Entries = append(result.Entries, Entry{Contender: c.Name, Reference: c.Reference})
	}
	var errs []error
	for range p.roundsOf(w) {
		for i := range result.Entries {
			e := &result.Entries[i]
			if e.Absent != "" {
				continue
			}
			values, err := Measure(ctx, w, e.Contender, p.Options)
			if skip, ok := errors.AsType[*SkipError](err); ok {
				e.Rounds, e.Absent = nil, skip.Error()
			} else if err != nil {
				firstLine, _, _ := strings.Cut(err.Error(), "\n")
				e.Rounds, e.Absent = nil, "failed: "+firstLine
				errs = append(errs, fmt.Errorf("%s on %s: %w", w.Name, e.Contender, err))
			} else {
				e.Rounds = append(e.Rounds, values)
			}
			fmt.Fprint(progress, ".")
		}
	}
	return result, errors.Join(errs...)
}
