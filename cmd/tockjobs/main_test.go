package main

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/durable/sqlite"
	"github.com/tocklib/tock/internal/pgtest"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(pgtest.Main(m))
}

// A shell runs tockjobs on one database.
type shell struct {
	*testing.T
	db, stdin string
}

func onFile(t *testing.T) shell { return shell{T: t, db: filepath.Join(t.TempDir(), "jobs.db")} }

func onEachStore(t *testing.T, test func(shell)) {
	onEachEmptyDatabase(t, func(s shell) {
		s.run(0, "migrate")
		test(s)
	})
}

func onEachEmptyDatabase(t *testing.T, test func(shell)) {
	t.Run("sqlite", func(t *testing.T) { test(onFile(t)) })
	t.Run("postgres", func(t *testing.T) { test(shell{T: t, db: pgtest.URL(t)}) })
}

// run checks the exit status, and returns standard output and error.
func (s shell) run(status int, args ...string) (stdout, stderr string) {
	s.Helper()
	var out, errs strings.Builder
	if got := run(s.Context(), append([]string{"--db", s.db}, args...), strings.NewReader(s.stdin), &out, &errs); got != status {
		s.Fatalf("%q: status %d, want %d\n%s%s", args, got, status, &out, &errs)
	}
	return out.String(), errs.String()
}

// expect checks that the output says want, give or take white space.
func (s shell) expect(status int, want string, args ...string) {
	s.Helper()
	out, errs := s.run(status, args...)
	if !strings.Contains(strings.Join(strings.Fields(out+errs), " "), want) {
		s.Errorf("%q printed\n%s%swant %q", args, out, errs, want)
	}
}

func (s shell) show(id string) (job jobJSON) {
	s.Helper()
	out, _ := s.run(0, "show", id, "--json")
	s.check(json.Unmarshal([]byte(out), &job))
	return job
}

func (s shell) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func TestCommandsInspectAndRepairAQueue(t *testing.T) {
	onEachStore(t, func(s shell) {
		s.expect(0, "1", "enqueue", "mail", "--key", "ann", "--payload", "hi", "--at", "2999-01-02T03:04:05+01:00")
		s.expect(0, `{ "id": 2, "result": "enqueued" }`, "enqueue", "mail", "--in", "1h", "--max-attempts", "3", "--json")
		s.expect(0, "3", "enqueue", "sms", "--key", "bob", "--in", "2h")
		s.expect(0, "WAITING RUNNING DONE DEAD CANCELED DUE LAG 3 0 0 0 0 0 0s", "stats")
		s.expect(0, "ID STATE KIND KEY DUE ATTEMPT ERROR 1 waiting mail ann 2999-01-02T02:04:05Z 0 - tockjobs: there are more; go on with --after 1", "list", "--limit", "1")
		s.expect(0, "ERROR 2 waiting mail -", "list", "--kind", "mail", "--after", "1")
		s.expect(0, "[]", "list", "--state", "dead", "--json")
		s.expect(0, "payload hi error -", "show", "1")
		s.expect(0, "max attempts 3", "show", "2")

		s.expect(0, "sms bob canceled", "cancel", "--kind", "sms", "--key", "bob")
		s.expect(1, `no job of kind "sms" with key "bob" is waiting`, "cancel", "--kind", "sms", "--key", "bob")
		s.expect(1, "2 canceled tockjobs: cancel job 3: it is not waiting tockjobs: durable: cancel job 10: no such job", "cancel", "3", "010", "2")
		s.expect(0, `[ { "id": 2, "result": "retried" } ]`, "retry", "2", "--json")
		s.expect(0, "1 deleted", "delete", "1")
		s.expect(1, "no such job", "show", "1")
		s.expect(0, `"waiting": 1, "running": 0, "done": 0, "dead": 0, "canceled": 1, "due": 1,`, "stats", "--json")

		in := invocation{address: s.db}
		s.check(in.change(s.Context(), func(q *durable.Queue) error {
			return q.Repeat(s.Context(), "digest", "@daily", durable.Job{Kind: "mail"})
		}))
		s.expect(0, "NEXT HEALTH digest @daily mail -", "repeats")
		s.expect(0, "digest removed", "unrepeat", "digest")
		s.expect(1, `no repeat is named "digest"`, "unrepeat", "digest")
	})
}

