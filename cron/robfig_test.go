package cron_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	gocron "github.com/netresearch/go-cron"

	"github.com/tocklib/tock/cron"
)

// randomItem returns one item of a list, for a field whose values end at most.
func randomItem(r *rand.Rand, most int) string {
	value := func() int { return r.IntN(most + 1) }
	forms := []string{"*", "*", fmt.Sprint(value()), fmt.Sprint(value(), "-", value())}
	item := forms[r.IntN(len(forms))]
	switch special := r.IntN(6) == 0; {
	case special && most == 31:
		return []string{"L", "LW", fmt.Sprint("L-", value()), fmt.Sprint(value(), "W")}[r.IntN(4)]
	case special && most == 7:
		return fmt.Sprintf("%d#%c", value(), "12345L"[r.IntN(6)])
	case r.IntN(3) == 0:
		return fmt.Sprint(item, "/", 1+r.IntN(7))
	}
	return item
}

// randomFields returns six fields, with seconds first.
func randomFields(r *rand.Rand) []string {
	fields := []string{"0", "0", "0", "", "", ""}
	for i, most := range []int{59, 59, 23, 31, 12, 7} {
		if i >= 3 || r.IntN(5) == 0 {
			fields[i] = randomItem(r, most)
		}
		if r.IntN(5) == 0 {
			fields[i] += "," + randomItem(r, most)
		}
	}
	return fields
}

// Stored specs rely on this: in the dialect robfig, the fields mean what go-cron's own
// parser makes of them with these options.
func TestRobfigFieldsAgreeWithGoCron(t *testing.T) {
	reference := gocron.MustNewParser(gocron.Second | gocron.Minute | gocron.Hour | gocron.Dom | gocron.Month | gocron.Dow |
		gocron.Extended | gocron.DowOrDom | gocron.LenientSteps | gocron.DowStepToSaturday).WithMaxSearchYears(41)
	r := rand.New(rand.NewPCG(1, 2))
	for compared := 0; compared < 2000; {
		spec := strings.Join(randomFields(r), " ")
		theirs, theirErr := reference.Parse("TZ=UTC " + spec)
		ours, err := cron.Parse("robfig: "+spec, nil)
		from := time.Unix(1.7e9+r.Int64N(1e8), 0).UTC()
		switch {
		case theirErr != nil || theirs.Next(from).IsZero():
			if err == nil {
				t.Fatalf("%q was accepted; go-cron says %v, or never runs it", spec, theirErr)
			}
		case err != nil:
			if !strings.Contains(err.Error(), "runs backwards") {
				t.Fatal(err)
			}
		default:
			compared++
			if got, want := runs(ours, from, 8), runs(theirs, from, 8); !slices.Equal(got, want) {
				t.Fatalf("%q after %v:\n got %v\nwant %v", spec, from, got, want)
			}
		}
	}
}
