package store

// A Scope says whom within a kind a call is about. The zero Scope names no tenant.
type Scope struct {
	Level  Level
	Tenant string // at the level OneTenant; it may be empty
}

// A Level is the sort of a [Scope].
type Level int

// The levels.
const (
	WholeKind Level = iota
	EachTenant
	OneTenant
)

// ErrEachTenant refuses that scope in any call but SetLimit.
var ErrEachTenant = Invalidf("the scope EachTenant is only for SetLimit; give OfTenant(name), or no scope")

// UserScope is what this package needs of durable.Scope.
type UserScope interface {
	comparable
	Tenant() (name string, ok bool)
}

// CheckScope returns the scope that the last arguments of a call give.
func CheckScope[S UserScope](scopes []S) (Scope, error) {
	var none S
	switch {
	case len(scopes) > 1:
		return Scope{}, Invalidf("%d scopes were given; make one call for each", len(scopes))
	case len(scopes) == 0 || scopes[0] == none:
		return Scope{}, nil
	}
	if name, ok := scopes[0].Tenant(); ok {
		return Scope{OneTenant, name}, CheckLabel("tenant", name)
	}
	return Scope{Level: EachTenant}, nil
}
