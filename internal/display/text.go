// Package display is what the web page, the metrics and tockjobs have in common in
// showing things to an operator: users' text made safe to show, errors without their
// passwords, and the sums and judgements that are made of a queue's figures.
package display

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// ForTerminal writes as a Go escape whatever is not printable in text, line ends and
// invalid UTF-8 included. The result cannot move the cursor or pass for another row.
func ForTerminal(text string) string {
	return escape(text, func(r rune) bool { return !strconv.IsPrint(r) })
}

// ForPage writes as a Go escape whatever a browser would drop, replace, or obey by
// reordering the text around it: invalid UTF-8, control characters other than tabs
// and line ends, and the marks that set the direction of writing. It leaves markup
// to html/template.
func ForPage(text string) string {
	return escape(text, func(r rune) bool { return IsControl(r) || unicode.Is(unicode.Bidi_Control, r) })
}

// IsControl reports whether r is a control character that plain text does not hold.
func IsControl(r rune) bool { return unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r' }

func escape(text string, unsafe func(rune) bool) string {
	var b strings.Builder
	b.Grow(len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		char := text[:size]
		if r == utf8.RuneError && size == 1 || unsafe(r) {
			char = strings.Trim(strconv.QuoteToASCII(char), `"`)
		}
		b.WriteString(char)
		text = text[size:]
	}
	return b.String()
}

// Prefix returns at most n bytes of text, without splitting a character.
func Prefix(text string, n int) string {
	if len(text) <= n {
		return text
	}
	for end := n; end >= 0 && end > n-utf8.UTFMax; end-- {
		if utf8.RuneStart(text[end]) {
			return text[:end]
		}
	}
	return text[:n]
}

// Shorten is [Prefix], with an ellipsis in place of what it leaves out.
func Shorten(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return Prefix(text, n) + "…"
}

// ErrorText returns the first n bytes of an error's message, without passwords.
func ErrorText(message string, n int) string {
	const longestPassword = 1 << 10 // one that the cut would split must still be recognized
	return Shorten(HidePasswords(Shorten(message, n+longestPassword)), n)
}

// ErrorLine is [ErrorText] on one line.
func ErrorLine(message string, n int) string {
	return strings.Join(strings.Fields(ErrorText(message, n)), " ")
}

// Message is err.Error for a user's error, which may be nil, or panic.
func Message(err error) string {
	if err == nil {
		return ""
	}
	return fmt.Sprint(err)
}
