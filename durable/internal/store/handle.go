package store

// A Handle carries a backend from a store's package to the queue. Embedding one
// is the only way to be [Sealed].
type Handle struct {
	backend   Backend
	config    Config
	listeners *Listeners
}

// Sealed is what only this module's stores are.
type Sealed interface{ unseal() Handle }

func (h Handle) unseal() Handle { return h }

// Seal wraps a backend.
func Seal(backend Backend, config Config) Handle { return Handle{backend, config, new(Listeners)} }

// Unseal returns what Seal was given.
func Unseal(s Sealed) (Backend, Config) {
	h := s.unseal()
	return h.backend, h.config
}

// ListenersOf returns the running queues of a store.
func ListenersOf(s Sealed) *Listeners { return s.unseal().listeners }

// Config is what the options of a store set.
type Config struct {
	MaxPayload int
	MustExist  bool
	PollOnly   bool
	NoNotify   bool // enqueueing, in a user's transaction or not, tells no other process
}

// Configure applies options to the defaults.
func Configure[Option ~func(*Config)](opts []Option) Config {
	config := Config{MaxPayload: 1 << 20}
	for _, opt := range opts {
		if opt == nil {
			panic("durable: nil store option")
		}
		opt(&config)
	}
	return config
}
