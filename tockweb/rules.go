package tockweb

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/tocklib/tock/durable"
	"github.com/tocklib/tock/sched"
)

// A reach is whom a rule is for. It ends the names of the routes that change the rule.
type reach string

const (
	ofKind       reach = "kind"
	ofEachTenant reach = "tenants"
	ofTenant     reach = "tenant"
)

// A target is what can be paused, held and limited.
type target struct {
	queue        *Source
	reach        reach
	kind, tenant string
}

// rules are those that a target has.
type rules struct {
	paused    bool
	heldUntil time.Time
	limit     sched.Limit
}

func (r rules) stopVersion() string {
	return fmt.Sprint(r.paused, "-", max(r.heldUntil.UnixMicro(), 0))
}

func limitVersion(l sched.Limit) string {
	return fmt.Sprintf("%d-%d-%d", l.Running, l.Every, l.Burst)
}

// target returns the one that the request names.
func (r *request) target(reach reach) (target, error) {
	queue, f, err := r.filter()
	if err == nil && f.Kind == "" {
		err = missingParameter("kind")
	}
	return target{queue, reach, f.Kind, f.Tenant}, err
}

// link returns the address of an action on the target, or of its screen if verb is empty.
func (t target) link(verb string) string {
	return t.queue.link(t.route(verb), "kind", t.kind, "tenant", t.tenant)
}

func (t target) route(verb string) string {
	if verb == "" {
		return string(t.reach)
	}
	return verb + "-" + string(t.reach)
}

func (t target) scope() durable.Scope {
	switch t.reach {
	case ofEachTenant:
		return durable.EachTenant()
	case ofTenant:
		return durable.OfTenant(t.tenant)
	}
	return durable.Scope{}
}

func (t target) String() string {
	kind := "the kind " + quoted(t.kind)
	switch {
	case t.reach == ofEachTenant:
		return "each tenant of " + kind
	case t.reach == ofTenant && t.tenant == "":
		return "the jobs without a tenant of " + kind
	case t.reach == ofTenant:
		return "the tenant " + quoted(t.tenant) + " of " + kind
	}
	return kind
}

// readRules asks the store itself, and no cache.
func (t target) readRules(ctx context.Context) (rules, error) {
	q := t.queue.store.queue
	if t.reach == ofTenant {
		tenants, err := q.Tenants(ctx, t.kind, t.scope())
		if len(tenants) == 0 {
			return rules{}, err
		}
		return rules{tenants[0].Paused, tenants[0].HeldUntil, tenants[0].Limit}, err
	}
	kinds, err := q.Kinds(ctx)
	k := summary{kinds: kinds}.kind(t.kind)
	if t.reach == ofEachTenant {
		return rules{limit: k.TenantLimit}, err
	}
	return rules{k.Paused, k.HeldUntil, k.Limit}, err
}

// onRules returns an action on the target that a request names. To pause or hold twice
// is to do so once, so only resume and limit look at the rules first.
func onRules(reach reach, do func(context.Context, *request, target) (string, error)) action {
	return func(r *request, ctx context.Context) (string, error) {
		t, err := r.target(reach)
		if err != nil {
			return "", err
		}
		defer t.queue.store.rulesChanged()
		return do(ctx, r, t)
	}
}

func pause(ctx context.Context, _ *request, t target) (string, error) {
	return fmt.Sprintf("Paused %s in every worker. Jobs that are running go on.", t), t.queue.store.queue.Pause(ctx, t.kind, t.scope())
}

func hold(ctx context.Context, r *request, t target) (string, error) {
	d, err := durationField(r.PostForm, "for")
	if err != nil {
		return "", err
	}
	if d == 0 {
		return "", badField("for", "Say for how long, such as 10min.")
	}
	err = t.queue.store.queue.Hold(ctx, t.kind, d, t.scope())
	return fmt.Sprintf("Held %s for at least %s.", t, formatDuration(d)), blameField("for", err)
}

