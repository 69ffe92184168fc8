package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func expectError(t *testing.T, input string, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("%q: got %v, want an error that says %q", input, err, cause)
	}
}

func TestTimesAreReadAsPeopleWriteThem(t *testing.T) {
	paris, err := time.LoadLocation("Europe/Paris")
	if err != nil {
		t.Fatal(err)
	}
	type reading struct {
		utc      string
		inferred bool
	}
	for want, texts := range map[reading][]string{
		{"2030-01-02T09:00:00Z", false}: {
			"2030-01-02T09:00:00Z", "2030-01-02t09:00:00z", "2030-01-02 09:00:00+00", "2030-01-02T09:00:00+0000",
			"2030-01-02T09:00Z", "2030-01-02 09:00 UTC", "2030-01-02 9:00utc", "20300102T090000Z", "2030-01-02T09:00:00.000Z",
			"2030-01-02 14:30+05:30", "2030-01-02 14:30 +0530", "2030-01-02 04:00:00-05", "2030-01-02 11:00 GMT+2", "2030-01-02 14:30 UTC+5:30",
			"2030-01-02 10:00:00 +0100 CET m=+0.001", "2030-01-02 12:00:00 +0300 +03", "2030-01-02T10:00+01:00[Europe/Paris]",
			"Wed, 02 Jan 2030 09:00:00 GMT", "Wed Jan  2 09:00:00 UTC 2030", "Wed Jan 02 2030 10:00:00 GMT+0100 (Central European Standard Time)",
			"Wed Jan 2 10:00:00 2030 +0100", "Wed Jan  2 09:00:00 AM UTC 2030",
			` "2030-01-02T09:00:00Z"` + "\r\n", "2030-01-02\u00a009:00Z",
		},
		{"2030-01-02T09:00:00Z", true}: {
			"2030-01-02 10:00", "2030-01-02T10:00:00", "2030/1/2 10:00", "2030-01-02 10am", "2 January 2030 10:00", "Jan 2, 2030, 10:00 AM",
			"2030-01-02 10:00 CET", "2030-01-02 4:00 America/New_York", "2030-01-02 6 pm Asia/Tokyo", "@1893574800", "1893574800",
		},
		{"2030-01-01T23:00:00Z", true}:         {"2030-01-02", "20300102", "2 Jan 2030", "2030-01-02 12:00 am"},
		{"2030-01-02T00:00:00Z", false}:        {"2030-01-02 UTC"},
		{"2030-01-02T09:00:00.123456Z", false}: {"2030-01-02 09:00:00.123456+00", "2030-01-02 09:00:00,123456+00:00"},
		{"2030-01-22T09:00:00Z", true}:         {"22/01/2030 10:00", "1/22/2030, 10:00 AM", "22.01.2030 10:00"},
		{"2030-07-02T07:00:00Z", true}:         {"2030-07-02 09:00"},
		{"2030-10-27T00:30:00Z", true}:         {"2030-10-27 02:30 CEST"},
		{"2030-10-27T01:30:00Z", true}:         {"2030-10-27 02:30 CET"},
	} {
		for _, text := range texts {
			at, err := parseInstant(text, paris)
			if got := (reading{at.UTC().Format(time.RFC3339Nano), at.inferred}); err != nil || got != want {
				t.Errorf("%q: got %v, %v, want %v", text, got, err, want)
			}
		}
	}
	for text, cause := range map[string]string{
		"01/02/2030":                    "day or the month first",
		"1.2.2030 09:00":                "day or the month first",
		"13-01-30":                      "year of four digits",
		"13/13/2030":                    "not on the calendar",
		"":                              "not a time",
		"09:00":                         "not a time",
		"2030":                          "not a time",
		"next week":                     "not a time",
		"2030-02-30":                    "not on the calendar",
		"2030-01-02 25:00":              "not on the calendar",
		"2030-01-02 09:00+99":           "offset that is out of range",
		"2030-01-02 09:00 EST":          `"EST", which is not the local zone`,
		"2030-07-02 09:00 CET":          `"CET", which is not the local zone`,
		"2030-01-02 09:00 Europe/Parsi": "unknown zone",
		"2030-03-31 02:30":              "does not occur",
		"2030-10-27 02:30":              "occurs twice",
	} {
		_, err := parseInstant(text, paris)
		expectError(t, text, err, cause)
	}
}

