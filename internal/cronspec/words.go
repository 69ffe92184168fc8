package cronspec

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// parts are the parts of a spec.
type parts struct {
	spec    string         // the whole
	typed   []string       // the words that are left without the zone and the dialect
	words   []string       // the same in lower case
	zone    *time.Location // nil if it names none
	dialect *dialect       // nil if it names none
}

// split takes a spec apart. The zone and the dialect may come in either order,
// and the zone may also come last.
func split(spec string) (p parts, err error) {
	words, err := wordsOf(spec)
	for err == nil && len(words) > 0 {
		if name, ok := cutZonePrefix(words[0]); ok {
			words, err = words[1:], p.setZone(name)
		} else if prefix := dialectPrefix.FindString(words[0]); prefix != "" {
			rest := unquotedWords(words[0][len(prefix):])
			words, err = slices.Concat(rest, words[1:]), p.setDialect(strings.ToLower(prefix))
		} else {
			break
		}
	}
	if last := len(words) - 1; err == nil && last > 0 {
		if name, ok := cutZoneSuffix(words[last]); ok {
			words, err = words[:last], p.setZone(name)
		}
	}
	p.spec, p.typed = spec, words
	for _, w := range words {
		p.words = append(p.words, strings.ToLower(w))
	}
	return p, err
}

// typography undoes what editors and web pages do to a spec: they turn hyphens
// into dashes, and add characters that have no width.
var typography = strings.NewReplacer(
	"\u2010", "-", "\u2011", "-", "\u2013", "-", "\u2014", "-", "\u2212", "-", "\u200b", "", "\ufeff", "")

// strayOrdinal matches the end of FRI#3 or FRI#L.
var strayOrdinal = regexp.MustCompile(`^#[1-5Ll]$`)

// wordsOf returns the words of spec, without quotes and comments.
func wordsOf(spec string) ([]string, error) {
	var all []string
	for line := range strings.Lines(typography.Replace(spec)) {
		words := unquotedWords(line)
		if i := slices.IndexFunc(words, func(w string) bool { return w[0] == '#' }); i >= 0 {
			if i > 0 && strayOrdinal.MatchString(words[i]) {
				return nil, fmt.Errorf("%q may be a comment or part of the day of week: remove the space before #, or add one after it", words[i])
			}
			words = words[:i]
		}
		all = append(all, words...)
	}
	return all, nil
}

const quotes = "\"'`‘’“”"

func unquotedWords(s string) []string {
	var words []string
	for w := range strings.FieldsSeq(s) {
		if w = strings.Trim(w, quotes); w != "" {
			words = append(words, w)
		}
	}
	return words
}

var dialectPrefix = regexp.MustCompile(`^[A-Za-z]+:`)

func (p *parts) setDialect(prefix string) error {
	i := slices.IndexFunc(dialects, func(d *dialect) bool { return d.prefix == prefix })
	switch {
	case i < 0:
		return fmt.Errorf("unknown dialect %q: want crontab:, robfig:, spring:, quartz:, aws: or none", prefix)
	case p.dialect != nil && p.dialect != dialects[i]:
		return fmt.Errorf("two dialects, %q and %q: want one", p.dialect.prefix, prefix)
	}
	p.dialect = dialects[i]
	return nil
}

// cutCall returns the name, and all after the parenthesis, if words begin with
// one of AWS's cron(, rate( and at(.
func cutCall(words []string) (name, args string, ok bool) {
	name, args, ok = strings.Cut(strings.Join(words, " "), "(")
	name = strings.TrimSpace(name)
	return name, args, ok && (name == "cron" || name == "rate" || name == "at")
}

func cutZonePrefix(word string) (name string, ok bool) {
	key, name, ok := strings.Cut(word, "=")
	return name, ok && (strings.EqualFold(key, "CRON_TZ") || strings.EqualFold(key, "TZ"))
}

// zoneName matches UTC, GMT and names such as Asia/Tokyo. It leaves out
// abbreviations such as EST, since people use them for summer time as well.
var zoneName = regexp.MustCompile(`^(?i:utc$|gmt$|[a-z]+/[a-z])`)

// cutZoneSuffix returns the zone that the last word of a spec names, if any.
func cutZoneSuffix(word string) (name string, ok bool) {
	if name, ok := cutZonePrefix(word); ok {
		return name, true
	}
	region, _, _ := strings.Cut(strings.ToLower(word), "/")
	_, isWeekday := fields[dayOfWeek].named(region)
	return word, zoneName.MatchString(word) && !isWeekday
}

func (p *parts) setZone(name string) error {
	zone, err := loadZone(name)
	if err != nil {
		return err
	}
	if p.zone != nil && p.zone.String() != zone.String() {
		return fmt.Errorf("two time zones, %q and %q: want one", p.zone, zone)
	}
	p.zone = zone
	return nil
}

// loadZone is [time.LoadLocation], but it also tries the two ways in which
// zone names are commonly capitalized: America/New_York and UTC.
func loadZone(name string) (*time.Location, error) {
	name = strings.Trim(name, quotes)
	if name == "" {
		return nil, errors.New("time zone: no name after the equals sign")
	}
	loc, err := time.LoadLocation(name)
	if err == nil {
		return loc, nil
	}
	title := strings.Title(strings.ReplaceAll(strings.ToLower(name), "_", " ")) //nolint:staticcheck // Its fault is with Unicode; zone names are ASCII.
	for _, other := range []string{strings.ReplaceAll(title, " ", "_"), strings.ToUpper(name)} {
		if loc, err := time.LoadLocation(other); err == nil {
			return loc, nil
		}
	}
	return nil, fmt.Errorf("time zone %q: unknown here: want a name such as America/New_York, and time/tzdata imported if the system has no zones", name)
}
