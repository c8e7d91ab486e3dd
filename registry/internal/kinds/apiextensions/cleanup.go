package apiextensions

import (
	"context"
	"errors"

	"github.com/tidwall/gjson"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

const cleanupInProgress = "InstanceDeletionInProgress"

func beginCleanup(_ *kind.Write, d, _ *crd) error {
	if !apihelpers.CRDHasFinalizer(d, apiextensionsv1.CustomResourceCleanupFinalizer) {
		d.Finalizers = append(d.Finalizers, apiextensionsv1.CustomResourceCleanupFinalizer)
	}
	setCondition(d, apiextensionsv1.Terminating, true, "InstanceDeletionPending",
		"CustomResourceDefinition marked for deletion; CustomResource deletion will begin soon")
	return nil
}

func needsCleanup(d *crd) bool {
	return d.DeletionTimestamp != nil && apihelpers.CRDHasFinalizer(d, apiextensionsv1.CustomResourceCleanupFinalizer)
}

// cleanUp deletes the objects of a terminating CRD, and lets it go if none is held.
func cleanUp(ctx context.Context, cluster kind.Cluster, record *storage.Record) error {
	var failure error
	if cluster.Store().Count(record.Name, "") > 0 {
		failure = deleteObjects(ctx, cluster, record)
	}
	progress := apihelpers.FindCRDCondition(headOf(record), apiextensionsv1.Terminating)
	if failure == nil && progress != nil && progress.Reason == cleanupInProgress && cluster.Store().Count(record.Name, "") > 0 {
		return nil // a finalizer may hold an object for long, and waiting should cost little
	}
	return reportCleanup(ctx, cluster, record.Name, failure)
}

// deleteObjects returns the first failure, having tried every object.
func deleteObjects(ctx context.Context, cluster kind.Cluster, record *storage.Record) (failure error) {
	// The storage version needs no conversion. It may well not be served.
	stored := versionsOf(record).storage.kind
	for object := range cluster.Store().View(storage.Range{Resource: record.Name}).All() {
		if current := cluster.Store().Get(record.Key); ctx.Err() != nil || current == nil || !needsCleanup(headOf(current)) {
			break
		}
		if gjson.GetBytes(object.Value, "metadata.deletionTimestamp").Exists() {
			continue
		}
		// Another replica may have finished the job, and the CRD and this name be in use again.
		options := metav1.NewPreconditionDeleteOptions(gjson.GetBytes(object.Value, "metadata.uid").String())
		target := kind.Target{Kind: stored, Namespace: object.Namespace, Name: object.Name, Unadmitted: true}
		if err := cluster.Delete(ctx, target, *options); failure == nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			failure = err
		}
	}
	return failure
}

func reportCleanup(ctx context.Context, cluster kind.Cluster, name string, failure error) error {
	_, err := cluster.Update(ctx, statusOf(crdKind(), name), kind.Typed(func(_ *kind.Write, d, _ *crd) error {
		switch {
		case !needsCleanup(d):
			return kind.ErrUnchanged
		case cluster.Store().Count(name, "") == 0:
			setCondition(d, apiextensionsv1.Terminating, false, "InstanceDeletionCompleted", "removed all instances")
			apihelpers.CRDRemoveFinalizer(d, apiextensionsv1.CustomResourceCleanupFinalizer)
		case failure != nil:
			// The cause goes to the log. It may differ each time, and every change here brings on another try.
			setCondition(d, apiextensionsv1.Terminating, true, "InstanceDeletionFailed", "could not issue all deletes")
		default:
			setCondition(d, apiextensionsv1.Terminating, true, cleanupInProgress, "CustomResource deletion is in progress")
		}
		return nil
	}))
	if apierrors.IsNotFound(err) {
		return failure
	}
	return errors.Join(failure, err)
}

// refuseIfTerminating also ties a create to the CRD as it is now, so that none slips in behind the cleanup.
func (f *versionSet) refuseIfTerminating(w *kind.Write) error {
	if w.Operation != kind.Create {
		return nil
	}
	record := w.Cluster.Store().Get(f.key)
	if record == nil {
		return apierrors.NewNotFound(w.Kind.GroupResource(), w.Name)
	}
	if headOf(record).DeletionTimestamp != nil {
		const why = "create not allowed while custom resource definition is terminating"
		if w.Cluster.Settings().Profile.Enabled("TerminatingCRDForbidsCreates") {
			return w.Forbidden(errors.New(why))
		}
		err := apierrors.NewMethodNotSupported(w.Kind.GroupResource(), "create")
		err.ErrStatus.Message = why
		return err
	}
	w.Expect(f.key, record.Revision)
	return nil
}

// releaseIfEmpty lets a terminating CRD go as soon as its last object has.
func (f *versionSet) releaseIfEmpty(w *kind.Write) error {
	store := w.Cluster.Store()
	if record := store.Get(f.key); record == nil || !needsCleanup(headOf(record)) || store.Count(f.key.Name, "") > 0 {
		return nil
	}
	return reportCleanup(w.Context, w.Cluster, f.key.Name, nil)
}