func TestAnotherProgramsFileIsLeftAlone(t *testing.T) {
	s := onFile(t)
	db, err := sql.Open("sqlite", s.db)
	s.check(err)
	_, err = db.Exec(`CREATE TABLE orders (id integer)`)
	s.check(errors.Join(err, db.Close()))
	before, err := os.ReadFile(s.db)
	s.check(err)
	s.expect(1, "holds no job queue", "enqueue", "mail")
	if after, err := os.ReadFile(s.db); err != nil || string(after) != string(before) {
		t.Errorf("the file changed, or %v", err)
	}
}

func TestBadInputNamesItsCause(t *testing.T) {
	s := onFile(t)
	s.run(0, "enqueue", "k")
	for command, cause := range map[string]string{
		"show one":                          "whole number",
		"list --limit 0":                    "must be positive",
		"cancel":                            "either IDs",
		"cancel 1 --kind k --key x":         "either IDs",
		"cancel --key x":                    "--kind and --key must be used together",
		"enqueue k --at tomorrow":           "--at",
		"enqueue k --at 01/02/2030":         "write 2030-01-02T09:00:00Z",
		"enqueue k --in 30":                 "write 90s",
		"enqueue k --once":                  "--once needs --key",
		"enqueue k --meta a":                "not NAME=VALUE",
		"enqueue k --meta a=1 --meta a=2":   "twice",
		"list --state gone":                 "the states are waiting, running, done, dead and canceled",
		"show 1,2":                          "one ID",
		"delete 1,234":                      "one ID or several",
		"retry":                             "either IDs",
		"retry 1 --kind k":                  "either IDs",
		"retry 1 --dry-run":                 "not with IDs",
		"retry --state dead --kind=":        "filter is empty",
		"retry --state running":             "abort it first",
		"retry --kind k --limit 0":          "must be positive",
		"delete":                            "either IDs",
		"delete --dry-run":                  "either IDs",
		"delete --batch=":                   "filter is empty",
		"delete --state running":            "abort it first",
		"delete --state dead --retrying":    "waiting",
		"cancel --state dead":               "use delete",
		"cancel --kind k --key x --batch b": "no other filter",
		"cancel --kind k --no-tenant":       "goes with --kind and --key",
		"pause k --tenant=":                 "give --no-tenant",
		"pause k --tenant a --no-tenant":    "can't be used together",
		"pause k --each-tenant":             "unknown flag",
		"hold k":                            "duration",
		"hold k 30":                         "write 90s",
		"hold k 0s":                         "use resume",
		"limit k --running 1 --tenant *":    "give --each-tenant",
		"limit k --running 1 --tenant a --each-tenant": "can't be used together",
		"migrate --from 2":                            "goes with --print",
		"limit k":                                     "or --clear",
		"limit k --running 0":                         "use pause",
		"limit k --running -1":                        "cannot be negative",
		"limit k --every -1s":                         "cannot be negative",
		"limit k --running 1 --burst 2":               "--burst needs",
		"limit k --running 1 --clear":                 "can't be used together",
		"limit k --every 1s --rate 1/s":               "can't be used together",
		"enqueue k --max-payload 0":                   "--max-payload must",
		"enqueue k --in 1h --at 2030-01-01T00:00:00Z": "can't be used together",
	} {
		s.expect(2, cause, strings.Fields(command)...)
	}
	s.expect(1, "empty kind", "enqueue", "")
	s.expect(1, "its own batch", "enqueue", "k", "--batch", "b", "--after", "b")
	s.expect(1, "negative ExpireAfter", "enqueue", "k", "--expire-after", "-1s")
	shell{T: t}.expect(2, "name the database with --db", "stats")
	s.expect(1, "not valid UTF-8", "enqueue", "k", "--key", "\xff")
	s.expect(1, "open :", "enqueue", "k", "--payload-file", "")
	s.stdin = "12345"
	s.expect(1, "over the limit of 4 bytes", "enqueue", "k", "--payload-file", "-", "--max-payload", "4")
	s.expect(0, "LAG 1 0", "stats")
	s.expect(0, `warning: the kind "k\r"`, "enqueue", "k\r")
	s.expect(0, "Usage: tockjobs enqueue", "enqueue", "--help")
}

