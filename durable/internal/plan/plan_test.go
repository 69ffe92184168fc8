package plan

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/tocklib/tock/durable/internal/store"
)

// Times in these tests are whole seconds, and now is 1000.
var now = at(1000)

func at(second int) time.Time { return time.Unix(int64(second), 0) }

// source returns a tenant whose jobs are due at those times.
func source(tenant string, dues ...int) *Source {
	s := &Source{Tenant: tenant}
	for _, due := range dues {
		s.Jobs = append(s.Jobs, Job{Position: Position{Due: at(due), ID: int64(due)}})
	}
	return s
}

func more(s *Source) *Source { s.More = true; return s }

func ruled(s *Source, rule store.Rule, running int) *Source {
	s.Rule, s.Running = rule, running
	return s
}

func kind(name string, sources ...*Source) *Kind { return &Kind{Name: name, Sources: sources} }

func with(k *Kind, change func(*Kind)) *Kind { change(k); return k }

func input(room int, kinds ...*Kind) Input {
	return Input{Want: store.Want{Limit: room, Bytes: math.MaxInt32, SuspectAt: math.MaxInt32}, Now: now, Kinds: kinds}
}

// describe gives each pick as its kind, tenant and due time, and then the rest of the plan.
func describe(p Plan) string {
	var words []string
	for _, pick := range p.Picks {
		words = append(words, fmt.Sprint(pick.Kind.Name, pick.Source.Tenant, pick.ID))
	}
	for _, r := range p.Reads {
		if r.Source == nil {
			words = append(words, fmt.Sprintf("tenants(%s)+%d", r.Kind.Name, r.N))
		} else {
			words = append(words, fmt.Sprintf("read(%s%s)+%d", r.Kind.Name, r.Source.Tenant, r.N))
		}
	}
	switch {
	case p.More:
		return strings.Join(append(words, "more"), " ")
	case !p.Next.IsZero():
		words = append(words, fmt.Sprint("next=", p.Next.Unix()))
	}
	if p.Full {
		words = append(words, "full")
	}
	return strings.Join(words, " ")
}

