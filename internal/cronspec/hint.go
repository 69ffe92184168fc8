package cronspec

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// fieldsHint returns what to add to the error of fields that were refused.
func (p parts) fieldsHint() string {
	for _, other := range []*dialect{aws, quartz} {
		if _, err := other.calendarOf(p.words); err == nil && other != p.dialect {
			return fmt.Sprintf(" (if it was written for %s, begin it with %q)", other.origin, other.prefix)
		}
	}
	switch n := len(p.words); {
	case p.dialect != nil:
	case n == 6 && isStrayWord(p.words[5]):
		return " (" + strayWordAdvice + ")"
	case n == 6:
		return " (a spec of six fields begins with seconds)"
	case n == 7:
		return ` (for a year as the seventh, begin the spec with "quartz:")`
	}
	return ""
}

// phraseHint returns what to add to the error of a spec that reads like English,
// such as "daily" or "every Monday at 9am". It is empty for any other.
func (p parts) phraseHint() string {
	spec := specOfPhrase(p.typed)
	if spec == "" {
		return ""
	}
	if p.zone != nil {
		spec = "CRON_TZ=" + p.zone.String() + " " + spec
	}
	return fmt.Sprintf(": did you mean %q?", spec)
}

var (
	// filler matches the words of a phrase that say nothing of when.
	filler = regexp.MustCompile(`(?i)@|\b(every|each|once (a|an|per)|at|on|and)\b|,\s`)
	// timeOfDay matches 9:30, 9am, noon and the like.
	timeOfDay    = regexp.MustCompile(`(?i)\b(\d\d?(:\d\d)? ?[ap]m|\d\d?:\d\d|noon|midnight)( |$)`)
	clockLayouts = []string{"15:04", "3:04PM", "3PM"}
	namedTimes   = strings.NewReplacer("NOON", "12:00", "MIDNIGHT", "0:00", " ", "")

	// specsOfWords has the specs that a word stands for.
	specsOfWords = map[string]string{
		"second": "@every 1s", "minute": "@every 1m", "minutely": "@every 1m",
		"hour": "@hourly", "hourly": "@hourly",
		"day": "@daily", "daily": "@daily", "night": "@daily", "nightly": "@daily",
		"weekday": "0 0 * * MON-FRI", "weekend": "0 0 * * SAT,SUN",
		"week": "@weekly", "weekly": "@weekly",
		"month": "@monthly", "monthly": "@monthly", "1month": "@monthly", "1mo": "@monthly",
		"quarter": "0 0 1 */3 *", "quarterly": "0 0 1 */3 *",
		"2month": "0 0 1 */2 *", "3month": "0 0 1 */3 *", "4month": "0 0 1 */4 *", "6month": "0 0 1 */6 *",
		"year": "@yearly", "yearly": "@yearly", "annually": "@yearly", "1year": "@yearly", "1y": "@yearly",
	}
)

// specOfPhrase returns the spec that a phrase seems to mean, or the empty string.
func specOfPhrase(typed []string) string {
	phrase := strings.Join(strings.Fields(filler.ReplaceAllString(strings.Join(typed, " "), " ")), " ")
	if phrase == "1M" {
		return "@monthly"
	}
	at := timeOfDay.FindString(phrase)
	if at == "" {
		if _, err := parsePeriod([]string{phrase}); err == nil {
			return "@every " + phrase
		}
		return specOfDays(phrase)
	}
	spec := specOfDays(cmp.Or(strings.TrimSpace(strings.Replace(phrase, at, "", 1)), "day"))
	days, atMidnight := strings.CutPrefix(cmp.Or(descriptors[spec], spec), "0 0 ")
	for _, layout := range clockLayouts {
		if t, err := time.Parse(layout, namedTimes.Replace(strings.ToUpper(at))); err == nil && atMidnight {
			return fmt.Sprintf("%d %d %s", t.Minute(), t.Hour(), days)
		}
	}
	return ""
}

// specOfDays returns the spec of a word such as "daily", or of days of the week.
func specOfDays(phrase string) string {
	words := strings.Fields(strings.ReplaceAll(strings.ToLower(phrase), ",", " "))
	if spec, ok := specsOfWords[strings.TrimSuffix(strings.Join(words, ""), "s")]; ok {
		return spec
	}
	var days []string
	for _, w := range slices.DeleteFunc(words, func(w string) bool { return w == "week" || w == "weekly" }) {
		if _, ok := fields[dayOfWeek].named(strings.TrimSuffix(w, "s")); !ok {
			return ""
		}
		days = append(days, strings.ToUpper(w[:3]))
	}
	if len(days) == 0 {
		return ""
	}
	return "0 0 * * " + strings.Join(days, ",")
}
