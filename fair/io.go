package fair

import (
	"context"
	"io"
	"sync/atomic"
	"time"

	"github.com/tocklib/tock/internal/cpuyield"
)

// The size of a read or write bounds the work between two checkpoints. A reader
// goes down to smallChunk to keep that work near chunkTime: a compressor can take
// a millisecond over a chunk that a hash takes in ten microseconds.
const (
	chunk      = 16 << 10
	smallChunk = 1 << 10
	chunkTime  = 100 * time.Microsecond
)

// Reader returns a reader that reads from r inside [Wait], at most 16 KiB at a
// time and less if the caller is slow over each. Whatever consumes it, such as
// io.Copy into a compressor or a hash, thus computes in a slot and reaches a
// checkpoint at each read. Wrap the source that blocks, not a reader that
// computes: r itself may run without a slot. r must be a stream, since a short
// read would truncate a datagram.
//
// Once ctx has ended, Read returns ctx.Err(); a read in progress is not
// interrupted. Reader panics if r is nil.
func Reader(ctx context.Context, r io.Reader) io.Reader {
	checkContext(ctx)
	if r == nil {
		panic("fair: nil reader")
	}
	return &reader{ctx: ctx, r: r}
}

// Writer returns a writer that writes to w inside [Wait], at most 16 KiB at a
// time. Wrap the destination that blocks, not a writer that computes: w itself
// may run without a slot. A longer write reaches w as several.
//
// Once ctx has ended, Write returns ctx.Err(); a write in progress is not
// interrupted. Writer panics if w is nil.
func Writer(ctx context.Context, w io.Writer) io.Writer {
	checkContext(ctx)
	if w == nil {
		panic("fair: nil writer")
	}
	return &writer{ctx, w}
}

type reader struct {
	ctx context.Context
	r   io.Reader

	// Of the last read; atomic so as to be as safe for concurrent use as r is.
	size  atomic.Int64
	ended atomicTime
}

func (r *reader) Read(p []byte) (int, error) {
	limit := int64(chunk)
	if size, took := r.size.Load(), cpuyield.Now()-r.ended.load(); size > 0 && took > chunkTime/2 {
		limit = min(max(size*int64(chunkTime)/int64(took), smallChunk), chunk)
	}
	n, err := transfer(r.ctx, r.r.Read, p[:min(len(p), int(limit))])
	r.size.Store(int64(n))
	r.ended.store(cpuyield.Now())
	return n, err
}

type writer struct {
	ctx context.Context
	w   io.Writer
}

func (w *writer) Write(p []byte) (int, error) {
	for total := 0; ; {
		rest := p[total:]
		n, err := transfer(w.ctx, w.w.Write, rest)
		total += n
		if err == nil && n < min(len(rest), chunk) {
			err = io.ErrShortWrite
		}
		if err != nil || total >= len(p) {
			return total, err
		}
	}
}

// transfer calls op on the first chunk of p, inside Wait.
func transfer(ctx context.Context, op func([]byte) (int, error), p []byte) (n int, err error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	err = Wait(ctx, func() (err error) {
		n, err = op(p[:min(len(p), chunk)])
		return err
	})
	return n, err
}
