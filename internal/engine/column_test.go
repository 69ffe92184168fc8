package engine

import (
	"math/rand/v2"
	"testing"
)

func TestColumnMatchesMap(t *testing.T) {
	var c Column[int]
	want, rng := map[ID]int{}, rand.New(rand.NewPCG(5, 6))
	for i := 1; i < 20_000; i++ {
		id := ID(rng.IntN(40) * rng.IntN(200))
		if v, ok := want[id]; !ok {
			c.Put(id, i)
			want[id] = i
		} else if got := c.Get(id); got != v {
			t.Fatalf("Get(%d) is %d, want %d", id, got, v)
		} else {
			c.Delete(id)
			delete(want, id)
		}
	}
	ids := map[int]ID{}
	for id, v := range want {
		ids[v] = id
	}
	for v := range c.All() {
		c.Delete(ids[v])
		delete(ids, v)
	}
	c.Shrink()
	if len(ids) > 0 || len(c.blocks) > 0 {
		t.Errorf("All missed %d values, and %d blocks are kept", len(ids), len(c.blocks))
	}
}

func TestColumnFreesTheBlocksOfSurvivors(t *testing.T) {
	const count = 100 * blockLen
	var c Column[ID]
	for id := range ID(count) {
		c.Put(id, id+1)
	}
	for id := range ID(count) {
		if id%200 != 0 {
			c.Delete(id)
		}
	}
	for id := ID(0); id < count; id += 200 {
		if got := c.Get(id); got != id+1 || id > 0 && c.blocks[id/blockLen] != nil {
			t.Fatalf("item %d has the value %d, or keeps its block", id, got)
		}
	}
}
