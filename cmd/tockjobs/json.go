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
	Retrying   int     `json:"retrying"`
}

type kindJSON struct {
	Kind string `json:"kind"`
	statsJSON
	LongestRunningSeconds float64   `json:"longest_running_seconds"`
	Paused                bool      `json:"paused"`
	Limit                 limitJSON `json:"limit,omitzero"`
	LongestRunningID      int64     `json:"longest_running_id,omitempty"`
	HeldUntil             time.Time `json:"held_until,omitzero"`
	Ordered               bool      `json:"ordered,omitempty"`
	TenantLimit           limitJSON `json:"tenant_limit,omitzero"`
	PausedTenants         int       `json:"paused_tenants,omitempty"`
	HeldTenants           int       `json:"held_tenants,omitempty"`
}

type tenantJSON struct {
	Kind       string    `json:"kind"`
	Tenant     string    `json:"tenant"`
	Waiting    int       `json:"waiting"`
	Running    int       `json:"running"`
	Dead       int       `json:"dead"`
	Due        int       `json:"due"`
	LagSeconds float64   `json:"lag_seconds"`
	Retrying   int       `json:"retrying"`
	Paused     bool      `json:"paused"`
	Limit      limitJSON `json:"limit,omitzero"`
	HeldUntil  time.Time `json:"held_until,omitzero"`
}

type batchJSON struct {
	Batch  string `json:"batch"`
	Tenant string `json:"tenant,omitempty"`
	statsJSON
}

type limitJSON struct {
	Running      int     `json:"running"`
	EverySeconds float64 `json:"every_seconds"`
	Burst        int     `json:"burst"`
}

type workJSON struct {
	Kind               string            `json:"kind"`
	Key                string            `json:"key"`
	Payload            string            `json:"payload,omitempty"`
	PayloadBase64      []byte            `json:"payload_base64,omitempty"`
	MaxAttempts        int               `json:"max_attempts"`
	Tenant             string            `json:"tenant,omitempty"`
	Meta               map[string]string `json:"meta,omitempty"`
	Batch              string            `json:"batch,omitempty"`
	After              string            `json:"after,omitempty"`
	ExpireAfterSeconds float64           `json:"expire_after_seconds,omitempty"`
}

type jobJSON struct {
	ID    int64         `json:"id"`
	State durable.State `json:"state"`
	workJSON
	Attempt int `json:"attempt"`
	Crashes int `json:"crashes"`
	errorJSON
	Due          time.Time     `json:"due"`
	Created      time.Time     `json:"created"`
	Started      time.Time     `json:"started,omitzero"`
	Finished     time.Time     `json:"finished,omitzero"`
	Worker       string        `json:"worker,omitempty"`
	Repeat       string        `json:"repeat,omitempty"`
	Failures     []failureJSON `json:"failures,omitempty"`
	Instant      time.Time     `json:"instant"`
	Result       string        `json:"result,omitempty"`
	ResultBase64 []byte        `json:"result_base64,omitempty"`
	Blocked      bool          `json:"blocked,omitempty"`
	Aborting     bool          `json:"aborting,omitempty"`
}

type failureJSON struct {
	Time   time.Time `json:"time"`
	Worker string    `json:"worker"`
	errorJSON
	Number int  `json:"number"`
	Cut    bool `json:"cut,omitempty"`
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
	Health         display.RepeatHealth `json:"health"`
	OverdueSeconds float64              `json:"overdue_seconds"`
}

type outcomeJSON struct {
	ID       int64     `json:"id"`
	Finished time.Time `json:"finished"`
	errorJSON
}

type changeJSON struct {
	ID         int64     `json:"id,omitempty"`
	Kind       string    `json:"kind,omitempty"`
	Key        string    `json:"key,omitempty"`
	Name       string    `json:"name,omitempty"`
	Tenant     *string   `json:"tenant,omitempty"`
	EachTenant bool      `json:"each_tenant,omitempty"`
	Result     string    `json:"result"`
	Limit      limitJSON `json:"limit,omitzero"`
}