func TestPlans(t *testing.T) {
	var (
		two        = store.Rule{Limit: store.Limit{Running: 2}}
		rate       = store.Limit{Every: 10 * time.Second, Burst: 3}
		oneLeft    = store.Rule{Limit: rate, Full: at(1016)}
		paused     = store.Rule{Paused: true}
		held       = store.Rule{Held: at(1500)}
		unseen     = func(in Input) Input { in.PickUnseen = true; return in }
		moreOfThem = func(k *Kind) { k.MoreSources = true }
	)
	for name, test := range map[string]struct {
		in   Input
		want string
	}{
		"nothing":             {input(5), ""},
		"never early":         {input(5, kind("A", source("", 999, 1000, 1001))), "A999 A1000 next=1001"},
		"earliest kind first": {input(4, kind("A", source("", 2, 4, 5)), kind("B", source("", 1, 3, 6))), "B1 A2 B3 A4 more"},
		"tenants in turn":     {input(9, kind("A", source("x", 7), source("y", 1, 2, 3), source("z", 4, 5))), "Ax7 Ay1 Az4 Ay2 Az5 Ay3"},
		"a share from the earliest, spent in turn": {
			input(3, kind("A", source("x", 9), source("y", 1, 2, 8)), kind("B", source("", 3, 4))), "Ax9 Ay1 B3 more",
		},

		"paused kind":  {input(5, with(kind("A", source("", 1)), func(k *Kind) { k.Rules.Rule = paused })), ""},
		"held kind":    {input(5, with(kind("A", source("", 1)), func(k *Kind) { k.Rules.Rule = held })), "next=1500"},
		"kind's limit": {input(5, with(kind("A", source("", 1, 2)), func(k *Kind) { k.Rules.Rule, k.Running = two, 1 }), kind("B", source("", 3))), "A1 B3 full"},
		"kind's rate":  {input(5, with(kind("A", source("", 1, 2)), func(k *Kind) { k.Rules.Rule = oneLeft })), "A1 next=1006"},
		"stopped tenants give no share": {
			input(2, kind("A", ruled(source("x", 1, 2), paused, 0), ruled(source("y", 3, 4), held, 0), source("z", 9)), kind("B", source("", 5, 6))), "B5 B6 more",
		},
		"tenant's hold": {input(5, kind("A", ruled(source("x", 1), held, 0), source("y", 1600))), "next=1500"},
		"own limit":     {input(5, kind("A", ruled(source("x", 1, 2), two, 1), source("y", 3, 4))), "Ax1 Ay3 Ay4 full"},
		"each, and one's own": {
			input(9, with(kind("A", source("x", 1, 2, 3, 4), ruled(source("y", 5, 6), oneLeft, 0)), func(k *Kind) { k.Rules.Each = rate })),
			"Ax1 Ay5 Ax2 Ax3 next=1006",
		},
		"the later of both rates": {
			input(9, with(kind("A", ruled(source("x", 1, 2), oneLeft, 0)), func(k *Kind) { k.Rules.Limit.Every = time.Minute })), "Ax1 next=1060",
		},
		"ordered": {
			input(9, with(kind("A", source("x", 1), ruled(source("y", 2), two, 1), source("z", 1200)), func(k *Kind) { k.Rules.Ordered = true })),
			"Ax1 next=1200 full",
		},
		"tenants that were left out": {input(5, with(kind("A", source("x", 1300)), func(k *Kind) { k.Later = at(1100) })), "next=1100"},

		"read a source that runs out":   {input(5, kind("A", more(source("", 1, 2))), kind("B", source("", 7, 8, 9))), "A1 A2 B7 B8 B9 read(A)+3 more"},
		"no read past the cutoff":       {input(2, kind("A", more(source("", 5))), kind("B", more(source("", 1, 2)))), "B1 B2 more"},
		"no read past a job not due":    {input(5, kind("A", more(source("", 1, 1100)))), "A1 next=1100"},
		"no read past a limit":          {input(5, kind("A", ruled(more(source("x", 1, 2)), two, 0))), "Ax1 Ax2 full"},
		"read a source of unknown jobs": {input(2, kind("A", more(source(""))), kind("B", source("", 1, 2))), "B1 B2 read(A)+2 more"},
		"no read from after the cutoff": {input(2, kind("A", &Source{More: true, From: Position{Due: at(3)}}), kind("B", source("", 1, 2))), "B1 B2 more"},
		"read for an even division":     {input(6, kind("A", source("x", 1, 2, 3, 4, 5, 6), more(source("y", 7)))), "Ax1 Ay7 Ax2 Ax3 Ax4 Ax5 read(Ay)+2 more"},
		"read more tenants":             {input(3, with(kind("A", source("x", 1, 2, 3)), moreOfThem)), "Ax1 Ax2 Ax3 tenants(A)+2 more"},
		"enough tenants":                {input(2, with(kind("A", more(source("x", 1)), more(source("y", 2))), moreOfThem)), "Ax1 Ay2 more"},

		"a lone source needs no read": {unseen(input(3, kind("A", more(source("", 1))), kind("B", source("", 1100)))), "A1 A0 A0 more"},
		"but keeps its limit":         {unseen(input(9, kind("A", ruled(more(source("x")), two, 0)))), "Ax0 Ax0 full"},
		"and one with a rival does":   {unseen(input(3, kind("A", more(source("", 1))), kind("B", source("", 2)))), "A1 B2 read(A)+2 more"},
	} {
		if got := describe(Claim(test.in)); got != test.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, test.want)
		}
	}
}

func TestBoundsOnBytesAndSuspectsCutEachSourceAtOnePlace(t *testing.T) {
	x, y := source("x", 1, 2, 3), source("y", 4, 5, 6)
	in := input(9, kind("A", x, y))
	in.Want.SuspectAt = 2
	x.Jobs[0].Crashes, y.Jobs[1].Crashes = 2, 3
	if got, want := describe(Claim(in)), "Ax1 Ay4 Ax2 Ax3 more"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	x.Jobs[0].Size, y.Jobs[0].Size = 99, 1
	for bytes, want := range map[int]string{1: "Ax1 more", 100: "Ax1 Ay4 more"} {
		in.Want.Bytes = bytes
		if got := describe(Claim(in)); got != want {
			t.Errorf("within %d bytes: got %s, want %s", bytes, got, want)
		}
	}
}

