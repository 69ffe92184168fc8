package batch_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tocklib/tock/durable/internal/batch"
)

// The times that a database takes, on the fake clock.
const (
	lockTime   = time.Second // before it takes the items
	commitTime = time.Minute // after
)

var errBad = errors.New("bad item")

// A database stores words and returns them in upper case. It refuses "bad".
type database struct {
	*batch.Committer[[]byte, string]
	lockErr error

	mu      sync.Mutex
	commits []string
}

func newDatabase(parallel int) *database {
	db := new(database)
	db.Committer = batch.New(batch.Config[[]byte, string]{
		Shared: func(ctx context.Context, take func() [][]byte) ([]string, error) {
			if err := errors.Join(sleep(ctx, lockTime), db.lockErr); err != nil {
				return nil, err
			}
			results, err := db.commit(ctx, take())
			if errors.Is(err, errBad) {
				err = batch.ErrSplit
			}
			return results, err
		},
		Alone:    db.commit,
		Size:     func(word []byte) int { return len(word) },
		Clone:    bytes.Clone,
		MaxItems: 4, MaxBytes: 10, Parallel: parallel,
	})
	return db
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (db *database) commit(ctx context.Context, words [][]byte) ([]string, error) {
	if err := sleep(ctx, commitTime); err != nil {
		return nil, err
	}
	text := string(bytes.Join(words, []byte(" ")))
	if strings.Contains(text, "bad") {
		return nil, errBad
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	db.commits = append(db.commits, text)
	return strings.Fields(strings.ToUpper(text)), nil
}

// A reply is how a call ended.
type reply struct {
	text string
	err  error
	took time.Duration
}

// start makes a call, and returns once that is waiting. The caller overwrites
// its words as soon as it has its reply.
func (db *database) start(ctx context.Context, text string) <-chan reply {
	replies := make(chan reply, 1)
	go func() {
		began, buffer := time.Now(), []byte(text)
		results, err := db.Do(ctx, bytes.Fields(buffer))
		clear(buffer)
		replies <- reply{strings.Join(results, " "), err, time.Since(began)}
	}()
	synctest.Wait()
	return replies
}

func (db *database) wantCommits(t *testing.T, want ...string) {
	t.Helper()
	time.Sleep(time.Hour)
	db.mu.Lock()
	defer db.mu.Unlock()
	if !slices.Equal(db.commits, want) {
		t.Errorf("commits: got %q, want %q", db.commits, want)
	}
}

func want(t *testing.T, replies <-chan reply, text string, err error, took time.Duration) {
	t.Helper()
	if got := <-replies; got.text != text || !errors.Is(got.err, err) || got.took != took {
		t.Errorf("got %+v, want %+v", got, reply{text, err, took})
	}
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func TestLoneCallWaitsOnlyForItsCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := newDatabase(1)
		want(t, db.start(t.Context(), "a b"), "A B", nil, lockTime+commitTime)
		db.wantCommits(t, "a b")
	})
}

func TestCallsThatArriveDuringACommitShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := newDatabase(1)
		db.start(t.Context(), "a")
		time.Sleep(2 * lockTime)
		second, third := db.start(t.Context(), "b c"), db.start(t.Context(), "d")
		want(t, second, "B C", nil, 2*commitTime)
		want(t, third, "D", nil, 2*commitTime)
		db.wantCommits(t, "a", "b c d")
	})
}

func TestBatchesAreBoundedAndKeepTheirOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := newDatabase(1)
		for _, text := range []string{"a b", "c d", "e", "ffffffff", "gg", "too many for a batch"} {
			db.start(t.Context(), text)
		}
		db.wantCommits(t, "too many for a batch", "a b c d", "e ffffffff", "gg")
	})
}

func TestParallelBoundsTheCommitsInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, full := newDatabase(2), "a b c d"
		first, second, third := db.start(t.Context(), full), db.start(t.Context(), full), db.start(t.Context(), full)
		want(t, first, "A B C D", nil, lockTime+commitTime)
		want(t, second, "A B C D", nil, lockTime+commitTime)
		want(t, third, "A B C D", nil, 2*(lockTime+commitTime))
	})
}

func TestBadItemFailsOnlyItsOwnCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := newDatabase(1)
		good, bad := db.start(t.Context(), "a"), db.start(t.Context(), "b bad")
		want(t, good, "A", nil, lockTime+2*commitTime)
		want(t, bad, "", errBad, lockTime+2*commitTime)
		db.wantCommits(t, "a")
	})
}

func TestOtherErrorsReachEveryCallAndAreNotRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := newDatabase(1)
		db.lockErr = errors.New("locked")
		for range 2 {
			first, second := db.start(t.Context(), "a"), db.start(t.Context(), "b")
			want(t, first, "", db.lockErr, lockTime)
			want(t, second, "", db.lockErr, lockTime)
		}
		db.wantCommits(t)
	})
}

func TestCallThatGivesUpBeforeItsItemsAreTakenStoresNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := newDatabase(1)
		want(t, db.start(within(t, 0), "ended"), "", context.DeadlineExceeded, 0)
		want(t, db.start(within(t, lockTime/2), "lone"), "", context.DeadlineExceeded, lockTime/2)
		hasty, patient := db.start(within(t, lockTime/2), "a"), db.start(t.Context(), "b")
		queued := db.start(within(t, lockTime), "c d e f")
		want(t, hasty, "", context.DeadlineExceeded, lockTime/2)
		want(t, queued, "", context.DeadlineExceeded, lockTime)
		want(t, patient, "B", nil, lockTime+commitTime)
		db.wantCommits(t, "b")
	})
}

func TestCallThatGivesUpDuringTheCommitAffectsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := newDatabase(1)
		hasty, patient := db.start(within(t, 2*lockTime), "a"), db.start(t.Context(), "b")
		want(t, hasty, "", context.DeadlineExceeded, 2*lockTime)
		want(t, patient, "B", nil, lockTime+commitTime)
		db.wantCommits(t, "a b")
	})
}

func TestCommitIsInterruptedWhenEveryCallHasGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := newDatabase(1)
		first, second := db.start(within(t, 2*lockTime), "a"), db.start(within(t, 3*lockTime), "b")
		want(t, first, "", context.DeadlineExceeded, 2*lockTime)
		want(t, second, "", context.DeadlineExceeded, 3*lockTime)
		db.wantCommits(t)
	})
}

func TestEveryCallGetsItsOwnResultsAmongOthersThatGiveUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, random := newDatabase(3), rand.New(rand.NewPCG(1, 2))
		replies := make([]<-chan reply, 1000)
		for i := range replies {
			replies[i] = db.start(within(t, time.Duration(random.Int64N(int64(3*commitTime)))), fmt.Sprint(i))
			time.Sleep(time.Duration(random.Int64N(int64(commitTime / 4))))
		}
		time.Sleep(time.Hour)
		stored := make(map[string]int)
		db.mu.Lock()
		defer db.mu.Unlock()
		for word := range strings.FieldsSeq(strings.Join(db.commits, " ")) {
			stored[word]++
		}
		succeeded := 0
		for i, c := range replies {
			word, got := fmt.Sprint(i), <-c
			if got.err == nil {
				succeeded++
			}
			if stored[word] > 1 || got.err == nil && (got.text != word || stored[word] == 0) {
				t.Errorf("call %d got %+v and was stored %d times", i, got, stored[word])
			}
		}
		if succeeded < len(replies)/4 || succeeded == len(replies) {
			t.Errorf("%d of %d calls succeeded, which is no mix", succeeded, len(replies))
		}
	})
}
