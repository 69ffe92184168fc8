package main

import (
	"time"
	"unicode/utf8"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/internal/display"
	"github.com/tocklib/tock/sched"
)

// These are the shapes of --json, which scripts depend on.

type statsJSON struct {
	Waiting    int     `json:"waiting"`
	Running    int     `json:"running"`
	Done       int     `json:"done"`
	Dead       int     `json:"dead"`
	Canceled   int     `json:"canceled"`
	Due        int     `json:"due"`
	LagSeconds float64 `json:"lag_seconds"`
}

type kindJSON struct {
	Kind string `json:"kind"`
	statsJSON
	Retrying              int       `json:"retrying"`
	LongestRunningSeconds float64   `json:"longest_running_seconds"`
	Paused                bool      `json:"paused"`
	Limit                 limitJSON `json:"limit,omitzero"`
}

type limitJSON struct {
	Running      int     `json:"running"`
	EverySeconds float64 `json:"every_seconds"`
	Burst        int     `json:"burst"`
}

type workJSON struct {
	Kind          string            `json:"kind"`
	Key           string            `json:"key"`
	Payload       string            `json:"payload,omitempty"`
	PayloadBase64 []byte            `json:"payload_base64,omitempty"`
	MaxAttempts   int               `json:"max_attempts"`
	Tenant        string            `json:"tenant,omitempty"`
	Meta          map[string]string `json:"meta,omitempty"`
}

type jobJSON struct {
	ID    int64         `json:"id"`
	State durable.State `json:"state"`
	workJSON
	Attempt int `json:"attempt"`
	Crashes int `json:"crashes"`
	errorJSON
	Due      time.Time     `json:"due"`
	Created  time.Time     `json:"created"`
	Started  time.Time     `json:"started,omitzero"`
	Finished time.Time     `json:"finished,omitzero"`
	Worker   string        `json:"worker,omitempty"`
	Repeat   string        `json:"repeat,omitempty"`
	Failures []failureJSON `json:"failures,omitempty"`
}

type failureJSON struct {
	Time   time.Time `json:"time"`
	Worker string    `json:"worker"`
	errorJSON
}

type errorJSON struct {
	Error       string `json:"error,omitempty"`
	ErrorBase64 []byte `json:"error_base64,omitempty"`
}

type repeatJSON struct {
	Name string    `json:"name"`
	Spec string    `json:"spec"`
	Next time.Time `json:"next"`
	workJSON
	Last     outcomeJSON `json:"last,omitzero"`
	Failures int         `json:"failures"`
	errorJSON
}

type outcomeJSON struct {
	ID       int64     `json:"id"`
	Finished time.Time `json:"finished"`
	errorJSON
}

type changeJSON struct {
	ID     int64     `json:"id,omitempty"`
	Kind   string    `json:"kind,omitempty"`
	Key    string    `json:"key,omitempty"`
	Name   string    `json:"name,omitempty"`
	Result string    `json:"result"`
	Limit  limitJSON `json:"limit,omitzero"`
}

type countJSON struct {
	Count  int    `json:"count"`
	Result string `json:"result"`
}

func toKindJSON(k durable.KindInfo) kindJSON {
	return kindJSON{
		Kind: k.Kind, statsJSON: statsJSON{k.Waiting, k.Running, k.Done, k.Dead, k.Canceled, k.Due, k.Lag.Seconds()},
		Retrying: k.Retrying, LongestRunningSeconds: k.LongestRunning.Seconds(), Paused: k.Paused, Limit: toLimitJSON(k.Limit),
	}
}

func toLimitJSON(l sched.Limit) limitJSON { return limitJSON{l.Running, l.Every.Seconds(), l.Burst} }

func toRepeatJSON(r durable.RepeatInfo) repeatJSON {
	return repeatJSON{
		Name: r.Name, Spec: r.Spec, Next: r.Next, workJSON: toWork(r.Job),
		Last: outcomeJSON{r.LastID, r.LastFinished, toErrorJSON(r.LastError)}, Failures: r.Failures, errorJSON: toErrorJSON(r.Error),
	}
}

func toErrorJSON(text string) (e errorJSON) {
	e.Error, e.ErrorBase64 = textOrBytes([]byte(display.HidePasswords(text)))
	return e
}

func toWork(job durable.Job) workJSON {
	w := workJSON{Kind: job.Kind, Key: job.Key, MaxAttempts: job.MaxAttempts, Tenant: job.Tenant, Meta: job.Meta}
	w.Payload, w.PayloadBase64 = textOrBytes(job.Payload)
	return w
}

func toJSON(job durable.JobInfo) jobJSON {
	j := jobJSON{
		ID: job.ID, State: job.State, workJSON: toWork(job.Job), Attempt: job.Attempt, Crashes: job.Crashes,
		Due: job.Due, Created: job.Created, Started: job.Started, Finished: job.Finished,
		errorJSON: toErrorJSON(job.Error), Worker: job.Worker, Repeat: job.Repeat,
	}
	for _, f := range job.Failures {
		j.Failures = append(j.Failures, failureJSON{f.Time, f.Worker, toErrorJSON(f.Error)})
	}
	return j
}

// textOrBytes returns data as text if a JSON string can hold it unchanged.
func textOrBytes(data []byte) (string, []byte) {
	if utf8.Valid(data) {
		return string(data), nil
	}
	return "", data
}
