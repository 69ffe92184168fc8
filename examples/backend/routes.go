package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"strconv"
	"time"

	"github.com/tocklib/tock/durable"
)

const (
	maxBody     = 1 << 20
	receiptWait = 2 * time.Second
)

func (a *app) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, f := range map[string]route{
		"PUT /{customer}/payments/{name}": a.putPayment,
		"PUT /{customer}/imports/{name}": func(r *http.Request, customer, name string) (int, string, error) {
			text, err := io.ReadAll(r.Body)
			if err != nil {
				return 0, "", fmt.Errorf("%w: %w", durable.ErrInvalid, err)
			}
			return http.StatusAccepted, "the import has begun", a.startImport(r.Context(), customer, name, string(text))
		},
		"GET /{customer}/imports/{name}": func(r *http.Request, customer, name string) (int, string, error) {
			progress, err := a.importProgress(r.Context(), customer, name)
			return http.StatusOK, progress, err
		},
		"PUT /{customer}/invitations/{name}": func(r *http.Request, customer, email string) (int, string, error) {
			return http.StatusOK, "invited", a.invite(r.Context(), customer, email)
		},
		"POST /{customer}/invitations/{name}/accept": func(r *http.Request, customer, email string) (int, string, error) {
			return http.StatusOK, "accepted", a.accept(r.Context(), customer, email)
		},
		"POST /inbox/{customer}": func(r *http.Request, customer, _ string) (int, string, error) {
			body, err := io.ReadAll(r.Body)
			a.out.Printf("webhook to %q: %#q", customer, body)
			return http.StatusOK, "received", err
		},
	} {
		mux.Handle(pattern, f)
	}
	return http.MaxBytesHandler(mux, maxBody)
}

// putPayment answers with the receipt if that comes soon. Otherwise the client asks again.
func (a *app) putPayment(r *http.Request, customer, id string) (int, string, error) {
	cents, err := strconv.ParseInt(r.URL.Query().Get("cents"), 10, 32)
	if err != nil || cents <= 0 {
		return http.StatusBadRequest, "give the amount as ?cents=N, a whole number from 1 to 2147483647", nil
	}
	jobID, err := a.pay(r.Context(), customer, id, cents)
	if err != nil {
		return 0, "", err
	}
	ctx, cancel := context.WithTimeout(r.Context(), receiptWait)
	defer cancel()
	switch job, err := a.queue.Wait(ctx, jobID); {
	case err != nil:
		return http.StatusAccepted, "the payment is stored; send it again for the receipt", nil
	case job.State != durable.Done:
		return http.StatusConflict, "the payment was not booked", nil
	default:
		return http.StatusOK, string(job.Result), nil
	}
}

// A route answers a request with a status and a line of text, unless it fails.
type route func(r *http.Request, customer, name string) (status int, text string, err error)

func (f route) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status, text, err := f(r, r.PathValue("customer"), r.PathValue("name"))
	switch {
	case errors.Is(err, durable.ErrInvalid):
		status, text = http.StatusBadRequest, err.Error()
	case errors.Is(err, errNoInvitation):
		status, text = http.StatusGone, err.Error()
	case err != nil:
		log.Print(err)
		status, text = http.StatusServiceUnavailable, "the database failed; try again"
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(status)
	fmt.Fprintln(w, text)
}