func TestARateIsNeverRoundedToAFasterOne(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"10/s": 100 * time.Millisecond, "120 / min": 500 * time.Millisecond, "5/10s": 2 * time.Second,
		"24 per day": time.Hour, "0.5/s": 2 * time.Second, "3/s": 333_333_334, "1/1.5h": 90 * time.Minute,
	} {
		if got, err := parseRate(text); time.Duration(got) != want || err != nil {
			t.Errorf("%q: got %v, %v, want %v", text, time.Duration(got), err, want)
		}
	}
	for _, text := range []string{"", "10", "0/s", "-1/s", "1/0s", "0/0s", "1/month", "1/10", "1,000/s"} {
		_, err := parseRate(text)
		expectError(t, text, err, "not a rate")
	}
}

func TestIDsAreReadAsTheyArePasted(t *testing.T) {
	for _, text := range []string{"17,18", "17, 18,", "#17 #18", "17\r\n18\r\n", "017 18"} {
		if got, err := parseIDs(text); !slices.Equal(got, idList{17, 18}) || err != nil {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for text, cause := range map[string]string{"1,234": "one ID or several", "": "whole number", "17-19": "whole number", "1.5": "whole number"} {
		_, err := parseIDs(text)
		expectError(t, text, err, cause)
	}
}

func TestAddressesAreReadAsApplicationsWriteThem(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("HOME", dir)
	for _, name := range []string{"jobs.db", "service=local", "sqlite:literal.db"} {
		if err := os.WriteFile(name, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	absolute := filepath.Join(dir, "new.db")
	for want, texts := range map[database][]string{
		{path: "jobs.db"}: {
			"jobs.db", "sqlite:jobs.db", "sqlite3://jobs.db", "SQLite:jobs.db", "sqlite:///jobs.db", "sqlite+aiosqlite:///jobs.db", "jdbc:sqlite:jobs.db",
			"file:jobs.db", "sqlite:file:jobs.db", "file:jobs%2Edb?cache=shared", "jobs.db?_pragma=busy_timeout(5000)", " jobs.db\r", `"sqlite:jobs.db"`,
		},
		{path: "jobs.db", mode: "rwc"}: {"file:jobs.db?mode=rwc"},
		{path: absolute}:               {absolute, "file:" + absolute, "file://" + absolute, "file://localhost" + absolute, "sqlite://" + absolute, "~/new.db"},
		{path: "/" + absolute}:         {"sqlite:///" + absolute},
		{path: "service=local"}:        {"service=local"},
		{path: "sqlite:literal.db"}:    {"sqlite:literal.db"},
		{path: "day=1.db"}:             {"day=1.db"},
		{path: "100%.db"}:              {"100%.db"},
		{connString: "postgres://app@db/shop"}: {
			"postgres://app@db/shop", "postgresql://app@db/shop", "POSTGRES://app@db/shop", "postgresql+psycopg2://app@db/shop",
			"jdbc:postgresql://app@db/shop", "pgx5://app@db/shop", "'postgres://app@db/shop'\n",
		},
		{connString: "service=prod"}:             {"service=prod", `"service=prod"`},
		{connString: "host=db user=app"}:         {"host=db user=app"},
		{connString: "search_path=q dbname = a"}: {"search_path=q dbname = a"},
	} {
		for _, text := range texts {
			if got, err := parseAddress(text); got != want || err != nil {
				t.Errorf("%q: got %+v, %v, want %+v", text, got, err, want)
			}
		}
	}
	for cause, texts := range map[string][]string{
		"is empty":      {"", " "},
		"in memory":     {":memory:", "sqlite::memory:", "sqlite:///:memory:", "file:x?mode=memory", "file::memory:?cache=shared", "sqlite://"},
		"could mean":    {"sqlite:///no-such-jobs.db"},
		"valid URI":     {"file:100%.db"},
		"a file's name": {"mysql://db/shop", "postgres:/db", "Host=db;Username=app", "Data Source=jobs.db", "DATABASE_URL=postgres://db"},
	} {
		for _, text := range texts {
			_, err := parseAddress(text)
			expectError(t, text, err, cause)
		}
	}
}
