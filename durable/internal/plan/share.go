package plan

import (
	"slices"
	"time"
)

// A claim is a plan in the making.
type claim struct {
	Input
	Plan
	kinds []kindShare // those that may start a job now
}

// A kindShare is a kind's part in a claim.
type kindShare struct {
	*Kind
	allowed int           // the most jobs that its own rule and the room allow
	sources []sourceShare // those that may start a job now, in turn
	seen    int           // of their jobs, the ones that may start
	places  []int         // in Plan.Picks, of the jobs that it gets
}

// A sourceShare is a source's part in a claim.
type sourceShare struct {
	*Source
	allowed int  // the most jobs that its rule allows
	seen    int  // of its jobs, the ones that may start
	open    bool // jobs that were not seen may be able to start too
}

func newClaim(in Input) *claim {
	c := &claim{Input: in, kinds: make([]kindShare, 0, len(in.Kinds))}
	sources := 0
	for _, kind := range in.Kinds {
		sources += len(kind.Sources)
	}
	spare := make([]sourceShare, sources) // one allocation for all kinds
	for _, kind := range in.Kinds {
		k := kindShare{Kind: kind, allowed: min(kind.Rules.Allow(kind.Running, in.Now), in.Want.Limit)}
		if k.allowed == 0 {
			continue
		}
		k.sources, spare = spare[:0], spare[len(kind.Sources):]
		for _, source := range kind.Sources {
			s := sourceShare{Source: source, allowed: min(kind.Rules.Tenant(source.Rule).Allow(source.Running, in.Now), k.allowed)}
			for s.seen < min(s.allowed, len(s.Jobs)) && !s.Jobs[s.seen].Due.After(in.Now) {
				s.seen++
			}
			next, ok := s.next(s.seen)
			s.open = s.seen < s.allowed && ok && !next.Due.After(in.Now)
			if s.seen > 0 || s.open {
				k.sources, k.seen = append(k.sources, s), k.seen+s.seen
			}
		}
		if len(k.sources) > 0 || k.MoreSources {
			c.kinds = append(c.kinds, k)
		}
	}
	return c
}

// pickUnseen gives a source that has no rival all that it is allowed, and reports
// whether it did.
func (c *claim) pickUnseen() bool {
	if !c.PickUnseen || len(c.kinds) != 1 {
		return false
	}
	k := &c.kinds[0]
	if len(k.sources) != 1 || k.MoreSources || !k.sources[0].open {
		return false
	}
	s := &k.sources[0]
	c.Picks = slices.Repeat([]Pick{{Kind: k.Kind, Source: s.Source}}, s.allowed)
	for i, job := range s.Jobs {
		c.Picks[i].Job = job
	}
	return true
}

// shareAmongKinds gives each kind the places of its jobs among the earliest of all.
func (c *claim) shareAmongKinds() {
	var (
		jobs   merge
		n      int
		cutoff = Position{Due: c.Now.Add(time.Nanosecond)}
	)
	if len(c.kinds) == 1 { // it gets every place, whatever the order of its jobs
		for k := &c.kinds[0]; n < min(k.seen, k.allowed); n++ {
			k.places = append(k.places, n)
		}
	} else {
		jobs = newMerge(c.kinds)
	}
	for len(jobs) > 0 && n < c.Want.Limit {
		k := jobs[0].kind
		if len(k.places) == k.allowed {
			jobs.dropSource()
			continue
		}
		k.places = append(k.places, n)
		if n++; n == c.Want.Limit {
			cutoff = jobs[0].jobs[0].Position
		}
		jobs.advance()
	}
	c.Picks = make([]Pick, n)
	for i := range c.kinds {
		c.askForReads(&c.kinds[i], cutoff)
	}
}

