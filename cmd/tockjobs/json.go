package main

import (
	"time"
	"unicode/utf8"

	"github.com/tocklib/tock/durable"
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

type workJSON struct {
	Kind          string `json:"kind"`
	Key           string `json:"key"`
	Payload       string `json:"payload,omitempty"`
	PayloadBase64 []byte `json:"payload_base64,omitempty"`
	MaxAttempts   int    `json:"max_attempts"`
}

type jobJSON struct {
	ID    int64         `json:"id"`
	State durable.State `json:"state"`
	workJSON
	Attempt     int       `json:"attempt"`
	Crashes     int       `json:"crashes"`
	Error       string    `json:"error,omitempty"`
	ErrorBase64 []byte    `json:"error_base64,omitempty"`
	Due         time.Time `json:"due"`
	Created     time.Time `json:"created"`
	Started     time.Time `json:"started,omitzero"`
	Finished    time.Time `json:"finished,omitzero"`
}

type repeatJSON struct {
	Name string    `json:"name"`
	Spec string    `json:"spec"`
	Next time.Time `json:"next"`
	workJSON
}

type changeJSON struct {
	ID     int64  `json:"id,omitempty"`
	Kind   string `json:"kind,omitempty"`
	Key    string `json:"key,omitempty"`
	Name   string `json:"name,omitempty"`
	Result string `json:"result"`
}

func toWork(job durable.Job) workJSON {
	w := workJSON{Kind: job.Kind, Key: job.Key, MaxAttempts: job.MaxAttempts}
	w.Payload, w.PayloadBase64 = textOrBytes(job.Payload)
	return w
}

func toJSON(job durable.JobInfo) jobJSON {
	j := jobJSON{
		ID: job.ID, State: job.State, workJSON: toWork(job.Job), Attempt: job.Attempt, Crashes: job.Crashes,
		Due: job.Due, Created: job.Created, Started: job.Started, Finished: job.Finished,
	}
	j.Error, j.ErrorBase64 = textOrBytes([]byte(job.Error))
	return j
}

// textOrBytes returns data as text if a JSON string can hold it unchanged.
func textOrBytes(data []byte) (string, []byte) {
	if utf8.Valid(data) {
		return string(data), nil
	}
	return "", data
}
