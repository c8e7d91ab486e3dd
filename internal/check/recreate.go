package check

import (
	"context"

	"github.com/tidwall/gjson"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

// isRecreated reports an entry whose live object is gone by the time that it is applied: a hook, which Helm deletes
// first, or a Job that is deleted once it has finished.
func isRecreated(e, previous *entry, live []byte) bool {
	annotations := gjson.GetBytes(e.Data, "metadata.annotations").Map()
	if annotations["helm.sh/hook"].Exists() && annotations["helm.sh/hook-delete-policy"].Str != "hook-failed" {
		return stageOf(e, nil) != crdStage && !e.is("", "Namespace") // these would take other objects along
	}
	return e.is("batch", "Job") && (previous == nil || previous.with) && gjson.GetBytes(live, "spec.ttlSecondsAfterFinished").Exists()
}

// remove deletes an object at once, and a Job's pods too, as no garbage collector runs.
func (r *rehearsal) remove(ctx context.Context, request registry.Request, object registry.Object) error {
	api := r.cluster.Registry
	request.Warn, request.DisabledAdmission = nil, judges
	now := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground)}
	if _, err := api.Delete(ctx, request, now); utilerrors.FilterOut(err, apierrors.IsNotFound) != nil {
		return err
	}
	noFinalizers := registry.Body{MediaType: string(types.MergePatchType), Data: []byte(`{"metadata": {"finalizers": null}}`)}
	if _, err := api.Patch(ctx, request, noFinalizers, metav1.PatchOptions{}); utilerrors.FilterOut(err, apierrors.IsNotFound) != nil {
		return err
	}
	if err := r.settle(ctx); err != nil {
		return err
	}
	decoded, err := object.Decode()
	job, isJob := decoded.(*batchv1.Job)
	if !isJob {
		return err
	}
	request.Resource, request.Name = corev1.SchemeGroupVersion.WithResource("pods"), ""
	if _, err := api.DeleteCollection(ctx, request, now, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(job.Spec.Selector)}); err != nil {
		return err
	}
	return r.settle(ctx)
}
