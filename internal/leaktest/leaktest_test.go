package leaktest

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyANewGoroutineThatStaysIsALeak(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		before := Now()
		go time.Sleep(time.Second)
		before.Check(t)

		stuck := make(chan struct{})
		defer close(stuck)
		go func() { <-stuck }()
		if leaked := before.leaked(); !strings.Contains(leaked, "chan receive") {
			t.Errorf("a goroutine that is stuck was not found among:\n%s", leaked)
		}
		Now().Check(t)
	})
}
