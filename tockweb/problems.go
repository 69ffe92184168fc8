package tockweb

import (
	"cmp"
	"slices"
	"strings"
)

// A problem is one thing in one state that an operator should know of. Its sentence is
// Before, Name, After, and its URL is that of the very thing.
type problem struct {
	item                 // Note is the name of its source
	of            string // the plural noun for what it is about
	Before, After string
	Detail, Cause string  // Cause is an error's message
	size          float64 // orders the problems of one sort
}

// State is the only one that a problem has.
func (p *problem) State() state { return p.States[0] }

// A reporter makes the problems of one thing.
type reporter struct {
	of, before, name, source, url string
}

func (rep reporter) problem(s state, after, detail string) *problem {
	return &problem{item: item{rep.name, rep.url, rep.source, []state{s}}, of: rep.of, Before: rep.before, After: after, Detail: detail}
}

func (p *problem) because(cause string) *problem {
	p.Cause = cause
	return p
}

func (p *problem) at(url string) *problem {
	p.URL = url
	return p
}

func (p *problem) sized(size float64) *problem {
	p.size = size
	return p
}

// A troubled thing can say what is wrong with it.
type troubled interface{ Problems() []*problem }

func problemsOf[T troubled](things []T) (all []*problem) {
	for _, thing := range things {
		all = append(all, thing.Problems()...)
	}
	return all
}

// problemPerState returns what describe makes of each state, leaving out nil.
func problemPerState(states []state, describe func(state) *problem) (found []*problem) {
	for _, s := range states {
		if p := describe(s); p != nil {
			found = append(found, p)
		}
	}
	return found
}

// allProblems asks every source how it can be failing.
func (r *request) allProblems() (all []*problem) {
	r.startReadings()
	for _, s := range r.sources {
		all = append(all, r.problemsIn(s)...)
	}
	return all
}

// problemsIn returns the problems of a source and of all that it holds.
func (r *request) problemsIn(s *Source) []*problem {
	switch s.typ {
	case queueType:
		return slices.Concat(r.ownProblems(s), r.storeProblems(s))
	case groupType:
		return slices.Concat(r.ownProblems(s), r.groupProblems(s))
	}
	return r.ownProblems(s)
}

var problemList = listing[*problem]{
	route: "problems", noun: "problems", nameLabel: "Name",
	busiest: mostFirst(func(p *problem) float64 { return p.size }),
	none:    "There are no such problems now.",
}

func (r *request) problemsScreen() (screen, error) {
	all, of := r.allProblems(), r.query.Get("of")
	if of != "" {
		all = slices.DeleteFunc(all, func(p *problem) bool { return p.of != of })
	}
	return problemList.screen(r, all, "of", of)
}

// A digest is a list of problems in which no sort crowds out another. A sort is one
// type of thing in one state.
type digest struct {
	Count int
	Lines []*problem
}

// digestOf gives a sort with many problems a single line, which links to them all.
func digestOf(all []*problem) digest {
	const mostOfASort, named = 2, 3
	slices.SortStableFunc(all, func(a, b *problem) int {
		return cmp.Or(cmp.Compare(a.State(), b.State()), cmp.Compare(a.of, b.of), cmp.Compare(b.size, a.size), compareNames(a.Name, b.Name))
	})
	d := digest{Count: len(all)}
	for len(all) > 0 {
		worst, n := all[0], 1
		for n < len(all) && all[n].State() == worst.State() && all[n].of == worst.of {
			n++
		}
		if n <= mostOfASort {
			d.Lines = append(d.Lines, all[:n]...)
		} else {
			names := strings.Join(mapped(all[:named], func(p *problem) string { return shortName(p.Name) }), ", ")
			if n > named {
				names += " and " + formatCount(n-named) + " more"
			}
			many := reporter{name: formatCount(n) + " " + worst.of, url: link("problems", "of", worst.of, "state", worst.State().String())}
			d.Lines = append(d.Lines, many.problem(worst.State(), " "+stateLooks[worst.State()].ofMany, names))
		}
		all = all[n:]
	}
	return d
}
