//go:build unix

package cpuyield

import (
	"os"
	"testing"
)

func TestSelfPipeSignalsMoreOftenThanAPipeHolds(t *testing.T) {
	for name, open := range map[string]func() (*selfPipe, error){"default": openSelfPipe, "pipe": openPipe} {
		p, err := open()
		if err != nil {
			t.Fatal(err)
		}
		defer p.close()
		for i := range 10_000 {
			if err := p.await(); err != nil {
				t.Fatalf("%s, signal %d: %v", name, i, err)
			}
		}
	}
}

func TestPollerRecoversFromHavingNoDescriptor(t *testing.T) {
	attempts := 0
	l := lazyPoller{open: func() (*selfPipe, error) {
		if attempts++; attempts == 1 {
			return nil, os.ErrInvalid
		}
		return openSelfPipe()
	}}
	start := Now()
	l.poll()
	if works := l.works(); works && Now()-start < reopenInterval {
		t.Error("it works with no descriptor, or tried again at once")
	}
	l.retry = 0
	if !l.works() {
		t.Fatal("it did not try again")
	}

	l.pipe.close()
	l.poll()
	if !l.broken.Load() {
		t.Error("it works with a closed descriptor")
	}
}
