package store

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode/utf8"
)

// Both stores accept only what both can hold. PostgreSQL's text has no NUL, and
// a kind and a key must fit in one entry of its B-trees, some 2,700 bytes.
const (
	maxName = 255
	maxKey  = 2048
)

// A job's Meta has room for a W3C trace context with the largest baggage.
const (
	maxMetaEntries = 64
	maxMetaBytes   = 16 << 10
)

// MaxDuration is the longest duration that is stored. It keeps the arithmetic of times
// within a time.Duration.
const MaxDuration = 100 * 365 * 24 * time.Hour

// Latest is the last time that a job can be due.
var Latest = time.Date(9999, 12, 31, 23, 59, 59, 999_999_000, time.UTC)

// UserJob is the underlying type of durable.Job.
type UserJob = struct {
	Kind, Key    string
	Payload      []byte
	Due          time.Time
	MaxAttempts  int
	Tenant       string
	Once         bool
	Meta         map[string]string
	Batch, After string
	ExpireAfter  time.Duration
}

// Check returns jobs as they are to be stored, or what is wrong with the first
// that cannot be.
func Check[J ~UserJob](jobs []J, config Config) ([]Job, error) {
	checked := make([]Job, len(jobs))
	for i, j := range jobs {
		job := UserJob(j)
		err := check(job, config)
		var meta []byte
		if err == nil {
			meta, err = encodeMeta(job.Meta)
		}
		if err != nil {
			if len(jobs) > 1 {
				err = fmt.Errorf("job at index %d: %w", i, err)
			}
			return nil, err
		}
		checked[i] = Job{
			Kind: job.Kind, Key: job.Key, Payload: job.Payload, Due: RoundUp(job.Due), MaxAttempts: job.MaxAttempts,
			Tenant: job.Tenant, Once: job.Once, Meta: meta, Batch: job.Batch, After: job.After, ExpireAfter: RoundDuration(job.ExpireAfter),
		}
	}
	if err := checkCircles(checked); err != nil {
		return nil, err
	}
	return checked, nil
}

// checkCircles refuses jobs whose batches would wait for each other.
func checkCircles(jobs []Job) error {
	type batch struct{ tenant, name string }
	waitsFor := make(map[batch][]batch)
	for i := range jobs {
		if job := &jobs[i]; job.Batch != "" && job.After != "" {
			b := batch{job.Tenant, job.Batch}
			waitsFor[b] = append(waitsFor[b], batch{job.Tenant, job.After})
		}
	}
	onPath := make(map[batch]bool)
	var visit func(batch) error
	visit = func(b batch) error {
		if onPath[b] {
			return Invalidf("batch %q would wait for itself, through the After of other batches' members", b.name)
		}
		onPath[b] = true
		for _, next := range waitsFor[b] {
			if err := visit(next); err != nil {
				return err
			}
		}
		delete(onPath, b)
		delete(waitsFor, b) // all that it waits for has been visited
		return nil
	}
	for b := range waitsFor {
		if err := visit(b); err != nil {
			return err
		}
	}
	return nil
}

func check(job UserJob, config Config) error {
	switch {
	case len(job.Payload) > config.MaxPayload:
		return Invalidf("payload of %d bytes is over the limit of %d", len(job.Payload), config.MaxPayload)
	case job.Due.Before(time.Time{}) || job.Due.After(Latest):
		return Invalidf("due time %v is outside the years 1 to 9999", job.Due)
	case job.MaxAttempts < 0 || job.MaxAttempts > math.MaxInt32:
		return Invalidf("MaxAttempts %d is outside 0 to %d", job.MaxAttempts, math.MaxInt32)
	case job.Once && job.Key == "":
		return Invalidf("a job marked Once needs a key")
	case job.ExpireAfter < 0:
		return Invalidf("negative ExpireAfter %v", job.ExpireAfter)
	}
	err := cmp.Or(CheckName("kind", job.Kind), CheckText("key", job.Key),
		CheckLabel("tenant", job.Tenant), CheckLabel("batch", job.Batch), CheckLabel("After", job.After))
	if err == nil && job.After != "" && job.After == job.Batch {
		return Invalidf("the job is After its own batch %q, and so would wait for itself", job.Batch)
	}
	return err
}

