package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/netip"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mdlayher/ndp"
	"golang.org/x/net/ipv6"
)

// The tests spell out the RFC's figures, so as to check the program's too.

// A fakeLink is a link in memory. Its times count from its creation.
type fakeLink struct {
	began     time.Time
	hopLimits chan int // one for each solicitation
	expired   chan struct{}
	writeErr  error
	sent      []time.Duration
	lifetimes []time.Duration
}

func (l *fakeLink) now() time.Duration { return time.Since(l.began) }

func (l *fakeLink) ReadFrom() (ndp.Message, *ipv6.ControlMessage, netip.Addr, error) {
	select {
	case hops := <-l.hopLimits:
		return &ndp.RouterSolicitation{}, &ipv6.ControlMessage{HopLimit: hops}, netip.MustParseAddr("fe80::2"), nil
	case <-l.expired:
		return nil, nil, netip.Addr{}, os.ErrDeadlineExceeded
	}
}

func (l *fakeLink) WriteTo(m ndp.Message, _ *ipv6.ControlMessage, to netip.Addr) error {
	if _, err := ndp.MarshalMessage(m); err != nil {
		return err
	}
	if to == netip.MustParseAddr("ff02::1") {
		l.sent = append(l.sent, l.now())
		l.lifetimes = append(l.lifetimes, m.(*ndp.RouterAdvertisement).RouterLifetime)
	}
	err := l.writeErr
	l.writeErr = nil
	return err
}

func (l *fakeLink) SetReadDeadline(time.Time) error {
	close(l.expired)
	return nil
}

// simulate runs a router on fake time for as long as hosts runs, and returns
// its link.
func simulate(t *testing.T, hosts func(*fakeLink)) *fakeLink {
	var l *fakeLink
	synctest.Test(t, func(t *testing.T) {
		l = &fakeLink{began: time.Now(), hopLimits: make(chan int), expired: make(chan struct{})}
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan error)
		go func() { done <- serve(ctx, l, netip.MustParsePrefix("2001:db8::/64")) }()
		synctest.Wait()
		hosts(l)
		cancel()
		if err := <-done; err != nil {
			t.Fatal(err)
		}
	})
	return l
}

// checkSpread checks that the values lie between lo and hi, and that each
// quarter of that span has some.
func checkSpread(t *testing.T, what string, values []time.Duration, lo, hi time.Duration) {
	t.Helper()
	var quarters [4]int
	for _, v := range values {
		if v < lo || v > hi {
			t.Fatalf("%s is %v, want %v to %v", what, v, lo, hi)
		}
		quarters[4*(v-lo)/(hi-lo+1)]++
	}
	if slices.Contains(quarters[:], 0) {
		t.Errorf("%s is not random: the quarters of %v to %v have %v", what, lo, hi, quarters)
	}
}

func gaps(times []time.Duration) []time.Duration {
	var gaps []time.Duration
	for i := 1; i < len(times); i++ {
		gaps = append(gaps, times[i]-times[i-1])
	}
	return gaps
}

func TestUnsolicitedIntervals(t *testing.T) {
	l := simulate(t, func(*fakeLink) { time.Sleep(24 * time.Hour) })

	if want := []time.Duration{0, 16 * time.Second, 32 * time.Second}; !slices.Equal(l.sent[:3], want) {
		t.Errorf("first advertisements at %v, want %v", l.sent[:3], want)
	}
	checkSpread(t, "the interval", gaps(l.sent[2:len(l.sent)-1]), 198*time.Second, 600*time.Second)
}

