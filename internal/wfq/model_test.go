package wfq

import (
	"math/rand/v2"
	"slices"
	"time"
)

const (
	ms = time.Millisecond
	us = time.Microsecond

	turn      = 2 * ms
	shortTurn = 200 * us
)

// A model runs servers on a Queue, and keeps its own account of what each flow is due:
// a part of all service, in proportion to its weight among the flows that have work.
type model struct {
	Queue[*client]
	random  *rand.Rand
	servers int
	clock   time.Duration
	serving []service
	watched []*client
	total   float64 // the weight of the clients that have work
}

// A client is a flow with jobs, each of which wants one turn after another.
type client struct {
	flow    Flow[*client]
	weight  int
	urgent  bool
	lengths func() time.Duration // of its turns
	left    func()               // if set, each job leaves after one turn, and this is called

	waiting, running int
	served           time.Duration

	// These are kept only for watched clients.
	lag, least, most float64 // what it is due less what it got, in turns
	shortfall        float64 // the most that lag has grown over any interval
	lastTurn         time.Duration
	longestStop      time.Duration // between the ends of two turns
}

type service struct {
	client    *client
	turn      Turn
	ran, ends time.Duration
}

func newModel(servers int, seed uint64) *model {
	m := &model{servers: servers, random: rand.New(rand.NewPCG(seed, 0))}
	m.Configure(turn, shortTurn, m.round())
	return m
}

func (m *model) round() time.Duration { return time.Duration(m.servers+1) * turn }

// inTurns returns how many turns d is.
func inTurns(d time.Duration) float64 { return float64(d) / float64(turn) }

func always(d time.Duration) func() time.Duration { return func() time.Duration { return d } }

func (m *model) upTo(d time.Duration) func() time.Duration {
	return func() time.Duration { return 1 + time.Duration(m.random.Int64N(int64(d))) }
}

func leave() {}

// add gives the model a new client with that many jobs.
func (m *model) add(c *client, jobs int) *client {
	if c.lengths == nil {
		c.lengths = always(turn)
	}
	c.flow.Init(c, c.weight)
	m.give(c, jobs)
	return c
}

// addReplaced adds a client that leaves after one turn, when another like it arrives.
func (m *model) addReplaced(like client) {
	c := like
	c.left = func() { m.addReplaced(like) }
	m.add(&c, 1)
}

// addRandom adds clients of widely differing weights, each with jobs enough for any share.
func (m *model) addRandom(n int) []*client {
	clients := make([]*client, n)
	for i := range clients {
		c := &client{weight: m.randomWeight()}
		if m.random.IntN(2) == 0 {
			c.lengths = m.upTo(turn)
		}
		clients[i] = m.add(c, m.servers+1)
	}
	return clients
}

func (m *model) randomWeight() int { return 1 + m.random.IntN(1<<m.random.IntN(9)) }

// watch starts the accounts of clients afresh.
func (m *model) watch(clients ...*client) {
	m.watched = clients
	for _, c := range clients {
		c.lag, c.least, c.most, c.shortfall, c.served = 0, 0, 0, 0, 0
		c.lastTurn, c.longestStop = m.clock, 0
	}
}

func (m *model) give(c *client, jobs int) {
	if !c.flow.Active() {
		m.Join(&c.flow, false)
		m.total += float64(c.weight)
	}
	c.waiting += jobs
	m.SetDemand(&c.flow, c.demand())
}

func (c *client) demand() Demand {
	switch {
	case c.waiting == 0:
		return None
	case c.urgent:
		return Urgent
	}
	return Ordinary
}

func (m *model) run(d time.Duration) {
	for end := m.clock + d; m.clock < end; {
		for len(m.serving) < m.servers && m.inOrder.root != nil {
			m.begin()
		}
		if len(m.serving) == 0 {
			break
		}
		m.end()
	}
	for _, c := range m.watched {
		c.longestStop = max(c.longestStop, m.clock-c.lastTurn)
	}
}

func (m *model) begin() {
	c, early := m.Next()
	c.waiting--
	c.running++
	length, ran := turn, c.lengths()
	if c.urgent {
		length = shortTurn
	}
	m.serving = append(m.serving, service{c, m.Begin(&c.flow, length, early, c.demand()), ran, m.clock + ran})
}

// end ends the turn that is over first.
func (m *model) end() {
	first := 0
	for i, s := range m.serving {
		if s.ends < m.serving[first].ends {
			first = i
		}
	}
	s := m.serving[first]
	m.serving = slices.Delete(m.serving, first, first+1)
	m.clock = s.ends

	c, turns := s.client, inTurns(s.ran)
	c.served += s.ran
	c.lag -= turns
	c.longestStop, c.lastTurn = max(c.longestStop, m.clock-c.lastTurn), m.clock
	for _, w := range m.watched {
		if w.flow.Active() {
			w.lag += turns * float64(w.weight) / m.total
			w.least, w.most = min(w.least, w.lag), max(w.most, w.lag)
			w.shortfall = max(w.shortfall, w.lag-w.least)
		}
	}

	c.running--
	if c.left == nil {
		c.waiting++
	}
	m.End(&c.flow, s.turn, s.ran, c.demand())
	if !c.flow.Active() {
		m.total -= float64(c.weight)
	}
	if c.left != nil {
		c.left()
	}
}