func TestPayloadIsTakenByteForByte(t *testing.T) {
	s := onFile(t)
	s.stdin = "\xef\xbb\xbfa\r\n\xff,\n"
	file := filepath.Join(t.TempDir(), "payload")
	s.check(os.WriteFile(file, []byte(s.stdin), 0o600))
	for _, flag := range []string{"--payload=" + s.stdin, "--payload-file=-", "--payload-file=" + file} {
		id, _ := s.run(0, "enqueue", "k", flag)
		if got := s.show(strings.TrimSpace(id)).PayloadBase64; string(got) != s.stdin {
			t.Errorf("%q stored %q", flag, got)
		}
	}
}

func TestControlCharactersAreEscaped(t *testing.T) {
	const nasty = "a\x1b[2J\r\n9\tdone\x7f\u009b\u202e\U000e0001é"
	s := onFile(t)
	store, err := sqlite.Open(t.Context(), s.db)
	s.check(err)
	defer store.Close()
	q := durable.New(store, durable.WithLogger(slog.New(slog.DiscardHandler)))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	q.Handle(nasty, func(ctx context.Context, _ durable.JobInfo) error {
		stop()
		return cmp.Or(durable.SetResult(ctx, []byte(nasty)), errors.New(nasty))
	})
	job := durable.Job{Kind: nasty, Key: nasty, Tenant: nasty, Batch: nasty, Meta: map[string]string{nasty: nasty}, Payload: []byte(nasty), MaxAttempts: 1}
	_, err = q.Enqueue(ctx, job)
	s.check(errors.Join(err, q.Repeat(ctx, nasty, "@yearly", job), q.Run(ctx)))

	for _, format := range []string{"--json=false", "--json"} {
		for status, commands := range [][][]string{
			{
				{"list"}, {"show", "1"}, {"repeats"}, {"kinds"}, {"tenants"}, {"batch", nasty, "--tenant", nasty}, {"pause", nasty + "?"},
				{"limit", nasty, "--clear"}, {"hold", nasty, "1s", "--tenant", nasty + "?"},
			},
			{{"unrepeat", nasty + "?"}, {"batch", nasty + "?"}},
			{{nasty}},
		} {
			for _, command := range commands {
				out, errs := s.run(status, append(command, format)...)
				text := out + errs
				if strings.Contains(text, "\n9") || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && unprintable(r) }) {
					t.Errorf("%q printed %q", command, text)
				}
			}
		}
	}
	if got := s.show("1"); got.Kind != nasty || got.Key != nasty || got.Payload != nasty || got.Error != nasty || got.Result != nasty {
		t.Errorf("JSON changed the text: %+v", got)
	}
}

func TestPasswordWithAnAmpersandIsRefused(t *testing.T) {
	nowhere := "postgres:///shop?host=" + url.QueryEscape(t.TempDir())
	for query, refused := range map[string]bool{
		"&password=a&SECRET=b":                          true,
		"&password=a%26SECRET%3Db":                      false,
		"&timezone=UTC&password=a":                      false,
		"&password=a&sslmode=disable&search_path=queue": false,
	} {
		var printed strings.Builder
		run(t.Context(), []string{"--db", nowhere + query, "stats"}, nil, &printed, &printed)
		if got := printed.String(); strings.Contains(got, "ambiguous") != refused || strings.Contains(got, "SECRET") {
			t.Errorf("%s: %s", query, got)
		}
	}
}

