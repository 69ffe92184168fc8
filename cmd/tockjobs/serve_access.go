package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
)

const (
	secretVariable  = "TOCKJOBS_SECRET"
	secretParameter = "secret"
	shortestSecret  = 16
)

// secretFromEnvironment returns "" if no secret is given. It drops the line end that
// comes along when a secret is read from a file.
func secretFromEnvironment() (string, error) {
	secret := strings.TrimSpace(os.Getenv(secretVariable))
	if secret != "" && len(secret) < shortestSecret {
		return "", fmt.Errorf("%s is short enough to be guessed: give it at least %d characters, or unset it", secretVariable, shortestSecret)
	}
	return secret, nil
}

// requireSecret serves only those who know the secret. It may come in the query, which
// is exchanged for a cookie so that no link or screenshot of the page gives it away, or
// as the password of basic authentication.
func requireSecret(secret string, next http.Handler) http.Handler {
	// Browsers share cookies among the ports of a host, so each secret has its own name.
	name, value := "tockjobs-"+digest(secret, "name")[:8], digest(secret, "value")
	is := func(guess string) bool { return hmac.Equal([]byte(digest(guess, "value")), []byte(value)) }

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		typed := query.Get(secretParameter)
		_, password, _ := r.BasicAuth()
		cookie, err := r.Cookie(name)
		switch {
		case is(typed) || is(strings.ReplaceAll(typed, " ", "+")): // a + that was pasted into a query is read as a space
			// The cookie has no Path, and the redirect is relative, since a proxy may have added a prefix.
			http.SetCookie(w, &http.Cookie{
				Name: name, Value: value, HttpOnly: true, SameSite: http.SameSiteLaxMode,
				Secure: r.Header.Get("X-Forwarded-Proto") == "https",
			})
			query.Del(secretParameter)
			screen := url.URL{Path: "." + r.URL.Path[max(strings.LastIndexByte(r.URL.Path, '/'), 0):], RawQuery: query.Encode()}
			w.Header().Set("Cache-Control", "no-store")
			w.Header().Set("Location", screen.String())
			w.WriteHeader(http.StatusSeeOther)
		case is(password), err == nil && hmac.Equal([]byte(cookie.Value), []byte(value)):
			next.ServeHTTP(w, r)
		default:
			if r.Header.Get("Tock-Refresh") == "" { // a screen that refreshes itself must not open a dialog
				w.Header().Set("WWW-Authenticate", `Basic realm="tockjobs"`)
			}
			http.Error(w, "This page needs its secret. Open the URL that tockjobs serve printed, or give the value of "+
				secretVariable+" as the password, with any user name.", http.StatusUnauthorized)
		}
	})
}

func digest(secret, purpose string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(purpose+" "+secret)))
}

// requireOwnHost refuses requests that were addressed to another name. Without it, any
// site that the operator visits could point its own name at the loopback address and
// then read the page. Any port will do, since a tunnel may change that.
func requireOwnHost(listen string, next http.Handler) http.Handler {
	own, _, _ := net.SplitHostPort(listen)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		if !strings.EqualFold(host, own) && !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback() {
			http.Error(w, "tockjobs serves only requests for localhost or a loopback address, and this one's Host is another. "+
				"Behind a proxy, set "+secretVariable+".", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
