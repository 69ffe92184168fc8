package postgres

import (
	"context"
)

// How long one try of a user's call waits for a row or key that another
// transaction holds: at first, and from then on.
var (
	firstLockTimeout = command(setLocal(setting{"lock_timeout", "5ms"}))
	laterLockTimeout = command(setLocal(setting{"lock_timeout", "500ms"}))
)

// noLockTimeout goes before a commit, which waits for a lock to take its turn
// among those that notify.
var noLockTimeout = command(setLocal(setting{"lock_timeout", "0"}))

// transactWithLockRetry runs f, which may have to wait for a user's transaction, for as
// long as ctx allows. Calls that wait get no more than half of the pool between
// them, and take turns in it. So they hold up no call that needs other rows.
//
// f may run several times. If it notifies, its commit needs [noLockTimeout].
func (b *backend) transactWithLockRetry(ctx context.Context, f func(*transaction) error) error {
	try := func(timeout statement) error {
		return b.users.transact(ctx, func(tx *transaction) error {
			tx.prepend(timeout)
			return f(tx)
		})
	}
	err := try(firstLockTimeout)
	for hasCode(err, lockNotAvailable, deadlock) {
		select {
		case b.lockWaiters <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		err = try(laterLockTimeout)
		<-b.lockWaiters
	}
	return err
}