// askForReads asks for what could give a kind a larger share, or change how its tenants
// divide it. Jobs after the cutoff would not make its share larger.
func (c *claim) askForReads(k *kindShare, cutoff Position) {
	share := len(k.places)
	mayGrow := k.seen < k.allowed
	if k.MoreSources && (len(k.sources) < share || mayGrow && share == k.seen && len(k.sources) < k.allowed) {
		c.Reads = append(c.Reads, Read{Kind: k.Kind, N: k.allowed - len(k.sources)})
		return
	}
	depth, fullDepth := k.depth(share), 0
	for _, s := range k.sources {
		if !s.open {
			continue
		}
		if next, _ := s.next(s.seen); mayGrow && next.Compare(cutoff) < 0 {
			if fullDepth == 0 {
				fullDepth = k.depth(k.allowed)
			}
			c.Reads = append(c.Reads, Read{k.Kind, s.Source, max(min(fullDepth, s.allowed)-s.seen, 1)})
		} else if s.seen < depth {
			c.Reads = append(c.Reads, Read{k.Kind, s.Source, min(depth, s.allowed) - s.seen})
		}
	}
}

// depth returns how many rounds of turns it takes to hand out n jobs, if each open source
// has all the jobs that it is allowed.
func (k *kindShare) depth(n int) (rounds int) {
	for ; n > 0; rounds++ {
		before := n
		for _, s := range k.sources {
			if rounds < s.seen || s.open && rounds < s.allowed {
				n--
			}
		}
		if n == before {
			break
		}
	}
	return rounds
}

// shareAmongTenants fills each kind's places with the first job of each of its sources,
// then the second of each, and so on.
func (c *claim) shareAmongTenants() {
	for _, k := range c.kinds {
		for round := 0; len(k.places) > 0; round++ {
			k.sources = slices.DeleteFunc(k.sources, func(s sourceShare) bool { return s.seen <= round })
			for _, s := range k.sources[:min(len(k.sources), len(k.places))] {
				c.Picks[k.places[0]] = Pick{k.Kind, s.Source, s.Jobs[round]}
				k.places = k.places[1:]
			}
		}
	}
}

// bound drops the picks that the bounds on bytes and suspects do not allow. A source
// that loses a pick loses its later ones too.
func (c *claim) bound() {
	var (
		kept       = c.Picks[:0]
		size       int
		hasSuspect bool
		cut        = make(map[*Source]bool)
	)
	for _, pick := range c.Picks {
		if len(kept) > 0 && size >= c.Want.Bytes {
			break
		}
		suspect := pick.Crashes >= c.Want.SuspectAt
		if suspect && hasSuspect || cut[pick.Source] {
			cut[pick.Source] = true
			continue
		}
		kept, size, hasSuspect = append(kept, pick), size+pick.Size, hasSuspect || suspect
	}
	c.Picks = kept
}

// groupPicks sets the plan's Takes.
func (c *claim) groupPicks() {
	index := make(map[*Source]int)
	for _, pick := range slices.Backward(c.Picks) {
		i, ok := index[pick.Source]
		if !ok {
			i, index[pick.Source] = len(c.Takes), len(c.Takes)
			c.Takes = append(c.Takes, Take{Kind: pick.Kind, Source: pick.Source})
		}
		c.Takes[i].Quota++
	}
	slices.Reverse(c.Takes)
}

// findNext says when to claim again.
func (c *claim) findNext() {
	if c.More = len(c.Reads) > 0 || len(c.Picks) == c.Want.Limit; c.More {
		return
	}
	ofKind, ofSource := make(map[*Kind]int), make(map[*Source]int, len(c.Takes))
	for _, t := range c.Takes {
		ofKind[t.Kind] += t.Quota
		ofSource[t.Source] = t.Quota
	}
	for _, k := range c.Kinds {
		if k.Rules.Paused {
			continue
		}
		// A tenant that was left out may be at its limit, and a job's end is cheap to hear of.
		c.Full = c.Full || k.Rules.AtLimit(k.Running+ofKind[k]) || k.Rules.Ordered || k.Rules.Each.Running > 0
		ready := k.Later
		if k.MoreSources {
			ready = c.Now
		}
		for _, s := range k.Sources {
			c.Full = c.Full || s.Rule.AtLimit(s.Running+ofSource[s])
			ready = earliest(ready, k.Ready(s, ofSource[s], c.Now))
		}
		if !ready.IsZero() {
			c.Next = earliest(c.Next, readyUnder(k.Rules.Rule, k.Running, ofKind[k], ready, c.Now))
		}
	}
	c.More = !c.Next.IsZero() && !c.Next.After(c.Now)
}

// earliest returns the earlier of two times, of which a zero one means never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
