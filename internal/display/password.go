package display

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

const (
	hidden = "[hidden]"

	// shortestCut is the least that is left of an error that a store has cut at 1 KiB.
	shortestCut = 1<<10 - utf8.UTFMax + 1
	// authorityEnds are the characters that end the part of a URL before its path.
	authorityEnds = "/?#\"<>\\`"
)

var (
	// urlUser matches a URL up to the colon that either a password or a port follows.
	// JSON may have escaped the slashes.
	urlUser = regexp.MustCompile(`:(//|\\/\\/)[^\s:/?#"<>\\\[]*:`)
	// ports matches what follows that colon in a URL with one or more hosts and no user.
	ports = regexp.MustCompile(`^\d{1,5}([,;][\w.\[\]:-]*)*($|[^\w@]*$|[/?#"'<>\\` + "`" + `)\]}])`)
	// wordEnd matches where a URL has certainly ended: at a space, at the end of a
	// string in JSON, or at another URL.
	wordEnd = regexp.MustCompile(`\s|\\?"([,:}\]\s]|$)|://`)

	settingName = regexp.MustCompile(`(?i)(password|passwd)(\s*=\s*|"\s*:\s*")`)
	quotedValue = regexp.MustCompile(`(?s)^('(\\.|[^'\\])*'?|"(\\.|[^"\\])*"?)`)
	stringRest  = regexp.MustCompile(`(?s)^(\\.|[^"\\])*`)
	valueEnd    = regexp.MustCompile(`[\s&]|;[\w ]+=|\\?"([,:}\]\s]|$)`)

	// mysqlPassword matches the address of Go's MySQL driver, which has no scheme.
	mysqlPassword = regexp.MustCompile(`(\w:)[^\s"]+(@(tcp|unix)\()`)
)

// HidePasswords replaces the passwords in an error's message, and nothing else. Errors
// quote the addresses that they could not reach, so it looks in URLs, in connection
// strings and queries, and in JSON.
func HidePasswords(message string) string {
	mayBeCut := len(message) >= shortestCut
	message = hideAfter(urlUser, message, func(_, rest string) int { return urlPasswordLength(rest, mayBeCut) })
	message = hideAfter(settingName, message, settingLength)
	return mysqlPassword.ReplaceAllString(message, "${1}"+hidden+"${2}")
}

// hideAfter hides what follows each match of lead, for as many bytes as length says.
func hideAfter(lead *regexp.Regexp, text string, length func(match, rest string) int) string {
	var b strings.Builder
	for at := lead.FindStringIndex(text); at != nil; at = lead.FindStringIndex(text) {
		b.WriteString(text[:at[1]])
		n := length(text[at[0]:at[1]], text[at[1]:])
		if n > 0 {
			b.WriteString(hidden)
		}
		text = text[at[1]+n:]
	}
	return b.String() + text
}

// urlPasswordLength is given what follows the colon of urlUser. A password that
// should have been percent-encoded is the very one that an error quotes, so one may
// hold any character but a space, unless it begins as a port and a path do.
func urlPasswordLength(rest string, mayBeCut bool) int {
	word := before(wordEnd, rest)
	at := strings.IndexByte(word, '@')
	switch {
	case ports.MatchString(word):
		return 0
	case at >= 0:
		host := word[at:]
		if end := strings.IndexAny(host, authorityEnds+"',"); end >= 0 {
			host = host[:end]
		}
		return at + strings.LastIndexByte(host, '@')
	case mayBeCut && len(word) == len(rest):
		return len(word)
	}
	return 0
}

func settingLength(name, rest string) int {
	if strings.HasSuffix(name, `"`) {
		return len(stringRest.FindString(rest))
	}
	value := before(valueEnd, rest)
	if value == "" { // a quote here ends the string that holds the setting
		return 0
	}
	return max(len(quotedValue.FindString(rest)), len(value))
}

// before returns text up to the first match of end.
func before(end *regexp.Regexp, text string) string {
	if at := end.FindStringIndex(text); at != nil {
		return text[:at[0]]
	}
	return text
}
