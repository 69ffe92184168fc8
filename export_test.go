package tock

// Verify checks the rules of w's shards.
func (w *Wheel) Verify() error { return w.wheel.Verify() }
