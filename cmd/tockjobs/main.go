// Tockjobs inspects and repairs a durable queue, in an SQLite file or on
// PostgreSQL. It is safe to use while workers run.
//
//	tockjobs --db jobs.db stats
//	tockjobs --db postgres://app@db/shop list --state dead --json
//	tockjobs --db jobs.db retry --state dead --kind mail
//	tockjobs --db jobs.db pause export --tenant acme
//	tockjobs --db jobs.db migrate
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
	DB   string `env:"TOCKJOBS_DB" placeholder:"FILE|URL" help:"An SQLite file, a postgres:// URL, or settings such as 'host=db user=app'."`
	JSON bool   `help:"Print JSON instead of a table."`

	Stats   statsCommand   `cmd:"" group:"Look" help:"Count the jobs by state."`
	Kinds   kindsCommand   `cmd:"" group:"Look" help:"Count the jobs of each kind, and show its rules."`
	Tenants tenantsCommand `cmd:"" group:"Look" help:"Count the jobs of each tenant, and show its rules."`
	Batches batchesCommand `cmd:"" group:"Look" help:"Count the members of each batch that is open."`
	Batch   batchCommand   `cmd:"" group:"Look" help:"Count the members of one batch."`
	List    listCommand    `cmd:"" group:"Look" help:"List jobs, by ID."`
	Show    showCommand    `cmd:"" group:"Look" help:"Show one job in full, with its result."`
	Repeats repeatsCommand `cmd:"" group:"Look" help:"List the repeats, and how each is doing."`

	Enqueue  enqueueCommand  `cmd:"" group:"Change jobs" help:"Add a job."`
	Retry    retryCommand    `cmd:"" group:"Change jobs" help:"Make jobs due now, with all their attempts, by ID or by filter."`
	Cancel   cancelCommand   `cmd:"" group:"Change jobs" help:"Cancel waiting jobs, by ID, by key or by filter."`
	Abort    abortCommand    `cmd:"" group:"Change jobs" help:"Cancel jobs even if they are running."`
	Delete   deleteCommand   `cmd:"" group:"Change jobs" help:"Delete jobs that are not running, by ID or by filter."`
	Unrepeat unrepeatCommand `cmd:"" group:"Change jobs" help:"Remove a repeat."`

	Pause  pauseCommand  `cmd:"" group:"Change rules" help:"Start no more jobs of some kinds, or of one tenant, on any worker."`
	Hold   holdCommand   `cmd:"" group:"Change rules" help:"Pause for a while."`
	Resume resumeCommand `cmd:"" group:"Change rules" help:"End a pause or a hold."`
	Limit  limitCommand  `cmd:"" group:"Change rules" help:"Replace a limit on jobs at once and on their rate."`
	Order  orderCommand  `cmd:"" group:"Change rules" help:"Run each tenant's jobs of a kind one at a time, in order."`

	Migrate migrateCommand `cmd:"" help:"Create the queue, or upgrade it to this release's format."`
	Serve   serveCommand   `cmd:"" help:"Show the queue on a live web page."`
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
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Writers(help, io.Discard),
		kong.Exit(func(int) { helped = true }),
		kong.BindTo(ctx, (*context.Context)(nil)),
	)...).Parse(args)
	switch {
	case helped:
		return nil, errHelped
	case err == nil && line.DB == "" && !line.Migrate.Print:
		return nil, errors.New("name the database with --db, or in " + dbVariable)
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
