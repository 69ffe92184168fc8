package tockweb

import (
	"bytes"
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func TestAVeryLongNameKeepsBothEnds(t *testing.T) {
	common := strings.Repeat("é", 500)
	if got := shortName("a" + common + "z"); len(got) > 140 || !utf8.ValidString(got) || got[0] != 'a' || !strings.HasSuffix(got, "z") {
		t.Errorf("got %q", got)
	}
}

func TestFiguresAreWrittenWithTheirUnits(t *testing.T) {
	for d, want := range map[time.Duration]string{
		0: "0 s", 300: "<1 µs", 1000: "1 µs", 999_700: "1 ms", 1_250_001: "1.3 ms", 64 * time.Millisecond: "64 ms",
		90 * time.Second: "90 s", 150 * time.Second: "2.5 min", 3 * time.Hour: "3 h", 72 * time.Hour: "3 days", math.MaxInt64: "292 years",
	} {
		if got := formatDuration(d); got != want {
			t.Errorf("%v: got %q, want %q", d, got, want)
		}
	}
	for v, want := range map[float64]string{0: "0", 0.001: "<0.01", 0.256: "0.26", 12.34: "12.3", 99.99: "100", 1234567.8: "1,234,568"} {
		if got := formatNumber(v); got != want {
			t.Errorf("%v: got %q, want %q", v, got, want)
		}
	}
}

func shownOf(v payloadView) string {
	return strings.Join(mapped(v.Spans, func(s span) string { return s.Text }), "")
}

func TestAPayloadIsShownInItsFormat(t *testing.T) {
	for payload, want := range map[string][2]string{
		`{"b":12345678901234567890,"a":[]}`: {"JSON", "{\n  \"b\": 12345678901234567890,\n  \"a\": []\n}"},
		"{not json\n":                       {"text", "{not json\n"},
		"\x89PNG":                           {"binary", "00000000  89 50 4e 47                                       |.PNG|\n"},
	} {
		if v := viewPayload([]byte(payload)); v.Format != want[0] || shownOf(v) != want[1] || v.Cut {
			t.Errorf("%q: got %s %q, want %q", payload, v.Format, shownOf(v), want)
		}
	}
}

func FuzzPayloadsAreBoundedAndJSONIsIndentedAsByTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{
		`{"a": {"b": [1, -2.5E+3, true, null, {}, [ ]]}, "c\"{": "\\", "é": "[,:]"}`, ` "alone" `, "\xff",
		strings.Repeat("[", 500) + strings.Repeat("]", 500), `"` + strings.Repeat("é", payloadTextBytes) + `"`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		v := viewPayload(payload)
		shown := shownOf(v)
		if len(shown) > 2*payloadTextBytes || !utf8.ValidString(shown) {
			t.Fatalf("%d bytes are shown; valid UTF-8: %v", len(shown), utf8.ValidString(shown))
		}
		if v.Format != "JSON" {
			return
		}
		var want bytes.Buffer
		if err := json.Indent(&want, bytes.TrimSpace(payload), "", "  "); err != nil {
			t.Fatal(err)
		}
		if !v.Cut && shown != want.String() || v.Cut && !strings.HasPrefix(want.String(), shown) {
			t.Errorf("got %q, want %q", shown, &want)
		}
	})
}