func TestPasswordIsNeverPrinted(t *testing.T) {
	t.Chdir(t.TempDir())
	nowhere := "host=" + url.QueryEscape(t.TempDir()) // a directory with no server's socket
	t.Setenv("PGHOST", t.TempDir())
	for _, address := range []string{
		"postgres://ann:SECRET@/shop?" + nowhere,
		"postgres:///shop?password=SECRET&" + nowhere,
		"postgres:///shop?password=SECRET&sslmode=bad&" + nowhere,
		"postgres://ann:SECRET%zz@/shop?" + nowhere,
		"postgres://ann:x@SECRET@/shop?" + nowhere,
		"postgres://ann:1/SECRET@/shop?" + nowhere,
		"postgres://ann:\"x SECRET\n@/shop?sslmode=bad&" + nowhere,
		"postgress://ann:SECRET@/shop",
		"postgres:/ann:SECRET@/shop",
		"ann:SECRET@db/shop",
		"user=ann password = 'x SECRET'",
		"user=ann password=x SECRET",
		"user=ann password=x SECRET=y",
		"user=ann password='SECRET",
		"user=ann password=SECRET sslmode=bad",
		"dbname= password=SECRET user=ann",
		"user=ann;password=SECRET port=5432",
		"'postgresql+asyncpg://ann:SECRET@/shop?" + nowhere + "'",
	} {
		var printed strings.Builder
		for _, args := range [][]string{
			{"--db", address, "stats"}, {"--db", address, "migrate"}, {"--db", address, "migrate", "--print"},
			{"--db=" + address, "enqueue", "k"}, {address, "stats"},
			{"--db", "x", "show", address}, {"--url=" + address}, {"--help"}, {"stats"}, {"--db", "x", "enqueue", "k", "--in", address},
		} {
			t.Setenv(dbVariable, address)
			run(t.Context(), args, nil, &printed, &printed)
		}
		if strings.Contains(printed.String(), "SECRET") {
			t.Errorf("%q:\n%s", address, &printed)
		}
	}
	if files, err := os.ReadDir("."); err != nil || len(files) > 0 {
		t.Errorf("an address was taken for a file: %v, %v", files, err)
	}
}

func TestARefusalIsShortHoweverLongTheCommandLine(t *testing.T) {
	s, long := onFile(t), strings.Repeat("é", 60_000)
	s.run(0, "enqueue", "k")
	metas, ids := []string{"enqueue", "k"}, []string{"abort"}
	for i := range 1000 {
		metas, ids = append(metas, "--meta", fmt.Sprint("n", i, "=v")), append(ids, fmt.Sprint(i+2))
	}
	for _, c := range []struct {
		status int
		cause  string
		args   []string
	}{
		{2, "unexpected argument", []string{long}},
		{2, "unknown flag", []string{"stats", "--" + long}},
		{2, "whole number", []string{"show", long}},
		{2, "not NAME=VALUE", []string{"enqueue", "k", "--meta", long}},
		{2, "not a time", []string{"enqueue", "k", "--at", long}},
		{1, "over the limit", []string{"enqueue", long}},
		{1, "name too long", []string{"enqueue", "k", "--payload-file", long}},
		{1, "no repeat is named", []string{"unrepeat", long}},
		{2, "1001 flags are over the limit of 200", metas},
		{1, "and 980 more failed", ids},
	} {
		if _, errs := s.run(c.status, c.args...); len(errs) > 2000 || !strings.Contains(errs, c.cause) || strings.Contains(errs, `\x`) {
			t.Errorf("%.20q printed %d bytes, want few that say %q: %.1000s", c.args[:min(len(c.args), 3)], len(errs), c.cause, errs)
		}
	}
}

func TestAPasswordInAJobsErrorIsHidden(t *testing.T) {
	s := onFile(t)
	s.run(0, "enqueue", "other")
	s.withQueue(func(q *durable.Queue) error {
		return q.Repeat(s.Context(), "sync", "@every 1s", durable.Job{Kind: "sync", Key: "k"})
	})
	s.work("sync", 1, func(context.Context, durable.JobInfo) error {
		return errors.New("dial amqp://ann:SECRET@mq:5672: refused")
	})
	for _, command := range []string{"show 2", "list", "repeats", "show 2 --json", "list --json", "repeats --json"} {
		if out, _ := s.run(0, strings.Fields(command)...); strings.Contains(out, "SECRET") || !strings.Contains(out, "ann:[hidden]@mq:5672") {
			t.Errorf("%s printed %s", command, out)
		}
	}
}
