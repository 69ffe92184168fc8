package display_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/internal/display"
)

func TestWhatWouldMisleadIsEscaped(t *testing.T) {
	for text, want := range map[string]struct{ page, terminal string }{
		"naïve 日本 👍":        {"naïve 日本 👍", "naïve 日本 👍"},
		"a\tb\r\n":          {"a\tb\r\n", `a\tb\r\n`},
		"a\x00b\x1b\u0085":  {`a\x00b\x1b\u0085`, `a\x00b\x1b\u0085`},
		"\xff\xc3(\ufffd":   {`\xff\xc3(` + "\ufffd", `\xff\xc3(` + "\ufffd"},
		"pay\u202egnp.exe":  {`pay\u202egnp.exe`, `pay\u202egnp.exe`},
		`"quoted" \ <b>&lt`: {`"quoted" \ <b>&lt`, `"quoted" \ <b>&lt`},
	} {
		if page, terminal := display.ForPage(text), display.ForTerminal(text); page != want.page || terminal != want.terminal {
			t.Errorf("%q: got %q and %q, want %q", text, page, terminal, want)
		}
	}
}

func TestPasswordsAreHidden(t *testing.T) {
	// Each password stands between ‹ and ›.
	for _, marked := range []string{
		"postgres://app:‹s@cret›@db/shop: refused",
		"parse postgres://app:‹ab/cd›@db/x: bad port",
		`postgres://app:‹/a"b#c?›@db`,
		"postgres://app@server:‹1234›@db:5432/shop",
		"postgres://app:‹12ab,cd›@[::1]:5432/shop",
		"redis://:‹secret›@cache",
		"https://ann:‹secret›@host/users/a@b.example",
		"amqp://a:‹one›@k1:5672,amqp://b:‹two›@k2:5672",
		`{"url":"postgres://app:‹secret›@db","mail":"a@b.example"}`,
		`{"url":"postgres:\/\/app:‹secret›@db\/shop"}`,
		`['redis://u:‹secret›@cache','a@b.example']`,
		"GET /in?user=a&Password=‹secret›&next=1",
		`Get "https://host/in?password=‹secret›": EOF`,
		`{"url":"/in?password=‹secret›","error":"quota"}`,
		`sslpassword = ‹'it\'s secret'› host=db`,
		`password=‹'cut in the midd›`,
		"Server=db;Password=‹a;b›;User Id=app",
		`{"user":"app","password": "‹a \"b\" c›","port":5432}`,
		"app:‹s@cret›@tcp(db:3306)/shop",
		strings.Repeat("x", 1000) + " cut at postgres://app:‹hunt›",
	} {
		message, want := strings.NewReplacer("‹", "", "›", "").Replace(marked), ""
		for i, part := range strings.Split(strings.ReplaceAll(marked, "›", "‹"), "‹") {
			want += []string{part, "[hidden]"}[i%2]
		}
		if got := display.HidePasswords(message); got != want {
			t.Errorf("%s\n got %s\nwant %s", message, got, want)
		}
	}
}

func TestOnlyPasswordsAreHidden(t *testing.T) {
	for _, message := range []string{
		`502: {"url":"http://billing:8080","error":"quota"}`,
		`502: {"url":"http://billing:8080","user":"ann@b.example"}`,
		`502: {\"url\":\"http://billing:http\",\"user\":\"ann@b.example\"}`,
		`{'url':'http://billing:8080','user':'ann@b.example'}`,
		"tcp://k1:9092,k2:9092",
		"mongodb://m1:27017,m2:27017/shop?app=a@b",
		"http://[2001:db8::1]:8080/a",
		"ssh://git@[::1]:22/a@b",
		"ssh://git@host:22/a@b",
		"https://host:8443/users/a@b.example: gone",
		"https://host:8443?to=a@b.example",
		"https://host/a:b@c",
		"<a href=http://host:80>a@b.example</a>",
		"dial tcp://db:postgres",
		"oci://registry:5000/app@sha256:0a1b",
		"mail to ann:admin@b.example",
		"password authentication failed",
		`{"url":"/in?password=","error":"empty"}`,
		strings.Repeat("x", 1000) + " cut at tcp://k1:9092,k2:90",
	} {
		if got := display.HidePasswords(message); got != message {
			t.Errorf("%s\n got %s", message, got)
		}
	}
}

func TestAnErrorIsShortenedAfterItsPasswordIsHidden(t *testing.T) {
	for _, c := range []struct {
		message string
		n       int
		want    string
	}{
		{"redis://u:secret@cache", 13, "redis://u:[hi…"},
		{"first\n\tsecond", 20, "first second"},
		{"日本語", 7, "日本…"},
	} {
		if got := display.ErrorLine(c.message, c.n); got != c.want {
			t.Errorf("%q: got %q, want %q", c.message, got, c.want)
		}
	}
}

func TestASumOfKindsKeepsTheWorst(t *testing.T) {
	got := display.SumKinds(
		durable.KindInfo{Kind: "a", Waiting: 1, Running: 2, Done: 3, Dead: 4, Canceled: 5, Due: 1, Lag: time.Hour, Paused: true},
		durable.KindInfo{Kind: "b", Waiting: 10, Due: 6, Retrying: 7, Lag: time.Second, LongestRunning: time.Minute},
	)
	want := durable.KindInfo{Waiting: 11, Running: 2, Done: 3, Dead: 4, Canceled: 5, Due: 7, Retrying: 7, Lag: time.Hour, LongestRunning: time.Minute, Paused: true}
	if got != want || display.Count(got, "") != 25 || display.Count(got, durable.Dead) != 4 {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestARepeatIsJudgedByItsWorstTrouble(t *testing.T) {
	for want, r := range map[display.RepeatHealth]durable.RepeatInfo{
		display.RepeatOK:      {Overdue: time.Second},
		display.RepeatFailing: {Overdue: time.Second, Failures: 1},
		display.RepeatOverdue: {Overdue: time.Hour, Failures: 1},
		display.RepeatBroken:  {Overdue: time.Hour, Failures: 1, Error: "unknown time zone"},
	} {
		if got := display.HealthOf(r); got != want {
			t.Errorf("%+v is %s, want %s", r, got, want)
		}
	}
}
