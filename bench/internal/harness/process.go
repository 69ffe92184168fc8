package harness

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime/pprof"
	"slices"
	"time"
)

// requestVariable holds a child process's request, as JSON.
const requestVariable = "TOCK_BENCH_CHILD"

// roundLimit ends a round that hangs.
const roundLimit = 10 * time.Minute

// Options are the settings of a round.
type Options struct {
	Size       int           // zero is the workload's own
	Full       bool          // see [Round.Full]
	LoopTime   time.Duration // see [Round.TimeBatches]; zero is the default
	CPUProfile string        // the file to write one to, if any
}

func (o Options) loopTime() time.Duration {
	if o.Full {
		return cmp.Or(o.LoopTime, 150*time.Millisecond)
	}
	return cmp.Or(o.LoopTime, 100*time.Millisecond)
}

// A request tells a child process to run one round or one helper.
type request struct {
	Workload string
	Parent   int

	Contender string
	Options   Options
	ReplyFile string // not standard output, where some contenders log

	Helper string
	Args   []string
}

// A reply is how a round ended.
type reply struct {
	Values Values
	Skip   *SkipError
	Error  string
}

// Measure runs one round of a contender in a new process, which must find the
// workload among those it passes to [Child].
func Measure(ctx context.Context, w Workload, contender string, opts Options) (Values, error) {
	file, err := os.CreateTemp("", "tock-bench-*.json")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	defer file.Close()

	ctx, cancel := context.WithTimeoutCause(ctx, roundLimit, fmt.Errorf("no result after %v", roundLimit))
	defer cancel()
	cmd := request{Workload: w.Name, Contender: contender, Options: opts, ReplyFile: file.Name()}.command(ctx)
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.WaitDelay = time.Second // a helper may hold the output open
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return nil, fmt.Errorf("%w\n%.4000s", cmp.Or(context.Cause(ctx), err), &output)
	}

	var r reply
	switch err := json.NewDecoder(file).Decode(&r); {
	case err != nil:
		return nil, fmt.Errorf("the round left no result: %w\n%.4000s", err, &output)
	case r.Skip != nil:
		return nil, r.Skip
	case r.Error != "":
		return nil, fmt.Errorf("%s\n%.4000s", r.Error, &output)
	}
	return r.Values, nil
}

// command returns the process that will carry out req.
func (req request) command(ctx context.Context) *exec.Cmd {
	req.Parent = os.Getpid()
	self, selfErr := os.Executable()
	text, jsonErr := json.Marshal(req)
	cmd := exec.CommandContext(ctx, self)
	cmd.Err = cmp.Or(selfErr, jsonErr, cmd.Err)
	// The race detector would otherwise sleep for a second at each exit.
	cmd.Env = append(os.Environ(), requestVariable+"="+string(text), "GORACE=atexit_sleep_ms=0 "+os.Getenv("GORACE"))
	return cmd
}

// Child returns at once unless the harness started this process. If it did,
// Child runs the round or helper that was asked for and exits.
func Child(workloads []Workload) {
	text, ok := os.LookupEnv(requestVariable)
	if !ok {
		return
	}
	if err := serveRequest(text, workloads); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serveRequest(text string, workloads []Workload) error {
	var req request
	if err := json.Unmarshal([]byte(text), &req); err != nil {
		return fmt.Errorf("%s: %w", requestVariable, err)
	}
	i := slices.IndexFunc(workloads, func(w Workload) bool { return w.Name == req.Workload })
	if i < 0 {
		return fmt.Errorf("no workload %q", req.Workload)
	}
	w := &workloads[i]
	if req.Helper != "" {
		go exitWithParent(req.Parent)
		return w.Helpers[req.Helper](req.Args)
	}

	var r reply
	values, err := runRound(w, req.Contender, req.Options)
	if err == nil {
		r.Values = values
	} else if !errors.As(err, &r.Skip) {
		r.Error = err.Error()
	}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return os.WriteFile(req.ReplyFile, data, 0o600)
}

// runRound runs one round in this process.
func runRound(w *Workload, contender string, opts Options) (Values, error) {
	i := slices.IndexFunc(w.Contenders, func(c Contender) bool { return c.Name == contender })
	if i < 0 {
		return nil, fmt.Errorf("workload %s has no contender %q", w.Name, contender)
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	r := &Round{Size: w.size(opts), Full: opts.Full, loopTime: opts.loopTime(), ctx: ctx, workload: w, values: Values{}}
	if opts.CPUProfile != "" {
		r.profile = new(bytes.Buffer)
		r.Begin()
	}
	if err := w.Contenders[i].Run(r); err != nil || r.profile == nil {
		return r.values, err
	}
	pprof.StopCPUProfile()
	return r.values, os.WriteFile(opts.CPUProfile, r.profile.Bytes(), 0o666)
}

// exitWithParent ends a helper whose round has exited without killing it.
func exitWithParent(parent int) {
	for os.Getppid() == parent {
		time.Sleep(200 * time.Millisecond)
	}
	os.Exit(1)
}
