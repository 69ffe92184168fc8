package harness

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"text/tabwriter"
)

// Main is the whole of a benchmark command. It does not return.
func Main(workloads []Workload) {
	Child(workloads)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := Command(ctx, workloads, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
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
	flags.Func("size", "use `n` timers, tasks or jobs in place of each workload's own number", positive(&p.Size))
	flags.Func("rounds", "report the median of `n` rounds (default up to 3, and 5 with -full)", positive(&p.rounds))
	flags.DurationVar(&p.LoopTime, "looptime", 0, "run each timed loop for at least this `duration` (default 100ms, and 150ms with -full)")
	flags.BoolVar(&p.Full, "full", false, "run at full length; without -workloads, run every workload")
	jsonFile := flags.String("json", "", "also write every round's figures to `file`")
	flags.StringVar(&p.CPUProfile, "cpuprofile", "", "write a CPU profile of one contender's last round to `file`")

	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		return 0
	case err != nil:
		return 2
	case flags.NArg() > 0:
		fmt.Fprintf(stderr, "bench: unexpected argument %q\n", flags.Arg(0))
		flags.Usage()
		return 2
	}
	p.Full = p.Full || *list // so that all are listed
	picked, err := p.pick(workloads)
	if err != nil {
		fmt.Fprintln(stderr, "bench:", err)
		return 2
	}

	if *list {
		err = writeList(stdout, picked)
	} else {
		err = p.run(ctx, picked, *jsonFile, stdout, stderr)
	}
	if err != nil {
		fmt.Fprintln(stderr, "bench:", err)
		return 1
	}
	return 0
}

func names(list *[]string) func(string) error {
	return func(s string) error {
		for name := range strings.SplitSeq(s, ",") {
			*list = append(*list, strings.TrimSpace(name))
		}
		return nil
	}
}

func positive(n *int) func(string) error {
	return func(s string) (err error) {
		*n, err = strconv.Atoi(s)
		if err != nil || *n < 1 {
			return errors.New("want a whole number from 1 up")
		}
		return nil
	}
}

func writeList(out io.Writer, workloads []Workload) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "section\tworkload\tsize\tcontenders\twork")
	for _, group := range groupByTitle(workloads) {
		w := group[0]
		name, size := w.title(), FormatSize(w.Size)
		if w.Default {
			name += " *"
		}
		if len(group) > 1 {
			size = fmt.Sprint(len(group), " cells")
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", w.Section, name, size, strings.Join(w.contenderNames(), ","), w.About)
	}
	fmt.Fprintln(table, "\n* is in the default run. A grid's rows and cells are named grid/row and grid/row/column.")
	return table.Flush()
}