func TestTakesAreInTheOrderOfTheirLastTurns(t *testing.T) {
	var got []string
	for _, take := range Claim(input(4, kind("A", source("x", 1, 2), source("y", 3), source("z", 4, 5)))).Takes {
		got = append(got, fmt.Sprint(take.Source.Tenant, take.Quota))
	}
	if fmt.Sprint(got) != "[y1 z1 x2]" {
		t.Errorf("takes: %v", got)
	}
}

// A store that begins with a glance and reads only where it is asked to must end up with
// as many jobs as one that saw everything, divided in the same way.
func TestReadingWhereAskedEndsInTheWholePlan(t *testing.T) {
	for seed := range uint64(3000) {
		r := rand.New(rand.NewPCG(seed, 0))
		var all, seen []*Kind
		tenants := 1 + r.IntN(2)*r.IntN(8)
		for i := range 1 + r.IntN(4) {
			k := kind(string(rune('A' + i)))
			k.Rules.Limit.Running, k.Rules.Each.Running = r.IntN(2)*r.IntN(9), r.IntN(2)*r.IntN(4)
			for tenant := range tenants {
				s := source(string(rune('a' + tenant)))
				for due := 940; len(s.Jobs) == 0 || r.IntN(8) > 0; {
					due += 1 + r.IntN(12)
					s.Jobs = append(s.Jobs, Job{Position: Position{at(due), int64(100*due + 10*i + tenant)}})
				}
				k.Sources = append(k.Sources, s)
			}
			all, seen = append(all, k), append(seen, &Kind{Name: k.Name, Rules: k.Rules, MoreSources: true})
		}
		room := 1 + r.IntN(25)
		got, rounds := Claim(input(room, seen...)), 0
		for ; len(got.Reads) > 0 && rounds < 100; rounds++ {
			for _, read := range got.Reads {
				reveal(read, all[read.Kind.Name[0]-'A'])
			}
			got = Claim(input(room, seen...))
		}
		want := Claim(input(room, all...))
		exact := len(all) == 1 || tenants == 1
		if rounds > 12 || len(got.Picks) != len(want.Picks) || exact && describe(Plan{Picks: got.Picks}) != describe(Plan{Picks: want.Picks}) {
			t.Fatalf("seed %d, after %d rounds:\n got %s\nwant %s", seed, rounds, describe(got), describe(want))
		}
		if !got.More && !want.Next.IsZero() && (got.Next.IsZero() || got.Next.After(want.Next)) {
			t.Fatalf("seed %d: the next claim is too late:\n got %s\nwant %s", seed, describe(got), describe(want))
		}
	}
}

// reveal does a read, as a store would that holds the whole kind.
func reveal(read Read, whole *Kind) {
	show := func(s *Source, n int) {
		jobs := whole.Sources[s.Tenant[0]-'a'].Jobs
		n = min(len(s.Jobs)+n, len(jobs))
		s.Jobs, s.More = jobs[:n], n < len(jobs)
	}
	if read.Source != nil {
		show(read.Source, read.N)
		return
	}
	k := read.Kind
	for _, s := range whole.Sources[len(k.Sources):min(len(k.Sources)+read.N, len(whole.Sources))] {
		k.Sources = append(k.Sources, &Source{Tenant: s.Tenant})
		show(k.Sources[len(k.Sources)-1], 1)
	}
	k.MoreSources = len(k.Sources) < len(whole.Sources)
}

func BenchmarkClaim(b *testing.B) {
	for _, shape := range []struct{ kinds, tenants, jobs int }{{1, 1, 100}, {1, 100, 1}, {500, 1, 4}} {
		in := input(100)
		for i := range shape.kinds {
			k := kind(fmt.Sprint(i))
			for tenant := range shape.tenants {
				dues := make([]int, shape.jobs)
				for j := range dues {
					dues[j] = i - shape.kinds*(shape.jobs-j)
				}
				k.Sources = append(k.Sources, more(source(fmt.Sprint(tenant), dues...)))
			}
			in.Kinds = append(in.Kinds, k)
		}
		b.Run(fmt.Sprintf("%+v", shape), func(b *testing.B) {
			for b.Loop() {
				Claim(in)
			}
		})
	}
}
