package timers

import (
	"errors"
	"fmt"
)

// Verify checks the rules of the package, and returns an error for the first that is broken.
// No Stop or Reset may be under way. It is for tests, and takes time for each entry.
func (w *Wheel) Verify() error {
	var errs []error
	for _, s := range w.shards.list() {
		s.lock()
		errs = append(errs, s.verify(), s.Verify())
		s.Unlock()
	}
	return errors.Join(errs...)
}

func (s *shard) verify() error {
	for _, t := range s.recent.entries {
		if st := t.load(); !st.filed() || st.keyed() || st.stops() == 0 || t.loadAnchor() != s.recent.anchor {
			return fmt.Errorf("a recent entry has state %#x, or another anchor", st)
		}
	}
	listed := map[*Timer]bool{}
	for t := range s.list.All {
		listed[t] = true
	}
	seen, far := map[*Timer]bool{}, 0
	for t, place := range s.All() {
		st, key := t.load(), s.DueAt(place.Page())
		if _, ok := s.far[t]; ok {
			far++
		}
		var broken string
		switch deadline := s.deadline(t, st); {
		case !s.isIn(t, place.Page()) || seen[t]:
			broken = "is not in just the page that it knows of"
		case key > deadline && key > s.Now():
			broken = "is filed under a key after its deadline"
		case st.keyed() && t.loadAnchor().key() < key:
			broken = "may be advanced to before its key"
		case !st.pending() && st.stops() == 0 || st.stops() > 0 && !listed[t]:
			broken = "will not be swept"
		case st&stateCustom != s.custom:
			broken = "is wrong about being custom"
		}
		if broken != "" {
			return fmt.Errorf("an entry with state %#x under key %d %s", st, key, broken)
		}
		seen[t] = true
	}
	if len(seen) != s.Len() || far != len(s.far) {
		return fmt.Errorf("%d entries of %d were found, and %d far deadlines of %d", len(seen), s.Len(), far, len(s.far))
	}
	return nil
}
