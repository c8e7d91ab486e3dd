// Package database is an operator to try `mini-apiserver explore` and servertest.Explore on. It is correct, unless
// it is given one of the [Bugs].
//
// For a Database it keeps a password, settings, a volume for each replica, a Deployment, a backup agent, a Service
// if one is wanted, and an entry in a public directory. Start reading at explore_test.go.
package database

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

const finalizer = "example.com/directory"

// Run runs the operator until ctx ends.
func Run(ctx context.Context, config *rest.Config, variant Variant) error {
	scheme, err := NewScheme()
	if err != nil {
		return err
	}
	options := ctrl.Options{
		Scheme: scheme, LeaderElection: variant == ElectsLeader,
		LeaderElectionID: "database", LeaderElectionNamespace: "kube-system",
	}
	options.Metrics.BindAddress = "0"                 // an open port would stop the virtual clock
	options.Controller.SkipNameValidation = new(true) // it starts many times in one test
	manager, err := ctrl.NewManager(config, options)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r := &reconciler{
		Client: manager.GetClient(), uncached: manager.GetAPIReader(), variant: variant, die: stop,
		password: rand.Text(), startedAgents: map[types.UID]bool{}, reported: map[types.UID]Status{},
	}
	builder := ctrl.NewControllerManagedBy(manager).For(&Database{}).Owns(&corev1.Secret{}).Owns(&corev1.ConfigMap{}).
		Owns(&corev1.PersistentVolumeClaim{}).Owns(&corev1.Pod{}).Owns(&appsv1.Deployment{}).
		Watches(&corev1.ConfigMap{}, handler.Funcs{DeleteFunc: onEntryDeleted})
	if variant != UnwatchedChild {
		builder.Owns(&corev1.Service{})
	}
	if variant == IgnoresTombstone {
		builder.WithEventFilter(predicate.Funcs{DeleteFunc: r.noteDeletion})
	}
	if err := builder.Complete(r); err != nil {
		return err
	}
	return cmp.Or(manager.Start(ctx), context.Cause(ctx))
}

// reconciler has one worker, so its maps need no lock.
type reconciler struct {
	client.Client
	uncached client.Reader
	variant  Variant

	// Only bugs use these.
	die           func(error)
	password      string
	startedAgents map[types.UID]bool
	reported      map[types.UID]Status
	deleted       sync.Map
}

func (r *reconciler) noteDeletion(e event.DeleteEvent) bool {
	if _, isDatabase := e.Object.(*Database); isDatabase && !e.DeleteStateUnknown {
		r.deleted.Store(client.ObjectKeyFromObject(e.Object), true)
	}
	return true
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	err := r.reconcile(ctx, request.NamespacedName)
	switch {
	case r.variant == DiesOnError && apierrors.IsInternalError(err):
		r.die(err)
	case r.variant == NilOnConflict && apierrors.IsConflict(err):
		return ctrl.Result{}, nil
	case r.variant == RetriesLate && err != nil:
		return ctrl.Result{RequeueAfter: 5 * time.Second}, nil
	case r.variant == RewritesStatus && err == nil:
		return ctrl.Result{RequeueAfter: 30 * time.Second}, nil
	}
	return ctrl.Result{}, err
}

func (r *reconciler) reconcile(ctx context.Context, key types.NamespacedName) error {
	usesFinalizer := r.variant != NoFinalizer && r.variant != IgnoresTombstone
	db := &Database{}
	_, sawDeletion := r.deleted.Load(key)
	if err := r.Get(ctx, key, db); apierrors.IsNotFound(err) && (sawDeletion || r.variant == NoFinalizer) {
		return client.IgnoreNotFound(r.Delete(ctx, directoryEntry(key)))
	} else if err != nil {
		return client.IgnoreNotFound(err)
	}
	if db.DeletionTimestamp != nil {
		return r.finalize(ctx, db)
	}
	if usesFinalizer && controllerutil.AddFinalizer(db, finalizer) {
		return r.Update(ctx, db) // its event brings the next pass
	}

	checksum, err := r.keepCredentials(ctx, db)
	if err != nil {
		return err
	}
	children := []func(context.Context, *Database) error{r.keepVolumes, r.keepAgent, r.keepService, r.keepEntry}
	for _, keep := range children {
		if err := keep(ctx, db); err != nil {
			return err
		}
	}
	deployment, err := r.keepDeployment(ctx, db, checksum)
	if err != nil {
		return err
	}
	return r.report(ctx, db, Status{ObservedGeneration: db.Generation, ReadyReplicas: deployment.Status.ReadyReplicas})
}

func (r *reconciler) report(ctx context.Context, db *Database, status Status) error {
	if r.variant == CountsPasses {
		status.Passes = db.Status.Passes + 1
	}
	if status == db.Status && r.variant != RewritesStatus || r.variant == DropsConflict && r.reported[db.UID] == status {
		return nil
	}
	db.Status = status
	if r.variant != DropsConflict {
		return r.Status().Update(ctx, db)
	}
	// This variant reads anew first, so only another's write can conflict, and a quiet test never shows the bug.
	if err := r.uncached.Get(ctx, client.ObjectKeyFromObject(db), db); err != nil {
		return err
	}
	db.Status = status
	err := r.Status().Update(ctx, db)
	if err == nil || apierrors.IsConflict(err) {
		r.reported[db.UID] = status
	}
	return err
}

// finalize does what an owner reference cannot: the directory is in another namespace.
func (r *reconciler) finalize(ctx context.Context, db *Database) error {
	if !controllerutil.RemoveFinalizer(db, finalizer) {
		return nil
	}
	err := r.deleteFor(ctx, db, directoryEntry(client.ObjectKeyFromObject(db)))
	if err != nil && r.variant != DropsError {
		return err
	}
	return client.IgnoreNotFound(r.Update(ctx, db))
}

// deleteFor deletes an object only if the Database that calls for it is the current one, and not a cache's old copy.
func (r *reconciler) deleteFor(ctx context.Context, db *Database, object client.Object) error {
	if r.variant != DeletesFromCache {
		current := &Database{}
		if err := r.uncached.Get(ctx, client.ObjectKeyFromObject(db), current); err != nil {
			return client.IgnoreNotFound(err)
		}
		if current.UID != db.UID || current.Generation != db.Generation {
			return errors.New("the cache is behind")
		}
	}
	return client.IgnoreNotFound(r.Delete(ctx, object))
}
