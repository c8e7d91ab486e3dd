package batch

import (
	"context"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/workloads"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// TTLAfterFinished deletes each Job once its ttlSecondsAfterFinished has passed.
func TTLAfterFinished(mgr *loop.Manager) {
	var c workloads.Controller[*batchv1.Job]
	c = workloads.NewController(mgr, "ttl-after-finished", func(ctx context.Context, job *batchv1.Job) error {
		final, ttl := apiutil.JobFinishedCondition(job), job.Spec.TTLSecondsAfterFinished
		if final == nil || final.LastTransitionTime.IsZero() || ttl == nil || job.DeletionTimestamp != nil {
			return nil
		}
		if left := time.Until(final.LastTransitionTime.Add(loop.Seconds(*ttl))); left > 0 {
			c.Queue.AddAfter(loop.KeyOf(job), left)
			return nil
		}
		return c.Objects.DeleteWith(ctx, job, metav1.DeleteOptions{
			PropagationPolicy: new(metav1.DeletePropagationForeground),
			Preconditions:     &metav1.Preconditions{ResourceVersion: &job.ResourceVersion},
		})
	})
}