type countJSON struct {
	Count  int    `json:"count"`
	Result string `json:"result"`
}

type migrationJSON struct {
	From   int    `json:"from"`
	To     int    `json:"to"`
	Result string `json:"result"`
}

type scriptJSON struct {
	SQL string `json:"sql"`
}

func toStatsJSON(s durable.StoreStats) statsJSON {
	return statsJSON{s.Waiting, s.Running, s.Done, s.Dead, s.Canceled, s.Due, s.Lag.Seconds(), s.Retrying}
}

func toKindJSON(k durable.KindInfo) kindJSON {
	return kindJSON{
		Kind: k.Kind, statsJSON: statsJSON{k.Waiting, k.Running, k.Done, k.Dead, k.Canceled, k.Due, k.Lag.Seconds(), k.Retrying},
		LongestRunningSeconds: k.LongestRunning.Seconds(), LongestRunningID: k.LongestRunningID,
		Paused: k.Paused, Limit: toLimitJSON(k.Limit), HeldUntil: k.HeldUntil, Ordered: k.Ordered,
		TenantLimit: toLimitJSON(k.TenantLimit), PausedTenants: k.PausedTenants, HeldTenants: k.HeldTenants,
	}
}

func toTenantJSON(t durable.TenantInfo) tenantJSON {
	return tenantJSON{
		Kind: t.Kind, Tenant: t.Tenant, Waiting: t.Waiting, Running: t.Running, Dead: t.Dead, Due: t.Due,
		LagSeconds: t.Lag.Seconds(), Retrying: t.Retrying, Paused: t.Paused, Limit: toLimitJSON(t.Limit), HeldUntil: t.HeldUntil,
	}
}

func toBatchJSON(b durable.BatchInfo) batchJSON {
	return batchJSON{b.Name, b.Tenant, toStatsJSON(b.StoreStats)}
}

func toLimitJSON(l sched.Limit) limitJSON { return limitJSON{l.Running, l.Every.Seconds(), l.Burst} }

func toRepeatJSON(r durable.RepeatInfo) repeatJSON {
	return repeatJSON{
		Name: r.Name, Spec: r.Spec, Next: r.Next, workJSON: toWork(r.Job),
		Last: outcomeJSON{r.LastID, r.LastFinished, toErrorJSON(r.LastError)}, Failures: r.Failures, errorJSON: toErrorJSON(r.Error),
		Health: display.HealthOf(r), OverdueSeconds: r.Overdue.Seconds(),
	}
}

func toErrorJSON(text string) (e errorJSON) {
	e.Error, e.ErrorBase64 = textOrBytes([]byte(display.HidePasswords(text)))
	return e
}

func toWork(job durable.Job) workJSON {
	w := workJSON{
		Kind: job.Kind, Key: job.Key, MaxAttempts: job.MaxAttempts, Tenant: job.Tenant, Meta: job.Meta,
		Batch: job.Batch, After: job.After, ExpireAfterSeconds: job.ExpireAfter.Seconds(),
	}
	w.Payload, w.PayloadBase64 = textOrBytes(job.Payload)
	return w
}

func toJSON(job durable.JobInfo) jobJSON {
	j := jobJSON{
		ID: job.ID, State: job.State, workJSON: toWork(job.Job), Attempt: job.Attempt, Crashes: job.Crashes,
		Due: job.Due, Created: job.Created, Started: job.Started, Finished: job.Finished,
		errorJSON: toErrorJSON(job.Error), Worker: job.Worker, Repeat: job.Repeat,
		Instant: job.Instant, Blocked: job.Blocked, Aborting: job.Aborting,
	}
	j.Result, j.ResultBase64 = textOrBytes(job.Result)
	for _, f := range job.Failures {
		j.Failures = append(j.Failures, failureJSON{f.Time, f.Worker, toErrorJSON(f.Error), f.Number, f.Cut})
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
