package tockweb

import (
	"crypto/rand"
	"sync"
)

// notices carries what an action did across the redirect that follows it. The URL
// holds only a token, so that no link can put words on the page.
type notices struct {
	mu     sync.Mutex
	latest [32]struct{ token, text string }
	next   int
}

func (n *notices) put(text string) (token string) {
	token = rand.Text()
	n.mu.Lock()
	defer n.mu.Unlock()
	n.latest[n.next].token, n.latest[n.next].text = token, text
	n.next = (n.next + 1) % len(n.latest)
	return token
}

// get returns "" if the token is unknown, or long out of date.
func (n *notices) get(token string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, notice := range n.latest {
		if notice.token == token {
			return notice.text
		}
	}
	return ""
}
