package pgtest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
)

// A process is a running server or pooler.
type process struct {
	os     *os.Process
	exited chan struct{}
}

// startProcess starts cmd, with its output in the file "log" of its directory,
// and waits until url takes connections.
func startProcess(cmd *exec.Cmd, url string) (*process, error) {
	log, err := os.Create(filepath.Join(cmd.Dir, "log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log

	started, exited := make(chan error), make(chan struct{})
	go func() {
		defer close(exited)
		runtime.LockOSThread() // on Linux the process lives no longer than this thread
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // the log says more than the status
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("pgtest: %w", err)
	}
	p := &process{cmd.Process, exited}
	if err := p.awaitConnection(url); err != nil {
		p.quit()
		out, _ := os.ReadFile(log.Name())
		return nil, fmt.Errorf("pgtest: %s did not start: %w\n%s", filepath.Base(cmd.Path), err, out)
	}
	return p, nil
}

func (p *process) awaitConnection(url string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	for {
		conn, err := pgx.Connect(ctx, url)
		if err == nil {
			return conn.Close(ctx)
		}
		select {
		case <-p.exited:
			return err
		case <-ctx.Done():
			return err
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// quit ends the process at once, and waits for it.
func (p *process) quit() {
	err := p.os.Signal(syscall.SIGQUIT)
	if err != nil {
		_ = p.os.Kill() // fails only if it has already gone
	}
	<-p.exited
}
