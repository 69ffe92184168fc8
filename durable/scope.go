package durable

import "github.com/tocklib/tock/durable/internal/store"

// A Scope narrows a call to tenants. A call takes at most one. The zero Scope is the
// same as none.
type Scope struct{ scope store.Scope }

// OfTenant is the scope of one tenant. The empty name stands for the jobs that have no
// tenant.
func OfTenant(name string) Scope { return Scope{store.Scope{Level: store.OneTenant, Tenant: name}} }

// EachTenant is the scope with which [Queue.SetLimit] sets the limit of every tenant that
// has none of its own. Other calls refuse it.
func EachTenant() Scope { return Scope{store.Scope{Level: store.EachTenant}} }

// Tenant returns the name that [OfTenant] was given, and whether s is from OfTenant.
func (s Scope) Tenant() (name string, ok bool) {
	return s.scope.Tenant, s.scope.Level == store.OneTenant
}

// tenantScope checks the scope of a call that is about one tenant, or about all.
func tenantScope(scopes []Scope) (store.Scope, error) {
	scope, err := store.CheckScope(scopes)
	if scope.Level == store.EachTenant {
		err = store.ErrEachTenant
	}
	return scope, err
}
