package tockweb

import (
	"errors"
	"fmt"
	"time"

	"github.com/tocklib/tock/durable"
)

// A problem is one line of the first screen. Its sentence is Before, Subject, After.
type problem struct {
	Icon                   string
	Severity               severity
	Before, Subject, After string
	Detail                 string
	Source, URL            string
}

// A severity orders problems, the gravest first.
type severity int

const (
	outage  severity = iota // nothing is known of a store
	failure                 // work has failed
	delay                   // work is late, or may be stuck
	pause                   // somebody has stopped work
)

// Class is the CSS class of the severity.
func (s severity) Class() string { return [...]string{"bad", "bad", "warn", "held"}[s] }

func storeProblems(queue *Source, sum reading[summary], limits Thresholds) (found []problem) {
	add := func(p problem) {
		p.Source = queue.name
		found = append(found, p)
	}
	if sum.Err != nil {
		p := problem{Icon: "broken", Severity: outage, Before: "The store of ", Subject: queue.name, After: " is not answering", Detail: errorLine(sum.Err.Error()), URL: queue.url()}
		if _, slow := errors.AsType[slowError](sum.Err); slow {
			p.Severity, p.After = delay, " is slow to answer"
		}
		add(p)
	}
	for _, k := range sum.Value.kinds {
		for _, p := range kindProblems(queue, k, limits) {
			p.Subject = k.Kind
			add(p)
		}
	}
	for i, r := range sum.Value.repeats {
		p := problem{Severity: failure, Before: "The repeat ", Subject: r.Name}
		p.URL = link("queue", "name", queue.name, "repeats", fmt.Sprint(i/rowsPerPage+1)) + "#repeats"
		switch {
		case r.Error != "":
			p.Icon, p.After, p.Detail = "broken", " cannot run", errorLine(r.Error)
		case r.Failures > 0:
			p.Icon, p.After, p.Detail = "failing", " is failing", plural(r.Failures, "failure")+" in a row: "+errorLine(r.LastError)
		default:
			continue
		}
		add(p)
	}
	return found
}

func kindProblems(queue *Source, k durable.KindInfo, limits Thresholds) (found []problem) {
	jobs := func(state durable.State) string { return jobsLink(queue, durable.Filter{State: state, Kind: k.Kind}) }
	if k.Dead > 0 {
		found = append(found, problem{
			Icon: "dead", Severity: failure, After: " has " + plural(k.Dead, "dead job"),
			Detail: "A dead job runs again only if it is retried", URL: jobs(durable.Dead),
		})
	}
	if k.Retrying > limits.Retrying {
		found = append(found, problem{
			Icon: "failing", Severity: failure, After: " is failing",
			Detail: plural(k.Retrying, "job") + " waiting for another attempt", URL: jobs(durable.Waiting),
		})
	}
	if k.LongestRunning > limits.Running {
		found = append(found, problem{
			Icon: "long-running", Severity: delay, After: " has a long-running job",
			Detail: "It started " + formatDuration(k.LongestRunning) + " ago", URL: jobs(durable.Running),
		})
	}
	switch {
	case k.Paused: // its lag is no news
		found = append(found, problem{
			Icon: "paused", Severity: pause, After: " is paused",
			Detail: plural(k.Waiting, "job") + " waiting", URL: kindLink("kind", queue, k.Kind),
		})
	case k.Lag > limits.Lag:
		detail := plural(k.Due, "job") + " due"
		if limit := formatLimit(k.Limit); limit != "" {
			detail += ", under a limit of " + limit
		}
		found = append(found, problem{
			Icon: "lagging", Severity: delay, After: " is " + formatDuration(k.Lag) + " behind",
			Detail: detail, URL: kindLink("kind", queue, k.Kind),
		})
	}
	return found
}

func seriesProblems(all []series) (found []problem) {
	for _, s := range all {
		p := problem{Before: "The series ", Subject: s.Label(), Source: s.group.name}
		switch s.state() {
		case "paused":
			p.Icon, p.Severity, p.After, p.Detail = "paused", pause, " is paused", "It starts no run until it is resumed"
		case "skipping":
			p.Icon, p.Severity, p.After, p.Detail = "skipping", delay, " is skipping runs", formatCount(s.Skipped)+" skipped so far"
			if s.Running > 0 {
				p.Detail += "; this run has taken " + formatDuration(time.Since(s.LastStart))
			}
		case "failing":
			p.Icon, p.Severity, p.After, p.Detail = "failing", failure, " is failing", errorLine(messageOf(s.LastErr))
		default:
			continue
		}
		p.URL = s.link("series")
		found = append(found, p)
	}
	return found
}

// latenessProblems is for wheels, Timeouts and groups. A queue's lag says more than
// its lateness, and a scheduler's tasks are meant to take turns.
func latenessProblems(s *Source, t timeline, limits Thresholds) []problem {
	recent := t.last(latenessSpan)
	if late := recent.lateness(0.99); late > limits.Lateness.Seconds() {
		return []problem{{
			Icon: "lagging", Severity: delay, Before: capitalized(s.typ.items) + " of ", Subject: s.name, After: " are late",
			Detail: fmt.Sprintf("By %s at the 99th percentile, over the last %s", formatLateness(late), formatDuration(recent.length())),
			Source: s.name, URL: s.url(),
		}}
	}
	return nil
}