// encodeMeta checks a job's Meta, and returns it as a JSON object.
func encodeMeta(meta map[string]string) ([]byte, error) {
	if len(meta) == 0 {
		return nil, nil
	}
	if len(meta) > maxMetaEntries {
		return nil, Invalidf("meta of %d entries is over the limit of %d", len(meta), maxMetaEntries)
	}
	size := 0
	for name, value := range meta {
		size += len(name) + len(value)
	}
	if size > maxMetaBytes {
		return nil, Invalidf("meta of %d bytes is over the limit of %d", size, maxMetaBytes)
	}
	for name, value := range meta {
		if !utf8.ValidString(name) || !utf8.ValidString(value) {
			return nil, Invalidf("meta entry %.100q is not valid UTF-8", name)
		}
	}
	return json.Marshal(meta)
}

// User returns a stored job as its user gave it. A Meta that is no JSON object of
// strings was not written by [Check], and is left out rather than stop the job.
func (j Job) User() UserJob {
	job := UserJob{
		Kind: j.Kind, Key: j.Key, Payload: j.Payload, Due: j.Due, MaxAttempts: j.MaxAttempts, Tenant: j.Tenant,
		Batch: j.Batch, After: j.After, ExpireAfter: j.ExpireAfter,
	}
	if len(j.Meta) > 0 {
		var meta map[string]string
		if json.Unmarshal(j.Meta, &meta) == nil {
			job.Meta = meta
		}
	}
	return job
}

// CheckLimit returns a limit as it is to be stored, or what is wrong with it.
func CheckLimit(l Limit) (Limit, error) {
	switch {
	case l.Running < 0 || l.Every < 0 || l.Burst < 0:
		return l, Invalidf("negative limit %+v", l)
	case l.Running > math.MaxInt32 || l.Burst > math.MaxInt32:
		return l, Invalidf("limit %+v has a count over %d", l, math.MaxInt32)
	case l.Every > MaxDuration/time.Duration(max(l.Burst, 1)):
		return l, Invalidf("limit %+v takes over 100 years to earn its burst", l)
	}
	l.Every = RoundDuration(l.Every)
	return l, nil
}

// RoundUp returns t in UTC and in the whole microseconds that stores keep,
// without making it earlier.
func RoundUp(t time.Time) time.Time {
	return t.Add(time.Microsecond - 1).Truncate(time.Microsecond).UTC()
}

// RoundDuration returns d as stores keep it: rounded up to a microsecond, and at most
// [MaxDuration].
func RoundDuration(d time.Duration) time.Duration {
	return (min(d, MaxDuration) + time.Microsecond - 1).Truncate(time.Microsecond)
}

// CheckKey checks the arguments of Cancel, and returns its scope.
func CheckKey[S UserScope](kind, key string, scopes []S) (Scope, error) {
	scope, err := CheckScope(scopes)
	switch {
	case key == "":
		err = Invalidf("empty key")
	case scope.Level == EachTenant:
		err = ErrEachTenant
	}
	return scope, cmp.Or(CheckName("kind", kind), CheckText("key", key), err)
}

// CheckName checks a kind, or the name of a repeat.
func CheckName(what, name string) error {
	if name == "" {
		return Invalidf("empty %s", what)
	}
	return checkText(what, name, maxName)
}

// CheckLabel checks a name that may be empty, such as that of a tenant or a batch.
func CheckLabel(what, name string) error { return checkText(what, name, maxName) }

// CheckText checks a key or a spec.
func CheckText(what, text string) error { return checkText(what, text, maxKey) }

func checkText(what, text string, limit int) error {
	switch {
	case len(text) > limit:
		return Invalidf("%s of %d bytes is over the limit of %d", what, len(text), limit)
	case !utf8.ValidString(text):
		return Invalidf("%s %q is not valid UTF-8", what, text)
	case strings.ContainsRune(text, 0):
		return Invalidf("%s %q contains a NUL byte", what, text)
	}
	return nil
}
