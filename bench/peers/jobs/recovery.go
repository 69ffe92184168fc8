package jobs

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"
)

const shortLease = time.Second

// recovery kills a worker that has a job, and times the job's next run.
func recovery(t trial) error {
	q, err := t.open(t.Context(), t.address, settings{lease: shortLease})
	if err != nil {
		return err
	}
	defer q.close()
	owner := t.Helper("own", t.id, t.address)
	out, err := owner.StdoutPipe()
	if err := errors.Join(err, q.enqueue(t.Context(), []time.Time{time.Now()}), owner.Start()); err != nil {
		return err
	}
	if !bufio.NewScanner(out).Scan() {
		return fmt.Errorf("the owner never ran the job: %w", owner.Wait())
	}
	reran := make(chan time.Time, 1)
	stop, err := q.start(t.Context(), func(time.Time) { reran <- time.Now() })
	if err != nil {
		return err
	}

	time.Sleep(rand.N(shortLease)) // to any point between heartbeats
	killed := time.Now()
	if err := owner.Process.Kill(); err != nil {
		return errors.Join(err, stop())
	}
	_ = owner.Wait() // reports the kill
	select {
	case at := <-reran:
		if at.Before(killed) {
			err = errors.New("the job ran again while its owner lived")
		}
		t.Report(leases, float64(at.Sub(killed))/float64(shortLease))
	case <-time.After(lostAfter):
		err = errors.New("the job never ran again")
	}
	return errors.Join(err, stop())
}

// ownHelper prints a line when it has a job, and keeps the job until it is
// killed. Its arguments are a library and an address.
func ownHelper(args []string) error {
	q, err := libraries[args[0]].open(context.Background(), args[1], settings{lease: shortLease})
	if err != nil {
		return err
	}
	_, err = q.start(context.Background(), func(time.Time) {
		fmt.Fprintln(os.Stdout, "running")
		select {}
	})
	if err != nil {
		return err
	}
	select {}
}
