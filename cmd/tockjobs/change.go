package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/tocklib/tock/durable"
)

type enqueueCommand struct {
	Kind        string        `arg:"" help:"The job's kind."`
	Key         string        `help:"Replace the waiting job of this kind with this key."`
	Payload     string        `xor:"payload" help:"The payload."`
	PayloadFile *string       `xor:"payload" placeholder:"FILE" help:"Read the payload, byte for byte, from a file; - is standard input."`
	In          time.Duration `xor:"due" placeholder:"DURATION" help:"Make it due after this long, such as 90s or 36h."`
	At          time.Time     `xor:"due" placeholder:"TIME" help:"Make it due at this time, such as 2030-01-02T15:04:05Z."`
	MaxAttempts int           `placeholder:"N" help:"Attempts before it is dead; by default the worker decides."`
	MaxPayload  int           `default:"1048576" help:"The largest payload to accept, in bytes."`
}

func (c *enqueueCommand) Validate() error {
	if c.MaxPayload <= 0 || c.MaxPayload > 256<<20 {
		return errors.New("--max-payload must be from 1 to 268435456")
	}
	return nil
}

func (c *enqueueCommand) Run(ctx context.Context, in *invocation) error {
	payload, err := c.payload(in.stdin)
	if err != nil {
		return err
	}
	job := durable.Job{Kind: c.Kind, Key: c.Key, Payload: payload, Due: c.At, MaxAttempts: c.MaxAttempts}
	if c.In != 0 {
		job.Due = time.Now().Add(c.In)
	}
	return in.useOrCreate(ctx, func(q *durable.Queue) error {
		ids, err := q.Enqueue(ctx, job)
		if err != nil {
			return err
		}
		return in.out.print(changeJSON{ID: ids[0], Result: "enqueued"}, table{row(ids[0])})
	}, durable.WithMaxPayload(c.MaxPayload))
}

func (c *enqueueCommand) payload(from io.Reader) ([]byte, error) {
	if c.PayloadFile == nil {
		return append([]byte(nil), c.Payload...), nil
	}
	if *c.PayloadFile != "-" {
		file, err := os.Open(*c.PayloadFile)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		from = file
	}
	payload, err := io.ReadAll(io.LimitReader(from, int64(c.MaxPayload)+1))
	if len(payload) > c.MaxPayload {
		return nil, fmt.Errorf("the payload is over the limit of %d bytes; see --max-payload", c.MaxPayload)
	}
	return payload, err
}

// each applies change to every job, whatever becomes of the others, and prints
// those that it changed.
func (in *invocation) each(ctx context.Context, ids []int64, result string, change func(*durable.Queue, context.Context, int64) error) error {
	return in.use(ctx, func(q *durable.Queue) error {
		var (
			values = []changeJSON{}
			rows   table
			errs   errorList
		)
		for _, id := range ids {
			if err := change(q, ctx, id); err != nil {
				errs = append(errs, err)
				continue
			}
			values, rows = append(values, changeJSON{ID: id, Result: result}), append(rows, row(id, result))
		}
		if err := in.out.print(values, rows); err != nil || len(errs) == 0 {
			return err
		}
		return errs
	})
}

type retryCommand struct {
	IDs []int64 `arg:"" name:"id" help:"The jobs' IDs."`
}

func (c *retryCommand) Run(ctx context.Context, in *invocation) error {
	return in.each(ctx, c.IDs, "retried", (*durable.Queue).Retry)
}

type deleteCommand struct {
	IDs []int64 `arg:"" name:"id" help:"The jobs' IDs."`
}

func (c *deleteCommand) Run(ctx context.Context, in *invocation) error {
	return in.each(ctx, c.IDs, "deleted", (*durable.Queue).Delete)
}

type cancelCommand struct {
	IDs  []int64 `arg:"" name:"id" optional:"" help:"The jobs' IDs."`
	Kind string  `and:"key" help:"The kind of the job with --key."`
	Key  string  `and:"key" help:"The job's key."`
}

func (c *cancelCommand) Validate() error {
	if (len(c.IDs) > 0) == (c.Kind != "" || c.Key != "") {
		return errors.New("give either IDs, or --kind and --key")
	}
	return nil
}

func (c *cancelCommand) Run(ctx context.Context, in *invocation) error {
	if len(c.IDs) > 0 {
		return in.each(ctx, c.IDs, "canceled", func(q *durable.Queue, ctx context.Context, id int64) error {
			if canceled, err := q.CancelID(ctx, id); canceled || err != nil {
				return err
			}
			return fmt.Errorf("cancel job %d: it is not waiting", id)
		})
	}
	return in.use(ctx, func(q *durable.Queue) error {
		canceled, err := q.Cancel(ctx, c.Kind, c.Key)
		if err != nil {
			return err
		}
		if !canceled {
			return fmt.Errorf("no job of kind %q with key %q is waiting", c.Kind, c.Key)
		}
		return in.out.print([]changeJSON{{Kind: c.Kind, Key: c.Key, Result: "canceled"}}, table{row(c.Kind, c.Key, "canceled")})
	})
}

type unrepeatCommand struct {
	Name string `arg:"" help:"The repeat's name."`
}

func (c *unrepeatCommand) Run(ctx context.Context, in *invocation) error {
	return in.use(ctx, func(q *durable.Queue) error {
		repeats, err := q.Repeats(ctx)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(repeats, func(r durable.RepeatInfo) bool { return r.Name == c.Name }) {
			return fmt.Errorf("no repeat is named %q", c.Name)
		}
		if err := q.Unrepeat(ctx, c.Name); err != nil {
			return err
		}
		return in.out.print(changeJSON{Name: c.Name, Result: "removed"}, table{row(c.Name, "removed")})
	})
}