func TestSolicitationsOverHours(t *testing.T) {
	var asked []time.Duration
	l := simulate(t, func(l *fakeLink) {
		// Bursts, steady streams and long silences.
		r := rand.New(rand.NewPCG(4861, 626))
		for l.now() < 12*time.Hour {
			pace := []time.Duration{time.Millisecond, 200 * time.Millisecond, 4 * time.Second, 20 * time.Second}[r.IntN(4)]
			for range 1 + r.IntN(30) {
				time.Sleep(time.Duration(1 + r.Int64N(int64(pace))))
				asked = append(asked, l.now())
				l.hopLimits <- 255
			}
			if r.IntN(20) == 0 {
				time.Sleep(15 * time.Minute)
			}
		}
		time.Sleep(4 * time.Second)
	})

	if gap := slices.Min(gaps(l.sent)); gap < 3*time.Second {
		t.Errorf("two multicasts were %v apart", gap)
	}
	var prompt, limited []time.Duration
	for i := 1; i < len(l.sent)-1; i++ {
		previous, at := l.sent[i-1], l.sent[i]
		answered, _ := slices.BinarySearch(asked, at+1)
		switch {
		case answered == 0:
			// One advertisement answers a whole burst, and restarts the interval.
			if i >= 3 && at-previous < 198*time.Second {
				t.Errorf("nobody asked for the advertisement at %v, %v after the last", at, at-previous)
			}
		case asked[0] < previous+3*time.Second:
			limited = append(limited, at-previous)
		default:
			prompt = append(prompt, at-asked[0])
		}
		asked = asked[answered:]
	}
	if len(asked) > 0 {
		t.Errorf("the solicitation at %v was never answered", asked[0])
	}
	checkSpread(t, "the delay after a first solicitation", prompt, 0, 500*time.Millisecond)
	checkSpread(t, "the rate-limited gap", limited, 3*time.Second, 3500*time.Millisecond)
}

func TestBurstDoesNotHurryTheAnswer(t *testing.T) {
	var asked []time.Duration
	l := simulate(t, func(l *fakeLink) {
		for range 100 {
			time.Sleep(10 * time.Second)
			asked = append(asked, l.now())
			for range 100 {
				l.hopLimits <- 255
			}
		}
		time.Sleep(time.Second)
	})

	answers := l.sent[1 : len(l.sent)-1]
	if len(answers) != len(asked) {
		t.Fatalf("%d bursts got %d answers", len(asked), len(answers))
	}
	for i := range answers {
		answers[i] -= asked[i]
	}
	checkSpread(t, "the delay", answers, 0, 500*time.Millisecond)
}

func TestSolicitationDoesNotPostponeAnAdvertisement(t *testing.T) {
	l := simulate(t, func(l *fakeLink) {
		time.Sleep(16*time.Second - time.Nanosecond)
		l.hopLimits <- 255
		time.Sleep(10 * time.Second)
	})
	if len(l.sent) != 3 || l.sent[1] > 16*time.Second {
		t.Errorf("advertisements at %v, want one by 16s between the first and the last", l.sent)
	}
}

func TestIgnoresSolicitationsFromOtherLinks(t *testing.T) {
	l := simulate(t, func(l *fakeLink) {
		l.hopLimits <- 254
		time.Sleep(10 * time.Second)
	})
	if want := []time.Duration{0, 10 * time.Second}; !slices.Equal(l.sent, want) {
		t.Errorf("advertisements at %v, want %v", l.sent, want)
	}
}

func TestCarriesOnAfterAFailedWrite(t *testing.T) {
	l := simulate(t, func(l *fakeLink) {
		l.writeErr = errors.New("link is down")
		l.hopLimits <- 255
		time.Sleep(30 * time.Second)
	})
	if len(l.sent) != 4 {
		t.Errorf("writes at %v, want the first, the failed answer, one more and the last", l.sent)
	}
}

func TestWithdrawalKeepsTheGap(t *testing.T) {
	l := simulate(t, func(l *fakeLink) {
		time.Sleep(time.Second)
		l.hopLimits <- 255
	})
	if want := []time.Duration{30 * time.Minute, 0}; !slices.Equal(l.lifetimes, want) {
		t.Fatalf("lifetimes %v, want %v", l.lifetimes, want)
	}
	if gap := l.sent[1] - l.sent[0]; gap < 3*time.Second || gap > 3500*time.Millisecond {
		t.Errorf("the withdrawal came after %v, want 3s to 3.5s", gap)
	}
}
