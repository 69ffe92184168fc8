// Tockjobs inspects and repairs a durable queue, in an SQLite file or on
// PostgreSQL. It is safe to use while workers run.
//
//	tockjobs --db jobs.db stats
//	tockjobs --db postgres://app@db/shop list --state dead --json
//	tockjobs --db jobs.db retry --state dead --kind mail
//	tockjobs --db jobs.db pause export
//
// The database may also be named in TOCKJOBS_DB. The exit status is 0 on
// success, 1 on failure and 2 for a bad command line. docs/tockjobs.md is the
// manual.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

const dbVariable = "TOCKJOBS_DB"

type commandLine struct {
	DB   string `required:"" env:"TOCKJOBS_DB" placeholder:"FILE|URL" help:"An SQLite file, a postgres:// URL, or settings such as 'host=db user=app'."`
	JSON bool   `help:"Print JSON instead of a table."`

	Stats    statsCommand    `cmd:"" help:"Count the jobs by state."`
	Kinds    kindsCommand    `cmd:"" help:"Count the jobs of each kind, and show pauses and limits."`
	List     listCommand     `cmd:"" help:"List jobs, by ID."`
	Show     showCommand     `cmd:"" help:"Show one job in full."`
	Enqueue  enqueueCommand  `cmd:"" help:"Add a job, and create the queue if there is none."`
	Retry    retryCommand    `cmd:"" help:"Make jobs due now, with all their attempts, by ID or by filter."`
	Cancel   cancelCommand   `cmd:"" help:"Cancel waiting jobs, by ID or by kind and key."`
	Abort    abortCommand    `cmd:"" help:"Cancel jobs even if they are running."`
	Delete   deleteCommand   `cmd:"" help:"Delete jobs that are not running."`
	Pause    pauseCommand    `cmd:"" help:"Start no more jobs of some kinds, on any worker."`
	Resume   resumeCommand   `cmd:"" help:"Undo a pause."`
	Limit    limitCommand    `cmd:"" help:"Replace a kind's limit on jobs at once and on its rate."`
	Repeats  repeatsCommand  `cmd:"" help:"List the repeats, and how each last ended."`
	Unrepeat unrepeatCommand `cmd:"" help:"Remove a repeat."`
	Serve    serveCommand    `cmd:"" help:"Show the queue on a live web page."`
}

// An invocation is what every command is given.
type invocation struct {
	address string
	stdin   io.Reader
	out     output
	stderr  io.Writer
}

// note tells the operator something that is no part of the result.
func (in *invocation) note(format string, args ...any) {
	fmt.Fprintln(in.stderr, "tockjobs:", oneLine(fmt.Sprintf(format, args...)))
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	status := run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	in := &invocation{stdin: stdin, stderr: stderr}
	hider := passwordHider(append([]string{os.Getenv(dbVariable)}, args...))
	var line commandLine
	command, err := line.parse(ctx, args, stdout)
	if errors.Is(err, errHelped) {
		return 0
	}
	if err != nil {
		// The parser quotes arguments in many ways, so take its complaint about
		// a command line without the passwords.
		masked := make([]string, len(args))
		for i, arg := range args {
			masked[i] = hider.Replace(arg)
		}
		if !slices.Equal(masked, args) {
			_, err = line.parse(ctx, masked, stdout)
		}
		in.note("%s (see tockjobs --help)", hider.Replace(cmp.Or(err, errors.New("bad command line")).Error()))
		return 2
	}

	in.address, in.out = line.DB, output{stdout, line.JSON}
	if err = command.Run(in); err == nil {
		return 0
	}
	errs, several := errors.AsType[errorList](err)
	if !several {
		errs = errorList{err}
	}
	for _, err := range errs {
		in.note("%s", hider.Replace(err.Error()))
	}
	return 1
}

// maxFlags is far more than any command can use. The parser's time grows with the
// square of their number.
const maxFlags = 200

var errHelped = errors.New("the help has been printed")

// parse fills in the command line and returns its command.
func (line *commandLine) parse(ctx context.Context, args []string, help io.Writer) (*kong.Context, error) {
	flags := 0
	for _, arg := range args {
		if strings.HasPrefix(arg, "-") {
			flags++
		}
	}
	if flags > maxFlags {
		return nil, fmt.Errorf("%d flags are over the limit of %d", flags, maxFlags)
	}
	if len(args) == 0 {
		args = []string{"--help"}
	}
	helped := false
	command, err := kong.Must(line, append(decoders(),
		kong.Name("tockjobs"),
		kong.Description("Inspect and repair a durable queue."),
		kong.Writers(help, io.Discard),
		kong.Exit(func(int) { helped = true }),
		kong.BindTo(ctx, (*context.Context)(nil)),
	)...).Parse(args)
	if helped {
		return nil, errHelped
	}
	return command, err
}

// An errorList is the failures of a command that carried on after them.
type errorList []error

func (l errorList) Error() string { return errors.Join(l...).Error() }

func (l errorList) orNil() error {
	if len(l) == 0 {
		return nil
	}
	return l
}
