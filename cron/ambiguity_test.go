package cron_test

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tocklib/tock/cron"
)

func TestAmbiguousSpecGetsEachMeaning(t *testing.T) {
	checkErrors(t, map[string]string{
		"0 15 10 ? * 6L": `ambiguous: for the month's last Saturday, as in robfig/cron and Spring, write "robfig: 0 15 10 ? * 6L"; ` +
			`for the month's last Friday, as in Quartz, write "quartz: 0 15 10 ? * 6L"`,
		"0 0 8 1-7 * SAT": `for Saturdays and also days 1-7 of the month, as in robfig/cron, write "robfig: 0 0 8 1-7 * SAT"; ` +
			`for Saturdays only on days 1-7 of the month, as in Spring, write "spring: 0 0 8 1-7 * SAT"`,
		"0 0 */2 * 1":                  `for Mondays only on days */2 of the month, as in crontab, write "crontab: 0 0 */2 * 1"`,
		"0 0 13 * FRI,*":               `for days 13 of the month, as in robfig/cron, write "robfig: 0 0 13 * FRI,*"; for every day, as in crontab`,
		"0 0 * * 1/2":                  "for Sundays, Mondays, Wednesdays and Fridays, as in crontab",
		"0 0 0 * * */2":                "for Sundays, Mondays, Wednesdays and Fridays, as in Spring",
		"0 0 9 ? * 3#2":                "for the month's second Tuesday, as in Quartz",
		"TZ=Asia/Tokyo 0 0 9 ? * 1-5 ": `write "quartz: TZ=Asia/Tokyo 0 0 9 ? * 1-5"`,
	})
}

func TestSpecThatAllReadAlikeNeedsNoDialect(t *testing.T) {
	for _, spec := range []string{
		"0 3 1-7 * sunday", "30 0-23 * * *", "0 0 */2 * *", "0 0 * * */2", "0 0 1-31/2 * 1", "0 0 */1 * 1", "0 0 ? * 1", "0 0 L * 5L",
		"0 0 9 * * 1-5", "0 0 9 ? * MON-FRI", "0 15 10 ? * FRIL", "0 0 9 1 * ?", "0 0 9 ? * 1-7", "0 0 9 1-31 * 0-6",
	} {
		parse(t, spec, nil)
	}
}

// A spec is accepted only if no dialect would run it at other times. If it is
// refused, the ways to write it that the error gives cover every dialect's meaning.
func TestNoSpecIsSilentlyMisread(t *testing.T) {
	advice := regexp.MustCompile(`write ("[^"]*")`)
	from := utc(t, "2025-01-01")
	r := rand.New(rand.NewPCG(3, 4))
	var accepted, refused int
	for range 1000 {
		fields := randomFields(r)
		fields[0], fields[1], fields[2] = "0", "0", "9"
		if r.IntN(3) == 0 {
			fields[3] = "?"
		}
		spec := strings.Join(fields[r.IntN(2):], " ")
		var offered [][]time.Time
		switch s, err := cron.Parse(spec, nil); {
		case err == nil:
			accepted++
			offered = append(offered, runs(s, from, 100))
		case strings.Contains(err.Error(), "ambiguous"):
			refused++
			for _, m := range advice.FindAllStringSubmatch(err.Error(), -1) {
				written, _ := strconv.Unquote(m[1])
				offered = append(offered, runs(parse(t, written, nil), from, 100))
			}
		default:
			continue
		}
		for _, dialect := range []string{"crontab:", "robfig:", "spring:", "quartz:"} {
			s, err := cron.Parse(dialect+spec, nil)
			if err != nil {
				continue
			}
			want := runs(s, from, 100)
			if !slices.ContainsFunc(offered, func(got []time.Time) bool { return slices.Equal(got, want) }) {
				t.Errorf("%q: what %s makes of it is neither its meaning nor in its error", spec, dialect)
			}
		}
	}
	if accepted < 100 || refused < 100 {
		t.Errorf("only %d specs were accepted and %d refused", accepted, refused)
	}
}
