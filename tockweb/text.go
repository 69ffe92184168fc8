package tockweb

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The most that is shown of an error: in a list, and on its own screen.
const errorLineBytes, errorTextBytes = 200, 16 << 10

// visibleText escapes whatever a browser would drop, replace, or obey by
// reordering the text around it: invalid UTF-8, control characters other than
// tabs and line ends, and the marks that set the direction of writing. Markup is
// left to html/template.
func visibleText(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if r == utf8.RuneError && size == 1 || isControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			b.WriteString(strings.Trim(strconv.QuoteToASCII(s[:size]), `"`))
		} else {
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}

func isControl(r rune) bool { return unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r' }

// quoted sets a user's name for something into a sentence.
func quoted(name string) string { return "“" + name + "”" }

// prefix returns at most n bytes of s, without splitting a character.
func prefix(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for end := n; end >= 0 && end > n-utf8.UTFMax; end-- {
		if utf8.RuneStart(s[end]) {
			return s[:end]
		}
	}
	return s[:n]
}

func shorten(s string, n int) string {
	if len(s) <= n {
		return s
	}
	return prefix(s, n) + "…"
}

// Errors quote the addresses that they could not reach. These match a password in
// a URL, also one that the store has cut short, and in a connection string or a query.
var (
	urlPassword     = regexp.MustCompile(`(://[^\s:/@]*:)([^\s/]+@|[^\s/]*\pL(\S*@|\S*$))`)
	settingPassword = regexp.MustCompile(`(?i)(password\s*=\s*)('(\\.|[^'\\])*'|"(\\.|[^"\\])*"|[^\s&]+)`)
)

// errorText returns the first n bytes of an error's message, without passwords.
func errorText(message string, n int) string {
	const longestPassword = 1 << 10 // one that the cut would split must still be recognised
	text := shorten(message, n+longestPassword)
	text = urlPassword.ReplaceAllString(text, "${1}[hidden]@")
	return shorten(settingPassword.ReplaceAllString(text, "${1}[hidden]"), n)
}

// errorLine returns the beginning of an error's message, on one line.
func errorLine(message string) string {
	return strings.Join(strings.Fields(errorText(message, errorLineBytes)), " ")
}

// messageOf is err.Error for a user's error, which may be nil, or panic.
func messageOf(err error) string {
	if err == nil {
		return ""
	}
	return fmt.Sprint(err)
}
