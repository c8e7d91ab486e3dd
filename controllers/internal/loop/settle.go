package loop

import (
	"context"
	"sync"
)

// maxEarlyRetries bounds how often one [Manager.Settle] retries failed syncs, as a sync may write each time it fails.
const maxEarlyRetries = 10

// Settle waits until no controller has work due now: every cache is current, every queue is empty, and every Event is
// written. It does not wait for timers. A failed sync is retried at once if any object has changed since it began,
// and is otherwise left to its backoff. Controllers that never stop writing keep it waiting until ctx ends.
func (mgr *Manager) Settle(ctx context.Context) error {
	for retries := 0; ; retries++ {
		if err := mgr.waitForIdle(ctx); err != nil || retries == maxEarlyRetries {
			return err
		}
		changed, retried := mgr.lastChange(), false
		for _, retry := range mgr.retries {
			retried = retry(changed) || retried
		}
		if !retried {
			return nil
		}
	}
}

// OnSettle adds a wait for a source of work other than the manager's caches. It is for set-up.
func (mgr *Manager) OnSettle(wait func(context.Context)) { mgr.waits = append(mgr.waits, wait) }

// waitForIdle returns once the handlers have seen a revision and the queues have emptied with no later write.
func (mgr *Manager) waitForIdle(ctx context.Context) error {
	store := mgr.Registry.Store()
	for revision := int64(-1); revision != store.Revision(); {
		revision = store.Revision()
		if err := mgr.Registry.Settle(ctx); err != nil {
			return err
		}
		if err := mgr.reflectors.WaitForSync(ctx); err != nil {
			return err
		}
		for _, wait := range mgr.waits {
			wait(ctx)
		}
		if err := mgr.pending.wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

// lastChange returns the revision of the latest write. Events do not count, as a failed sync often reports one.
func (mgr *Manager) lastChange() (revision int64) {
	for _, resource := range mgr.Registry.Resources() {
		if resource.Stored != "" && resource.Stored != "events" {
			revision = max(revision, mgr.Registry.Store().Changed(resource.Stored))
		}
	}
	return revision
}

// counter counts the syncs that are due or running. Unlike a WaitGroup, its wait ends with a context.
type counter struct {
	mu   sync.Mutex
	n    int
	zero chan struct{} // closed when n falls to zero; nil if nobody waits
}

func (c *counter) add(delta int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.n += delta
	if c.n == 0 && c.zero != nil {
		close(c.zero)
		c.zero = nil
	}
}

func (c *counter) wait(ctx context.Context) error {
	c.mu.Lock()
	if c.n > 0 && c.zero == nil {
		c.zero = make(chan struct{})
	}
	zero := c.zero
	c.mu.Unlock()
	if zero != nil {
		select {
		case <-zero:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
