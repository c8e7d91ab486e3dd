package loop

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
)

const (
	leaseName     = "mini-apiserver-controllers"
	leaseDuration = 15 * time.Second
	// leadFor is how long a renewal lets the holder work. The rest of the lease is its time to stop.
	leadFor    = 10 * time.Second
	claimEvery = 2 * time.Second
)

var errLeaseTaken = errors.New("another server holds the lease")

// candidate is one server's part in the election. It judges a lease by how long it has seen it unchanged,
// so the servers' clocks need not agree.
type candidate struct {
	leases      Client[*coordinationv1.Lease]
	log         *zap.Logger
	identity    string
	seenVersion string
	seenAt      time.Time
}

// Elect runs work whenever this server holds the controllers' Lease, until ctx ends.
func Elect(ctx context.Context, settings Settings, work func(context.Context)) {
	c := &candidate{leases: For[*coordinationv1.Lease](NewManager(settings)), log: settings.Log, identity: string(uuid.NewUUID())}
	for {
		if until, err := c.claim(ctx); err == nil {
			c.lead(ctx, until, work)
		}
		if !sysutil.Sleep(ctx, claimEvery) {
			c.release(ctx)
			return
		}
	}
}

func (c *candidate) lead(ctx context.Context, until time.Time, work func(context.Context)) {
	c.log.Info("this server now runs the controllers")
	defer c.log.Info("this server no longer runs the controllers")
	ctx, stop := context.WithCancel(ctx)
	var working sync.WaitGroup
	defer working.Wait()
	defer stop()
	lapse := time.AfterFunc(time.Until(until), stop)
	defer lapse.Stop()

	working.Go(func() { work(ctx) })
	for sysutil.Sleep(ctx, claimEvery) {
		if until, err := c.claim(ctx); err == nil {
			lapse.Reset(time.Until(until))
		} else if errors.Is(err, errLeaseTaken) {
			return
		}
	}
}

// claim takes or renews the lease, and returns until when that lets this server work.
func (c *candidate) claim(ctx context.Context) (until time.Time, err error) {
	now := metav1.NowMicro()
	until = now.Add(leadFor)
	ctx, cancel := context.WithDeadline(ctx, until)
	defer cancel()

	lease, err := c.fetch(ctx)
	if apierrors.IsNotFound(err) {
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: leaseName}}
	} else if err != nil {
		return until, err
	}
	if lease.ResourceVersion != c.seenVersion {
		c.seenVersion, c.seenAt = lease.ResourceVersion, time.Now()
	}
	spec := &lease.Spec
	if holder := ptr.Deref(spec.HolderIdentity, ""); holder != c.identity {
		if holder != "" && time.Since(c.seenAt) < leaseDuration {
			return until, errLeaseTaken
		}
		spec.HolderIdentity, spec.AcquireTime = &c.identity, &now
		spec.LeaseTransitions = new(ptr.Deref(spec.LeaseTransitions, -1) + 1)
	}
	spec.RenewTime, spec.LeaseDurationSeconds = &now, new(int32(leaseDuration/time.Second))
	if lease.ResourceVersion == "" {
		_, err = c.leases.Create(ctx, lease)
		return until, err
	}
	return until, c.leases.Update(ctx, lease)
}

// release spares the next holder the wait for the lease to lapse.
func (c *candidate) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), claimEvery)
	defer cancel()
	lease, err := c.fetch(ctx)
	if err == nil && ptr.Deref(lease.Spec.HolderIdentity, "") == c.identity {
		lease.Spec.HolderIdentity = nil
		err = c.leases.Update(ctx, lease)
	}
	if err != nil {
		c.log.Debug("the controllers' lease was not handed over", zap.Error(err))
	}
}

func (c *candidate) fetch(ctx context.Context) (*coordinationv1.Lease, error) {
	return c.leases.Fetch(ctx, Key{Namespace: metav1.NamespaceSystem, Name: leaseName})
}
