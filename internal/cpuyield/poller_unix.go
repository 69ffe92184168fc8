//go:build unix

package cpuyield

import (
	"encoding/binary"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// reopenInterval is how often to try again for a descriptor.
const reopenInterval = time.Second

var poller = lazyPoller{open: openSelfPipe}

// A lazyPoller polls through a selfPipe, which it opens at first use and keeps for good.
type lazyPoller struct {
	open   func() (*selfPipe, error)
	broken atomic.Bool
	inPoll atomic.Bool // a goroutine is parked on the pipe, or about to be

	mu    sync.Mutex // held throughout a poll
	pipe  *selfPipe
	retry time.Duration // no attempt to open before this time
}

// poll makes the runtime poll the network, unless another goroutine is doing so.
func (l *lazyPoller) poll() {
	if !l.mu.TryLock() {
		return
	}
	defer l.mu.Unlock()
	if l.pipe == nil && Now() < l.retry {
		return
	}
	var err error
	if l.pipe == nil {
		l.pipe, err = l.open()
	}
	if err == nil {
		l.inPoll.Store(true)
		err = l.pipe.await()
		l.inPoll.Store(false)
		if err != nil {
			l.pipe.close()
		}
	}
	if err != nil {
		l.pipe, l.retry = nil, Now()+reopenInterval
	}
	if broken := err != nil; broken != l.broken.Load() {
		l.broken.Store(broken)
	}
}

// polling reports whether a goroutine is in the middle of a poll.
func (l *lazyPoller) polling() bool { return l.inPoll.Load() }

// works reports whether the last attempt to poll, if any, succeeded.
func (l *lazyPoller) works() bool {
	if l.broken.Load() {
		l.poll() // with a P kept free, nobody else would try again
	}
	return !l.broken.Load()
}

// A selfPipe is a descriptor that a goroutine makes readable and then waits for. On
// Linux it is an eventfd.
type selfPipe struct {
	r, w     *os.File // the same file if it is an eventfd
	wfd      int
	conn     syscall.RawConn       // of r
	step     func(fd uintptr) bool // signal, bound once to spare an allocation
	signaled bool
	err      error
	buf      [8]byte
}

func openPipe() (*selfPipe, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	return newSelfPipe(r, w)
}

func newSelfPipe(r, w *os.File) (*selfPipe, error) {
	p := &selfPipe{r: r, w: w}
	p.step = p.signal
	binary.NativeEndian.PutUint64(p.buf[:], 1)
	out, err := w.SyscallConn()
	if err == nil {
		err = out.Control(func(fd uintptr) { p.wfd = int(fd) })
	}
	if err == nil {
		p.conn, err = r.SyscallConn()
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// await parks the caller until the runtime has polled.
func (p *selfPipe) await() error {
	p.signaled = false
	if err := p.conn.Read(p.step); err != nil {
		return err
	}
	return p.err
}

// signal is called before and after the wait, and reports whether it is over.
func (p *selfPipe) signal(fd uintptr) bool {
	if !p.signaled {
		p.signaled = true
		_, p.err = unix.Write(p.wfd, p.buf[:])
		return p.err != nil
	}
	if p.r != p.w { // a pipe would fill up; an eventfd counts for ever
		_, p.err = unix.Read(int(fd), p.buf[:])
	}
	return true
}

func (p *selfPipe) close() {
	p.r.Close()
	p.w.Close()
}
