package tockweb

import (
	"crypto/rand"
	"crypto/sha256"
	"net/http"
	"net/url"
	"sync"
	"time"
)

const (
	doublePress = 10 * time.Second // within which the same button, pressed again, does nothing
	noticeLife  = time.Minute      // after which a copied or reloaded address shows no notice
)

// A notice says what came of an action.
type notice struct {
	Text, Cause string
	Again       bool // the button had just been pressed, and Text is of that press
	status      int

	// Of an action that failed: its route, what was typed into its form, and the field at fault.
	form, field string
	typed       url.Values
}

// Good reports whether the action was carried out.
func (n notice) Good() bool { return n.status == http.StatusOK }

// BesideField reports whether the notice is shown in a form, and so nowhere else.
func (n notice) BesideField() bool { return n.field != "" }

// presses remembers the latest presses of buttons. It carries each one's notice across
// the redirect that follows it. The URL holds only a token, so that no link can put
// words on the page.
type presses struct {
	mu     sync.Mutex
	latest [256]*press
	next   int
}

type press struct {
	identity [sha256.Size]byte
	token    string

	done   chan struct{} // closed when the fields below are set
	notice notice
	ended  time.Time
}

// once calls do and returns the token of its notice. If the press before it with that
// identity has just succeeded, or does so, it repeats that one's notice instead. An
// empty identity is unlike any other.
func (p *presses) once(identity string, do func() notice) (token string) {
	this := &press{identity: sha256.Sum256([]byte(identity)), token: rand.Text(), done: make(chan struct{})}
	defer close(this.done)
	if before := p.add(this); before != nil && identity != "" {
		if <-before.done; before.notice.Good() && time.Since(before.ended) < doublePress {
			this.notice, this.ended = before.notice, before.ended
			this.notice.Again = true
			return this.token
		}
	}
	this.notice = do()
	this.ended = time.Now()
	return this.token
}

// add returns the latest press before this one that has its identity, if any.
func (p *presses) add(this *press) (before *press) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range p.latest {
		if other := p.latest[(p.next+i)%len(p.latest)]; other != nil && other.identity == this.identity {
			before = other
		}
	}
	p.latest[p.next], p.next = this, (p.next+1)%len(p.latest)
	return before
}

// noticeOf returns the zero notice if the token is unknown, or out of date. A token
// is known to a viewer only once its press is done.
func (p *presses) noticeOf(token string) notice {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, press := range p.latest {
		if press != nil && press.token == token && time.Since(press.ended) < noticeLife {
			return press.notice
		}
	}
	return notice{}
}
