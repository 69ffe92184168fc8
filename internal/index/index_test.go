package index

import (
	"math"
	"math/rand/v2"
	"testing"
)

func spread(key uint32) uint32 { return rand.New(rand.NewPCG(uint64(key), 0)).Uint32() }

func TestTableMatchesMap(t *testing.T) {
	for name, c := range map[string]struct {
		keys int
		hash func(key uint32) uint32
	}{
		"spread":        {20_000, spread},
		"lopsided":      {20_000, func(key uint32) uint32 { return spread(key) >> (key % 4) }},
		"one prefix":    {3000, func(key uint32) uint32 { return spread(key) >> maxDepth }},
		"colliding":     {400, func(key uint32) uint32 { return key % 7 << 29 }},
		"wrapping past": {400, func(key uint32) uint32 { return math.MaxUint32 - key%4 }},
	} {
		t.Run(name, func(t *testing.T) {
			var table Table[uint32]
			phase, model, rng := 8*uint32(c.keys), map[uint32]uint32{}, rand.New(rand.NewPCG(1, 1))
			for step := range 4 * phase {
				key := uint32(rng.IntN(c.keys))
				hash := c.hash(key)
				want, present := model[key]
				if cell := table.Find(key, hash); (cell != nil) != present || present && (cell.Number() != want || cell.Deadline != int64(want)) {
					t.Fatalf("step %d: Find(%d) = %+v, want %d, %t", step, key, cell, want, present)
				}
				// The table fills and empties in turn, to pass through every size.
				switch filling := step/phase%2 == 0; {
				case !present && (filling || rng.IntN(100) == 0):
					table.Insert(key, hash, step, int64(step))
					model[key] = step
				case present && (!filling || rng.IntN(4) == 0):
					held := table.ByNumber(hash, want).Key
					if deleted := table.Delete(hash, want); held != key || deleted != key {
						t.Fatalf("step %d: ByNumber gave %d and Delete %d, want %d", step, held, deleted, key)
					}
					delete(model, key)
				}
			}
		})
	}
}

// cells returns how many cells the table has, and how many its largest segment has.
func cells[K comparable](table *Table[K]) (total, most int) {
	for i, s := range table.directory {
		if i == 0 || s != table.directory[i-1] {
			total, most = total+len(s.cells), max(most, len(s.cells))
		}
	}
	return total, most
}

func TestTableGrowsInSmallStepsAndShrinksWithItsKeys(t *testing.T) {
	const n = 200_000
	var table Table[*int]
	for i := range uint32(n) {
		table.Insert(new(int), spread(i), i, 0)
	}
	if _, most := cells(&table); most > splitCells {
		t.Errorf("one segment has %d cells, all of which move when it grows", most)
	}
	for i := range uint32(n) {
		if i%200 != 0 {
			table.Delete(spread(i), i)
		}
	}
	if total, _ := cells(&table); total > 16*n/200 {
		t.Errorf("%d cells are kept for %d keys", total, n/200)
	}
	for i := uint32(0); i < n; i += 200 {
		table.Delete(spread(i), i)
	}
	if total, _ := cells(&table); total > 2*minCells || len(table.directory) > 1 {
		t.Errorf("an empty table has %d cells and a directory of %d", total, len(table.directory))
	}
	for _, c := range table.directory[0].cells {
		if c.Key != nil {
			t.Error("a deleted key is kept")
		}
	}
}

func TestKeyThatCannotBeFoundIsDeletedByNumber(t *testing.T) {
	var table Table[float64]
	numbers := []uint32{0, math.MaxUint32 - 1}
	for _, number := range numbers {
		table.Insert(math.NaN(), 1, number, 0)
	}
	if table.Find(math.NaN(), 1) != nil {
		t.Error("NaN was found")
	}
	for _, number := range numbers {
		if key := table.Delete(1, number); !math.IsNaN(key) {
			t.Errorf("number %d had the key %v", number, key)
		}
	}
}
