package workloads

import (
	"context"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// FinishedJobs deletes each Job once its ttlSecondsAfterFinished has passed.
func FinishedJobs(mgr *loop.Manager) {
	var b base[*batchv1.Job]
	b = newBase(mgr, "ttl-after-finished-controller", func(ctx context.Context, job *batchv1.Job) error {
		final, ttl := apiutil.JobFinishedCondition(job), job.Spec.TTLSecondsAfterFinished
		if final == nil || ttl == nil || job.DeletionTimestamp != nil {
			return nil
		}
		if left := time.Until(final.LastTransitionTime.Add(loop.Seconds(*ttl))); left > 0 {
			b.queue.AddAfter(loop.KeyOf(job), left)
			return nil
		}
		return b.objects.DeleteWith(ctx, job, metav1.DeleteOptions{
			PropagationPolicy: new(metav1.DeletePropagationForeground), Preconditions: &metav1.Preconditions{ResourceVersion: &job.ResourceVersion},
		})
	})
}
