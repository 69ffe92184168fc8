package tockweb

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/tocklib/tock/internal/display"
)

// The most that is shown of a payload: of text, after indenting, and of binary data.
const payloadTextBytes, payloadBinaryBytes = 32 << 10, 1 << 10

// A payloadView is the part of a payload that is shown.
type payloadView struct {
	Format string // JSON, text or binary
	Size   int
	Spans  []span
	Cut    bool
}

// A span is text with a CSS class, or none.
type span struct{ Class, Text string }

func viewPayload(payload []byte) payloadView {
	v := payloadView{Size: len(payload)}
	switch {
	case utf8.Valid(payload) && json.Valid(payload):
		v.Format = "JSON"
		v.Spans, v.Cut = indentJSON(payload)
	case utf8.Valid(payload) && !bytes.ContainsFunc(payload, display.IsControl):
		v.Format, v.Cut = "text", len(payload) > payloadTextBytes
		v.Spans = []span{{Text: strings.Clone(display.Prefix(string(payload), payloadTextBytes))}}
	default:
		v.Format, v.Cut = "binary", len(payload) > payloadBinaryBytes
		v.Spans = []span{{Text: hex.Dump(payload[:min(len(payload), payloadBinaryBytes)])}}
	}
	return v
}

// jsonToken matches a string, an empty object or array, a number or literal, or a
// punctuation mark. The string may lack its end, where the payload is cut.
var jsonToken = regexp.MustCompile(`"(\\.|[^"\\])*"?|\{\s*\}|\[\s*\]|[\w.+-]+|\S`)

// indentJSON lays out valid JSON, up to payloadTextBytes of it, with every token as
// it was written. It is not json.Indent because that cannot stop early, and makes
// gigabytes of a megabyte that is deeply nested.
func indentJSON(payload []byte) (spans []span, cut bool) {
	var compact bytes.Buffer
	_ = json.Compact(&compact, payload) // it is valid
	tokens := jsonToken.FindAllString(display.Prefix(compact.String(), payloadTextBytes), -1)

	size, depth := 0, 0
	newline := func(deeper int) string {
		depth += deeper
		return "\n" + strings.Repeat("  ", depth)
	}
	for i, token := range tokens {
		s := span{Text: strings.Clone(token)}
		switch {
		case token == "{" || token == "[":
			s.Text += newline(+1)
		case token == "}" || token == "]":
			s.Text = newline(-1) + token
		case token == ",":
			s.Text += newline(0)
		case token == ":":
			s.Text += " "
		case i+1 < len(tokens) && tokens[i+1] == ":":
			s.Class = "name"
		case token[0] == '"':
			s.Class = "string"
		default:
			s.Class = "literal"
		}
		spans = append(spans, s)
		if size += len(s.Text); size > payloadTextBytes && i+1 < len(tokens) {
			return spans, true
		}
	}
	return spans, compact.Len() > payloadTextBytes
}
