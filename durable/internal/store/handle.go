package store

// A Handle carries a backend from a store's package to the queue. Embedding one
// is the only way to be [Sealed].
type Handle struct {
	backend Backend
	config  Config
}

// Sealed is what only this module's stores are.
type Sealed interface{ unseal() Handle }

func (h Handle) unseal() Handle { return h }

// Seal wraps a backend. The config is from [Configure].
func Seal(backend Backend, config Config) Handle { return Handle{backend, config} }

// Unseal returns what Seal was given.
func Unseal(s Sealed) (Backend, Config) {
	h := s.unseal()
	return h.backend, h.config
}

// Config is what the options of a store set, and what its queues share.
type Config struct {
	MaxPayload int
	MustExist  bool // opening changes no schema, and fails as [CheckFormat] says
	ReadOnly   bool // nothing is written at all; MustExist is set too
	PollOnly   bool
	NoNotify   bool // enqueueing, in a user's transaction or not, tells no other process

	// Listeners are the store's running queues.
	Listeners *Listeners
	// Calendar gives the instants of the store's repeats.
	Calendar *Calendar
}

// Configure applies options to the defaults.
func Configure[Option ~func(*Config)](opts []Option) Config {
	config := Config{MaxPayload: 1 << 20, Listeners: new(Listeners), Calendar: new(Calendar)}
	for _, opt := range opts {
		if opt == nil {
			panic("durable: nil store option")
		}
		opt(&config)
	}
	return config
}
