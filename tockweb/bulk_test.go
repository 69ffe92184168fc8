package tockweb

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/tocklib/tock/durable"
)

func TestRetryAllCoversExactlyWhatWasCounted(t *testing.T) {
	onSite(t, func(s *site) {
		q := s.queue()
		q.Handle("mail", failWith(errors.New("no")))
		q.Handle("sms", failWith(errors.New("no")))
		s.work(q)
		mail := durable.Job{Kind: "mail"}
		s.enqueue(q, durable.Job{Kind: "mail", MaxAttempts: 1, Due: time.Now().Add(time.Minute)}) // it is older, and dies later
		s.kill(q, durable.Job{Kind: "mail", Key: "a"}, durable.Job{Kind: "mail", Key: "a"}, durable.Job{Kind: "sms"}, mail, mail)
		question := s.get("jobs?state=dead&kind=mail").lists(6, 5, 3, 2).follow("Retry all").shows("Retry 3 dead jobs of the kind “mail”?")

		s.check(q.Retry(s.Context(), 6))
		s.kill(q, mail)
		s.pass(time.Minute)
		s.check(q.Pause(s.Context(), "mail"))
		const result = "Retried 2 of 3 jobs. Left 1 alone that had changed since the count."
		question.press("Retry 3 jobs").shows("Finished now. "+result).follow("Back to the jobs").lists(7, 6, 2, 1).shows(result)
		question.press("Retry 3 jobs").shows(result, "Pressing again changed nothing")
		s.pass(doublePress)
		question.press("Retry 3 jobs").says(http.StatusConflict, result, "had already been started")
		s.get("jobs?state=waiting").lists(5, 3)
		s.get("retry-all?state=dead&key=a").shows("There is nothing to retry")
	}, AllowActions())
}

func TestTheLinkToFailingJobsAndItsActionLeaveOutThoseThatOnlyWait(t *testing.T) {
	onSite(t, func(s *site) {
		q, nextMonth := s.queue(), time.Now().AddDate(0, 1, 0)
		q.Handle("mail", failWith(errors.New("no")))
		s.enqueue(q, slices.Repeat([]durable.Job{{Kind: "mail"}}, 3)...)
		s.enqueue(q, slices.Repeat([]durable.Job{{Kind: "mail", Due: nextMonth}}, 100)...)
		s.work(q)
		s.check(q.Pause(s.Context(), "mail"))
		s.get("").follow("mail is failing 3 jobs").lists(3, 2, 1).follow("Retry all").press("Retry 3 jobs").shows("Retried 3 of 3 jobs.")
		if k := s.storedKind(q, "mail"); k.Due != 3 {
			s.Errorf("%d jobs are due, want 3", k.Due)
		}
		s.get("jobs?state=waiting").lacks("Retry all").follow("Run all now").shows("Run 103 waiting jobs now?")
	}, AllowActions())
}

func TestJobsAreCanceledAndDeletedByFilter(t *testing.T) {
	onSite(t, func(s *site) {
		q := s.queue()
		s.enqueue(q, durable.Job{Kind: "mail", Tenant: "acme"}, durable.Job{Kind: "mail", Tenant: "globex"}, durable.Job{Kind: "sms", Tenant: "acme"})
		s.get("jobs?tenant=acme").lacks("Cancel all", "Delete all").follow("waiting").follow("Cancel all").
			shows("Cancel 2 waiting jobs for the tenant “acme”?").press("Cancel 2 jobs").shows("Canceled 2 of 2 jobs.")
		question := s.get("jobs?state=canceled&kind=sms").follow("Delete all").shows("This cannot be undone")
		s.check(q.Retry(s.Context(), 3))
		question.press("Delete 1 job").shows("Deleted 0 of 1 job. Left 1 alone")
		s.get("jobs?state=canceled").follow("Delete all").press("Delete 1 job").shows("Deleted 1 of 1 job.")
		s.get("jobs").lists(3, 2)
	}, AllowActions())
}

// slowBulk starts to cancel 2,500 jobs. Each step takes a second, and fails while *down is set.
func (s *site) slowBulk(down *error) (*durable.Queue, response) {
	q := s.queue()
	s.enqueue(q, slices.Repeat([]durable.Job{{Kind: "mail", Due: time.Now().Add(time.Hour)}}, 2500)...)
	s.page.sources[0].store.apply = func(ctx context.Context, action durable.Action, refs ...durable.Ref) (int, error) {
		if time.Sleep(time.Second); *down != nil {
			return 0, *down
		}
		return q.Apply(ctx, action, refs...)
	}
	return q, s.get("cancel-all?state=waiting").press("Cancel 2,500 jobs").shows("Under way. Canceled 0 of 2,500 jobs.")
}

func TestABulkActionGoesOnWhileNobodyLooksAndShowsItsProgress(t *testing.T) {
	onSite(t, func(s *site) {
		q, _ := s.slowBulk(new(error))
		s.pass(time.Second)
		s.get("").shows("Under way. Canceled 1,000 of 2,500 jobs.").follow("Cancel 2,500 waiting jobs").shows("It goes on if you leave")
		s.pass(time.Minute)
		s.get("jobs").shows("Canceled 2,500 of 2,500 jobs.", "waiting 0")
		if k := s.storedKind(q, "mail"); k.Canceled != 2500 {
			s.Errorf("%d jobs are canceled", k.Canceled)
		}
		s.pass(bulkLife)
		if s.get("").lacks("Changes to many jobs"); len(s.page.sources[0].store.bulks.all) > 0 {
			s.Error("the action is still kept")
		}
	}, AllowActions())
}

func TestABulkActionIsStoppedInterruptedAndContinued(t *testing.T) {
	onSite(t, func(s *site) {
		var down error
		q, screen := s.slowBulk(&down)
		screen.press("Stop").shows("Asked the action to stop")
		s.pass(time.Minute)
		screen = s.get(screen.address).shows("Stopped 59 s ago. Canceled 1,000 of 2,500 jobs.")

		down = errors.New("connection reset")
		screen.press("Continue")
		s.pass(time.Minute)
		screen = s.get("").follow("The action Cancel 2,500 waiting jobs was interrupted 1,500 jobs left: connection reset")
		down = nil
		screen.press("Continue")
		s.pass(time.Minute)
		s.get("").shows("All is well", "Canceled 2,500 of 2,500 jobs.")
		if k := s.storedKind(q, "mail"); k.Canceled != 2500 {
			s.Errorf("%d jobs are canceled", k.Canceled)
		}
	}, AllowActions())
}

func TestCountsThatNobodyConfirmsAreBounded(t *testing.T) {
	onSite(t, func(s *site) {
		q := s.queue()
		s.enqueue(q, durable.Job{Kind: "mail"})
		oldest, set := s.get("cancel-all?state=waiting"), &s.page.sources[0].store.bulks
		for range 2 * maxBulks {
			set.add(cancelVerb, durable.Filter{}, make([]durable.Ref, 1))
		}
		if len(set.all) != maxBulks {
			s.Errorf("%d are kept", len(set.all))
		}
		large := make([]durable.Ref, maxBulkJobs)
		for range 5 {
			set.add(cancelVerb, durable.Filter{}, large)
		}
		if len(set.all) > 2 {
			s.Errorf("%d of the largest size are kept", len(set.all))
		}
		oldest.press("Cancel 1 job").says(http.StatusNotFound, "Nothing was changed", "Count them again")
	}, AllowActions())
}
