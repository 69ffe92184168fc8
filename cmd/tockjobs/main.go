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
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"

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
	var (
		line   commandLine
		helped bool
	)
	parser := kong.Must(&line, append(decoders(),
		kong.Name("tockjobs"),
		kong.Description("Inspect and repair a durable queue."),
		kong.Writers(stdout, stderr),
		kong.Exit(func(int) { helped = true }),
		kong.BindTo(ctx, (*context.Context)(nil)),
	)...)
	complain := func(err error) {
		errs := []error{err}
		if several, ok := errors.AsType[errorList](err); ok {
			errs = several
		}
		for _, err := range errs {
			fmt.Fprintln(stderr, "tockjobs:", oneLine(hidePasswords(err.Error(), append(args, os.Getenv(dbVariable)))))
		}
	}
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if helped {
		return 0
	}
	if err != nil {
		// The parser quotes arguments in many ways, so take its complaint about
		// a command line without the passwords.
		masked := make([]string, len(args))
		for i, arg := range args {
			masked[i] = hidePasswords(arg, args)
		}
		if _, err = parser.Parse(masked); err == nil {
			err = errors.New("bad command line")
		}
		complain(fmt.Errorf("%w (see tockjobs --help)", err))
		return 2
	}
	if err := command.Run(&invocation{line.DB, stdin, output{stdout, line.JSON}, stderr}); err != nil {
		complain(err)
		return 1
	}
	return 0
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
