package slab

import (
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
	"weak"
)

func TestSlabHandsOutTheLowestFreeNumber(t *testing.T) {
	const count = 70 * chunkLen // more chunks than one word of bits
	var s Slab[byte]
	for range count {
		s.Alloc()
	}
	rng := rand.New(rand.NewPCG(3, 4))
	for range 20 {
		from := rng.IntN(count - 3*chunkLen)
		freed := rng.Perm(3 * chunkLen)[:rng.IntN(2)*3*chunkLen/2+3*chunkLen/2]
		for i := range freed {
			freed[i] += from
		}
		freed = append(freed, count-1)
		for _, i := range freed {
			s.Free(uint32(i))
		}
		slices.Sort(freed)
		for _, want := range freed {
			if got, _ := s.Alloc(); int(got) != want {
				t.Fatalf("got %d, want %d", got, want)
			}
		}
	}
}

func TestEmptiedChunksAreReusedUntilCollected(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	var s Slab[int64]
	fill := func() *int64 {
		for range 10 * chunkLen {
			s.Alloc()
		}
		return s.At(5 * chunkLen)
	}
	drain := func() {
		for i := range uint32(s.len) {
			s.Free(i)
		}
	}
	marked := weak.Make(fill())
	drain()
	fill()
	if !slices.ContainsFunc(s.chunks, func(c chunk[int64]) bool { return &c.array[0] == marked.Value() }) {
		t.Error("an emptied chunk was not reused")
	}
	drain()
	if runtime.GC(); marked.Value() != nil {
		t.Error("an emptied chunk outlived a collection")
	}
	runtime.KeepAlive(&s)
}

func shrinkFully[E any](s *Slab[E]) {
	for s.Sparse() {
		s.Shrink()
	}
}

func TestSlabMatchesMapThroughBurstsAndShrinks(t *testing.T) {
	var s Slab[int]
	var numbers []uint32
	want, rng := map[uint32]int{}, rand.New(rand.NewPCG(5, 6))
	for round := range 200 {
		for range rng.IntN(5*chunkLen) >> rng.IntN(12) {
			i, e := s.Alloc()
			if _, taken := want[i]; taken {
				t.Fatalf("round %d: number %d was handed out twice", round, i)
			}
			*e = rng.Int()
			want[i], numbers = *e, append(numbers, i)
		}
		rng.Shuffle(len(numbers), func(i, j int) { numbers[i], numbers[j] = numbers[j], numbers[i] })
		keep := len(numbers) >> rng.IntN(10)
		for _, i := range numbers[keep:] {
			s.Free(i)
			delete(want, i)
		}
		numbers = numbers[:keep]
		if rng.IntN(3) > 0 {
			shrinkFully(&s)
		}
		found := 0
		for i, ok := s.Below(MaxLen); ok; i, ok = s.Below(i) {
			if v, ok := want[i]; !ok || *s.At(i) != v {
				t.Fatalf("round %d: entry %d is %d, want %d (in use: %t)", round, i, *s.At(i), v, ok)
			}
			found++
		}
		if found != len(want) || s.Len() != found {
			t.Fatalf("round %d: found %d entries and Len is %d, want %d", round, found, s.Len(), len(want))
		}
	}
}

func TestShrinkKeepsRoomOnlyForSurvivors(t *testing.T) {
	const count = 40 * chunkLen
	var s Slab[int]
	for range count {
		s.Alloc()
	}
	for i := range uint32(count) {
		if i%200 != 0 {
			s.Free(i)
		}
	}
	shrinkFully(&s)
	room := len(s.spare)
	for _, c := range s.chunks {
		room += len(c.array) + len(c.rest)
	}
	if room != s.Len() {
		t.Errorf("there is room for %d entries, and %d are in use", room, s.Len())
	}
}
