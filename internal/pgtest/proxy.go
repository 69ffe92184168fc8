package pgtest

import (
	"net"
	neturl "net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// A Proxy passes connections on to a server. It stands for an address that a
// failover moves, or for a network that drops every packet.
type Proxy struct {
	t        testing.TB
	url      string
	listener net.Listener
	copying  sync.WaitGroup

	mu               sync.Mutex
	network, address string // of the server; empty while the proxy is silent
	links            []*link
	closed           bool
}

// A link is one connection through the proxy.
type link struct {
	client, server net.Conn // server is nil if the proxy was silent from the start
	silent         atomic.Bool
}

// NewProxy returns a proxy for the schema at url that lasts as long as the test.
func NewProxy(t testing.TB, url string) *Proxy {
	t.Helper()
	dir := socketDir(t)
	listener, err := net.Listen(pgconn.NetworkAddress(dir, 5432))
	require(t, err)
	through, err := neturl.Parse(url)
	require(t, err)
	query := through.Query()
	query.Set("host", dir)
	query.Set("port", "5432")
	through.Host, through.RawQuery = "", query.Encode()

	p := &Proxy{t: t, url: through.String(), listener: listener}
	p.Route(url)
	p.copying.Go(p.accept)
	t.Cleanup(p.close)
	return p
}

// URL returns the address that leads through the proxy.
func (p *Proxy) URL() string { return p.url }

// Route sends new connections to the server at url. Existing ones stay as they are.
func (p *Proxy) Route(url string) {
	p.t.Helper()
	server, err := pgconn.ParseConfig(url)
	require(p.t, err)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.network, p.address = pgconn.NetworkAddress(server.Host, server.Port)
}

// Silence discards all that is sent on the existing connections, for good, and on
// new ones until Route is called. Neither side sees a connection close.
func (p *Proxy) Silence() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.network, p.address = "", ""
	for _, l := range p.links {
		l.silent.Store(true)
	}
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.connect(&link{client: client})
	}
}

func (p *Proxy) connect(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.links = append(p.links, l)
	switch {
	case p.closed:
		l.close()
	case p.address == "":
		l.silent.Store(true)
		p.copying.Go(func() { l.copy(nil, l.client) })
	default:
		var err error
		if l.server, err = net.Dial(p.network, p.address); err != nil {
			l.close()
			return
		}
		p.copying.Go(func() { l.copy(l.server, l.client) })
		p.copying.Go(func() { l.copy(l.client, l.server) })
	}
}

func (p *Proxy) close() {
	p.listener.Close()
	p.mu.Lock()
	p.closed = true
	for _, l := range p.links {
		l.close()
	}
	p.mu.Unlock()
	p.copying.Wait()
}

func (l *link) copy(to, from net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		silent := l.silent.Load()
		if err == nil && !silent {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			if !silent {
				l.close()
			}
			return
		}
	}
}

func (l *link) close() {
	l.client.Close()
	if l.server != nil {
		l.server.Close()
	}
}
