package workloads

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

type jobController struct {
	base[*batchv1.Job]
	pods podFamily[*batchv1.Job]
}

// Jobs runs the pods of Jobs to completion. job_ledger.go counts their ends, job_verdict.go decides when
// a Job is over, and job_pods.go chooses the pods to start and stop.
func Jobs(mgr *loop.Manager) {
	c := &jobController{}
	c.base = newBase(mgr, "job-controller", c.step)
	c.pods = newPodFamily(mgr, c.base, func(job *batchv1.Job) *metav1.LabelSelector { return job.Spec.Selector })

	strays := loop.NewQueue(mgr, "job-strays", c.releaseStray)
	c.pods.OnChange(func(_, pod *corev1.Pod) {
		if pod != nil && isTracked(pod) {
			strays.Add(loop.KeyOf(pod))
		}
	})
	c.objects.OnChange(func(old, job *batchv1.Job) {
		if job == nil {
			for _, pod := range apiutil.Filter(c.pods.ControlledBy(old), isTracked) {
				strays.Add(loop.KeyOf(pod))
			}
		}
	})
}

// releaseStray lets go of a pod that no Job is left to count.
func (c *jobController) releaseStray(ctx context.Context, key loop.Key) error {
	pod := c.pods.Get(key)
	if pod == nil {
		return nil
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		if owner.Kind != "Job" || owner.APIVersion != batchv1.SchemeGroupVersion.String() {
			return nil
		}
		if job := c.objects.Get(loop.Key{Namespace: key.Namespace, Name: owner.Name}); job != nil && job.UID == owner.UID {
			return nil
		}
	}
	return c.release(ctx, []*corev1.Pod{pod})
}

func (c *jobController) release(ctx context.Context, pods []*corev1.Pod) error {
	return loop.Each(apiutil.Filter(pods, isTracked), func(pod *corev1.Pod) error {
		return utilerrors.FilterOut(c.pods.Patch(ctx, loop.KeyOf(pod), map[string]any{"metadata": map[string]any{
			"uid": pod.UID, "$deleteFromPrimitiveList/finalizers": []string{batchv1.JobTrackingFinalizer},
		}}), apierrors.IsNotFound)
	})
}

// jobRun is a copy of a Job, whose status a step brings up to date, with its pods.
type jobRun struct {
	*batchv1.Job
	now          metav1.Time
	pods, active []*corev1.Pod
	// The rest is for an Indexed Job.
	completedIndexes, failedIndexes apiutil.JobIndexes
	atIndex                         map[int32][]*corev1.Pod
}

func (c *jobController) step(ctx context.Context, job *batchv1.Job) error {
	if ptr.Deref(job.Spec.ManagedBy, batchv1.JobControllerName) != batchv1.JobControllerName {
		return nil
	}
	if apiutil.JobFinishedCondition(job) != nil {
		return c.release(ctx, c.pods.ControlledBy(job))
	}
	pods, ok, err := c.pods.claim(ctx, job)
	if !ok {
		return err
	}
	r := &jobRun{Job: job.DeepCopy(), now: metav1.Now().Rfc3339Copy(), pods: pods, active: apiutil.Filter(pods, isActive)}
	c.queue.Rest(loop.KeyOf(job), len(r.active)+len(pods)/16) // a pod that has been counted costs little
	r.readIndexes()
	if err := c.release(ctx, r.account()); err != nil {
		return err
	}
	if r.verdict() == nil {
		r.noteSuspension()
		r.judge()
	}
	stopped, err := c.act(ctx, r)

	status := &r.Status
	r.active = apiutil.Filter(r.active, func(pod *corev1.Pod) bool { return !stopped[pod] })
	status.Active, status.Ready = int32(len(r.active)), new(apiutil.Count(r.active, apiutil.IsPodReady))
	status.Terminating = new(apiutil.Count(pods, isTerminating) + int32(len(stopped)))
	r.conclude()
	if err := c.saveStatus(ctx, job, r.Job); err != nil {
		return err
	}
	c.report(job, r.Job)
	return err
}

// act starts and stops pods, and returns those that it stopped.
func (c *jobController) act(ctx context.Context, r *jobRun) (stopped map[*corev1.Pod]bool, err error) {
	if r.DeletionTimestamp != nil {
		return nil, nil
	}
	if left, limited := r.timeLeft(); limited && r.verdict() == nil {
		c.queue.AddAfter(loop.KeyOf(r), left)
	}
	surplus := r.surplus()
	if len(surplus) == 0 {
		pods, wait := r.newPods()
		if wait > 0 {
			c.queue.AddAfter(loop.KeyOf(r), wait)
		}
		return nil, c.pods.create(ctx, r.Job, pods)
	}

	surplus = surplus[:min(len(surplus), podsPerStep)]
	// The pods that a failing Job stops count as failed. Those that are merely not needed do not.
	if !apiutil.HasJobCondition(r.Job, batchv1.JobFailureTarget) {
		err = c.release(ctx, surplus)
	}
	if err == nil {
		err = c.pods.remove(ctx, r.Job, surplus)
	}
	if err != nil {
		return nil, err
	}
	stopped = map[*corev1.Pod]bool{}
	for _, pod := range surplus {
		stopped[pod] = true
	}
	return stopped, nil
}

func (c *jobController) report(was, job *batchv1.Job) {
	switch final, suspended := apiutil.JobFinishedCondition(job), apiutil.HasJobCondition(job, batchv1.JobSuspended); {
	case final != nil && final.Type == batchv1.JobComplete:
		c.events.Normal(job, "Completed", "Job completed")
	case final != nil:
		c.events.Warning(job, final.Reason, "%s", final.Message)
	case suspended == apiutil.HasJobCondition(was, batchv1.JobSuspended):
	case suspended:
		c.events.Normal(job, "Suspended", "Job suspended")
	default:
		c.events.Normal(job, "Resumed", "Job resumed")
	}
}
