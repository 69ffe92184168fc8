package harness

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"
)

// The number of rounds, unless a flag or a workload says otherwise.
const (
	quickRounds = 3
	FullRounds  = 5
)

// Main is the whole of a benchmark command. It does not return.
func Main(workloads []Workload) {
	Child(workloads)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := Command(ctx, workloads, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

// A plan is what the command line asks to have measured.
type plan struct {
	Options
	workloads, contenders []string
	rounds                int
	jsonFile              string
}

// Command runs a command line and returns its exit status: 2 for a wrong flag
// or name, and 1 if a contender failed or ctx ended.
func Command(ctx context.Context, workloads []Workload, args []string, stdout, stderr io.Writer) int {
	var p plan
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(stderr)
	list := flags.Bool("list", false, "list the workloads and their contenders")
	flags.Func("workloads", "run these workloads, families or sections: `names` with commas between", names(&p.workloads))
	flags.Func("contenders", "run only these contenders: `names` with commas between", names(&p.contenders))
	flags.IntVar(&p.Size, "size", 0, "use `n` timers, tasks or jobs in place of each workload's own number")
	flags.IntVar(&p.rounds, "rounds", 0, "report the median of `n` rounds (default up to 3, and 5 with -full)")
	flags.BoolVar(&p.Full, "full", false, "run at full length; without -workloads, run every workload")
	flags.StringVar(&p.jsonFile, "json", "", "also write every round's figures to `file`")
	flags.StringVar(&p.CPUProfile, "cpuprofile", "", "write a CPU profile of one contender's last round to `file`")
	if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return 2
	}

	p.Full = p.Full || *list // so that all are listed
	picked, err := p.pick(workloads)
	status := 2
	switch {
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q; name workloads with -workloads", flags.Arg(0))
	case err != nil:
	case *list:
		err, status = writeList(stdout, picked), 1
	default:
		err, status = p.run(ctx, picked, stdout, stderr), 1
	}
	if err == nil {
		return 0
	}
	fmt.Fprintln(stderr, "bench:", err)
	return status
}

func names(list *[]string) func(string) error {
	return func(s string) error {
		*list = append(*list, strings.Fields(strings.ReplaceAll(s, ",", " "))...)
		return nil
	}
}

// pick returns the workloads to run, each with only the contenders to run.
func (p *plan) pick(all []Workload) (picked []Workload, err error) {
	defaultRun := len(p.workloads) == 0 && !p.Full
	for _, name := range p.workloads {
		if !slices.ContainsFunc(all, func(w Workload) bool { return w.answersTo(name) }) {
			return nil, fmt.Errorf("unknown workload %q; -list shows them", name)
		}
	}
	entered := map[string]bool{}
	for _, w := range all {
		if defaultRun && !w.Default || len(p.workloads) > 0 && !slices.ContainsFunc(p.workloads, w.answersTo) {
			continue
		}
		w.Contenders = slices.DeleteFunc(slices.Clone(w.Contenders), func(c Contender) bool {
			entered[c.Name] = true
			if len(p.contenders) > 0 {
				return !slices.Contains(p.contenders, c.Name)
			}
			return defaultRun && c.Extra
		})
		if len(w.Contenders) > 0 {
			picked = append(picked, w)
		}
	}
	switch i := slices.IndexFunc(p.contenders, func(name string) bool { return !entered[name] }); {
	case i >= 0:
		return nil, fmt.Errorf("no contender %q in these workloads; -list shows them", p.contenders[i])
	case p.Size < 0 || p.rounds < 0:
		return nil, errors.New("-size and -rounds cannot be negative")
	case p.CPUProfile != "" && (len(picked) != 1 || len(picked[0].Contenders) != 1):
		return nil, errors.New("-cpuprofile needs one workload and one contender, as in -workloads storm -contenders tock")
	}
	return picked, nil
}

func writeList(out io.Writer, workloads []Workload) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "section\tworkload\tcontenders\twork")
	for _, w := range workloads {
		var contenders []string
		for _, c := range w.Contenders {
			contenders = append(contenders, c.Name)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", w.Section, w.Name, strings.Join(contenders, ","), w.About)
	}
	return table.Flush()
}

// run measures the workloads and prints the table. An interrupted run still
// prints and saves the workloads that it finished.
func (p *plan) run(ctx context.Context, workloads []Workload, stdout, stderr io.Writer) error {
	results := Results{Machine: thisMachine()}
	if err := results.save(p.jsonFile); err != nil { // find out now, not after the run
		return err
	}
	var errs []error
	for i, w := range workloads {
		fmt.Fprintf(stderr, "[%d/%d] %s", i+1, len(workloads), w.Name)
		start := time.Now()
		result, err := p.compare(ctx, w)
		fmt.Fprintf(stderr, " %.1f s\n", time.Since(start).Seconds())
		if ctx.Err() != nil {
			errs = append(errs, errors.New("interrupted"))
			break
		}
		results.Workloads = append(results.Workloads, result)
		errs = append(errs, err, results.save(p.jsonFile))
	}
	return errors.Join(append(errs, results.writeTable(stdout))...)
}

// compare lets w's contenders take turns.
func (p *plan) compare(ctx context.Context, w Workload) (Result, error) {
	result := Result{
		Name: w.Name, About: w.About, Cell: w.Cell, Metrics: w.Metrics, Shown: w.Shown,
		Size: w.size(p.Options), Full: p.Full && w.size(p.Options) == w.Size,
	}
	for _, c := range w.Contenders {
		result.Entries = append(result.Entries, Entry{Contender: c.Name, Reference: c.Reference})
	}
	rounds := cmp.Or(p.rounds, w.QuickRounds, quickRounds)
	if p.Full {
		rounds = cmp.Or(p.rounds, FullRounds)
	}
	var errs []error
	for range rounds {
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
		}
	}
	return result, errors.Join(errs...)
}
