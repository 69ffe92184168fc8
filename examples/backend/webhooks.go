package main

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/sched"
)

// An event is the body of a webhook.
type event struct {
	Type    string `json:"type"`
	Subject string `json:"subject"`
}

const webhook durable.Kind[event] = "webhook"

var webhookLimit = sched.Limit{Every: 200 * time.Millisecond, Burst: 10}

// setWebhookRules makes each customer's events arrive in order, and at five a second,
// however many copies of the program run.
func (a *app) setWebhookRules(ctx context.Context) error {
	a.queue.Configure(string(webhook), durable.Policy{Workers: 50, Timeout: 10 * time.Second})
	return cmp.Or(
		a.queue.SetOrdered(ctx, string(webhook), true),
		a.queue.SetLimit(ctx, string(webhook), webhookLimit, durable.EachTenant()))
}

// announce sends an event if and when tx commits.
func (a *app) announce(ctx context.Context, tx *sql.Tx, customer string, e event) error {
	job, err := webhook.Job(e)
	if err != nil {
		return err
	}
	job.Tenant = customer
	_, err = a.store.EnqueueTx(ctx, tx, job)
	return err
}

// deliver posts one event. While it fails, the customer's later events wait.
func (a *app) deliver(ctx context.Context, job durable.JobInfo, _ event) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.receiver+"/"+url.PathEscape(job.Tenant), bytes.NewReader(job.Payload))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Idempotency-Key", strconv.FormatInt(job.ID, 10)) // an event may arrive twice
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	response.Body.Close()
	if response.StatusCode/100 == 2 {
		return nil
	}
	if err := a.queue.Hold(ctx, job.Kind, retryAfter(response), durable.OfTenant(job.Tenant)); err != nil {
		return err
	}
	return fmt.Errorf("the receiver answered %s", response.Status)
}

// retryAfter returns how long an answer asks to be left alone, up to a day.
func retryAfter(response *http.Response) time.Duration {
	value := response.Header.Get("Retry-After")
	if date, err := http.ParseTime(value); err == nil {
		return min(time.Until(date), day)
	}
	seconds, _ := strconv.ParseUint(value, 10, 32) // zero if it is no number
	return min(time.Duration(seconds)*time.Second, day)
}
