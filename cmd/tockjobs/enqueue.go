package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/tocklib/tock/durable"
)

type enqueueCommand struct {
	Kind        string        `arg:"" help:"The job's kind."`
	Key         string        `help:"Replace the waiting job of this kind and tenant with this key."`
	Once        bool          `help:"Add nothing if a job of this kind and tenant with --key is stored, in any state."`
	Tenant      string        `help:"Whose job it is. Under a backlog, a kind's tenants take turns."`
	Meta        []string      `sep:"none" placeholder:"NAME=VALUE" help:"An entry of the job's Meta; repeat it for more."`
	Payload     *string       `xor:"payload" placeholder:"TEXT" help:"The payload."`
	PayloadFile *string       `xor:"payload" placeholder:"FILE" help:"Read the payload, byte for byte, from a file; - is standard input."`
	In          time.Duration `xor:"due" placeholder:"DURATION" help:"Make it due after this long, such as 90s, 36h or 2d."`
	At          instant       `xor:"due" placeholder:"TIME" help:"Make it due at this time, such as 2030-01-02T15:04:05Z, or '2030-01-02 15:04' in local time."`
	Batch       string        `placeholder:"NAME" help:"Make it a member of this batch."`
	After       string        `placeholder:"BATCH" help:"Make it wait until no member of this batch is waiting or running."`
	ExpireAfter time.Duration `placeholder:"DURATION" help:"Cancel it if it has not started this long after it is due."`
	MaxAttempts int           `placeholder:"N" help:"Attempts before it is dead; by default the worker decides."`
	MaxPayload  int           `default:"1048576" help:"The largest payload to accept, in bytes."`

	meta map[string]string
}

func (c *enqueueCommand) Validate() (err error) {
	switch {
	case c.MaxPayload <= 0 || c.MaxPayload > 256<<20:
		return errors.New("--max-payload must be from 1 to 268435456")
	case c.Once && c.Key == "":
		return errors.New("--once needs --key")
	}
	c.meta, err = parseMeta(c.Meta)
	return err
}

// parseMeta splits each entry at its first = only, since a value such as a
// trace state holds commas and more of them.
func parseMeta(entries []string) (map[string]string, error) {
	meta := map[string]string{}
	for _, entry := range entries {
		name, value, ok := strings.Cut(entry, "=")
		if name = strings.TrimSpace(name); !ok || name == "" || name[0] == '{' {
			return nil, fmt.Errorf("--meta %q is not NAME=VALUE", entry)
		}
		if _, twice := meta[name]; twice {
			return nil, fmt.Errorf("--meta has %q twice", name)
		}
		meta[name] = value
	}
	return meta, nil
}

func (c *enqueueCommand) Run(ctx context.Context, in *invocation) error {
	payload, err := c.payload(in)
	if err != nil {
		return err
	}
	if c.Kind != strings.TrimSpace(c.Kind) {
		in.note("warning: the kind %q begins or ends with white space, and only a handler of just that name will run it", c.Kind)
	}
	job := durable.Job{
		Kind: c.Kind, Key: c.Key, Once: c.Once, Tenant: c.Tenant, Meta: c.meta,
		Payload: payload, Due: c.At.Time, MaxAttempts: c.MaxAttempts,
		Batch: c.Batch, After: c.After, ExpireAfter: c.ExpireAfter,
	}
	if c.In != 0 {
		job.Due = time.Now().Add(c.In)
	}
	return in.changeOrCreate(ctx, func(q *durable.Queue) error { return c.enqueue(ctx, in, q, job) }, durable.WithMaxPayload(c.MaxPayload))
}

func (c *enqueueCommand) enqueue(ctx context.Context, in *invocation, q *durable.Queue, job durable.Job) (err error) {
	// Enqueue alone decides whether a job is added. This look is for the message.
	var newest []durable.JobInfo
	if job.Once {
		filter := durable.Filter{Kind: job.Kind, Key: job.Key, Descending: true, Brief: true, Limit: 1}
		if newest, err = q.List(ctx, filter); err != nil {
			return err
		}
	}
	ids, err := q.Enqueue(ctx, job)
	if err != nil {
		return err
	}
	result := "enqueued"
	switch {
	case len(newest) > 0 && ids[0] <= newest[0].ID:
		result = "exists"
		in.note("job %d already has that kind and key, so nothing was added", ids[0])
	case c.At.inferred:
		in.note("due at %s, which is %s", c.At.UTC().Format(time.RFC3339Nano), c.At.Format("2006-01-02 15:04:05 MST"))
	}
	if job.After != "" {
		warnIfEmpty(ctx, in, q, job)
	}
	return in.out.print(changeJSON{ID: ids[0], Result: result}, table{row(ids[0])})
}

// warnIfEmpty points out an After batch that has no member, as when --after is taken for --in.
func warnIfEmpty(ctx context.Context, in *invocation, q *durable.Queue, job durable.Job) {
	if members, err := q.Batch(ctx, job.After, durable.OfTenant(job.Tenant)); err == nil && members == (durable.StoreStats{}) {
		in.note("warning: the batch %q has no member, so the job waits for nothing; for a delay, give --in", job.After)
	}
}

func (c *enqueueCommand) payload(in *invocation) ([]byte, error) {
	switch {
	case c.PayloadFile == nil:
		return c.literalPayload(in), nil
	case *c.PayloadFile == "-":
		return c.readPayload(in.stdin)
	}
	file, err := os.Open(*c.PayloadFile)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return c.readPayload(file)
}

// literalPayload returns the value of --payload, and warns if the operator seems
// to have meant --payload-file. It never reads standard input, which may belong
// to the script that runs tockjobs.
func (c *enqueueCommand) literalPayload(in *invocation) []byte {
	if c.Payload == nil {
		if isRedirected(in.stdin) {
			in.note("warning: standard input was not read, so the payload is empty; to read it, give --payload-file -")
		}
		return nil
	}
	if name, ok := strings.CutPrefix(*c.Payload, "@"); ok && (name == "-" || exists(name)) || *c.Payload == "-" {
		in.note("warning: the payload is the text %q; to read it instead, give --payload-file %s", *c.Payload, name)
	}
	return append([]byte(nil), *c.Payload...)
}

// isRedirected reports whether stdin is a pipe, or a file with something in it.
func isRedirected(stdin io.Reader) bool {
	file, ok := stdin.(fs.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && (info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0 || info.Mode().IsRegular() && info.Size() > 0)
}

func (c *enqueueCommand) readPayload(from io.Reader) ([]byte, error) {
	payload, err := io.ReadAll(io.LimitReader(from, int64(c.MaxPayload)+1))
	if len(payload) > c.MaxPayload {
		return nil, fmt.Errorf("the payload is over the limit of %d bytes; see --max-payload", c.MaxPayload)
	}
	return payload, err
}