func resume(ctx context.Context, r *request, t target) (string, error) {
	t.queue.store.rules.Lock()
	defer t.queue.store.rules.Unlock()
	now, err := t.readRules(ctx)
	if err == nil {
		err = r.checkVersion(now.stopVersion(), "The pause or hold of %s has ended or changed since it was shown.", t)
	}
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Resumed %s.", t), t.queue.store.queue.Resume(ctx, t.kind, t.scope())
}

func limit(ctx context.Context, r *request, t target) (string, error) {
	wanted, err := parseLimit(r.PostForm)
	if err != nil {
		return "", err
	}
	t.queue.store.rules.Lock()
	defer t.queue.store.rules.Unlock()
	now, err := t.readRules(ctx)
	if err == nil {
		err = r.checkVersion(limitVersion(now.limit), "Since it was shown, the limit of %s has become: %s.", t, now.limit)
	}
	if err != nil {
		return "", err
	}
	did := fmt.Sprintf("Limited %s to %s.", t, wanted)
	if formatLimit(wanted) == "" {
		did = fmt.Sprintf("Removed the limit of %s.", t)
	}
	return did, blameField("every", t.queue.store.queue.SetLimit(ctx, t.kind, wanted, t.scope()))
}

// blameField puts a store's refusal of a value beside the field that it was typed in.
func blameField(name string, err error) error {
	if errors.Is(err, durable.ErrInvalid) {
		return badField(name, causeOf(err))
	}
	return err
}

// A setting is a rule with the form that changes it.
type setting struct {
	ID, Title, Now string
	Fields         []field
	Submit         []button // none if the page is read-only
	Refused        bool     // the fields hold what was typed, and not the rule
}

type field struct {
	Name, Label, Placeholder, Value, Error string
	Numeric                                bool
}

func (r *request) limitSetting(t target, title string, l sched.Limit, none string) setting {
	running, every, burst := "", "", ""
	if l.Running > 0 {
		running = strconv.Itoa(l.Running)
	}
	if l.Every > 0 {
		every = l.Every.String()
	}
	if l.Every > 0 && l.Burst > 1 {
		burst = strconv.Itoa(l.Burst)
	}
	s := setting{ID: t.route("limit"), Title: title, Now: none, Submit: r.offer("Set limit", t.link("limit"), limitVersion(l)), Fields: []field{
		{Name: "running", Label: "Jobs at once", Placeholder: "any number", Value: running, Numeric: true},
		{Name: "every", Label: "One start every", Placeholder: "e.g. 200ms", Value: every},
		{Name: "burst", Label: "In bursts of", Placeholder: "1", Value: burst, Numeric: true},
	}}
	if limit := formatLimit(l); limit != "" {
		s.Now = limit + ", over all workers"
	}
	return r.withTypedText(s)
}

func (r *request) holdSetting(t target, until time.Time) setting {
	s := setting{
		ID: t.route("hold"), Title: "Hold", Now: "None. A hold is a pause that ends by itself.", Submit: r.offer("Hold", t.link("hold"), ""),
		Fields: []field{{Name: "for", Label: "Start no job for", Placeholder: "e.g. 10min"}},
	}
	if time.Until(until) > 0 {
		s.Now = fmt.Sprintf("It ends %s, at %s, or with Resume.", formatRelative(until), formatInstant(until))
	}
	return r.withTypedText(s)
}

// withTypedText gives a form back what was typed into it, if that was refused.
func (r *request) withTypedText(s setting) setting {
	if s.Refused = r.notice.form == s.ID && r.notice.status != http.StatusOK; !s.Refused {
		return s
	}
	for i := range s.Fields {
		f := &s.Fields[i]
		if f.Value = r.notice.typed.Get(f.Name); f.Name == r.notice.field {
			f.Error = r.notice.Text
		}
	}
	return s
}
