// Package batch holds the controllers of Jobs and CronJobs, and the one that deletes finished Jobs.
package batch

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/workloads"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

type jobController struct {
	workloads.Controller[*batchv1.Job]
	pods workloads.PodControl[*batchv1.Job]
}

// Jobs runs the pods of Jobs to completion. job_tracking.go counts those that end, job_conditions.go decides when
// a Job is finished, and job_pods.go chooses the pods to start and stop.
func Jobs(mgr *loop.Manager) {
	c := &jobController{}
	c.Controller = workloads.NewController(mgr, "job-controller", c.sync)
	c.pods = workloads.NewPodControl(mgr, c.Controller, func(job *batchv1.Job) *metav1.LabelSelector { return job.Spec.Selector })

	orphans := loop.NewQueue(mgr, "job-strays", c.syncOrphanPod)
	c.pods.OnChange(func(_, pod *corev1.Pod) {
		if pod != nil && hasTrackingFinalizer(pod) {
			orphans.Add(loop.KeyOf(pod))
		}
	})
	c.Objects.OnChange(func(old, job *batchv1.Job) {
		if job == nil {
			for _, pod := range apiutil.Filter(c.pods.ControlledBy(old), hasTrackingFinalizer) {
				orphans.Add(loop.KeyOf(pod))
			}
		}
	})
}

// syncOrphanPod lets go of a pod that no Job is left to count.
func (c *jobController) syncOrphanPod(ctx context.Context, key loop.Key) error {
	pod := c.pods.Get(key)
	if pod == nil {
		return nil
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		if owner.Kind != "Job" || owner.APIVersion != batchv1.SchemeGroupVersion.String() {
			return nil
		}
		if job := c.Objects.Get(loop.Key{Namespace: key.Namespace, Name: owner.Name}); job != nil && job.UID == owner.UID {
			return nil
		}
	}
	return c.removeFinalizers(ctx, []*corev1.Pod{pod})
}

func (c *jobController) removeFinalizers(ctx context.Context, pods []*corev1.Pod) error {
	return loop.Each(apiutil.Filter(pods, hasTrackingFinalizer), func(pod *corev1.Pod) error {
		return utilerrors.FilterOut(c.pods.Patch(ctx, loop.KeyOf(pod), map[string]any{"metadata": map[string]any{
			"uid": pod.UID, "$deleteFromPrimitiveList/finalizers": []string{batchv1.JobTrackingFinalizer},
		}}), apierrors.IsNotFound)
	})
}

// jobState is a copy of a Job, whose status a sync brings up to date, with its pods.
type jobState struct {
	*batchv1.Job
	now          metav1.Time
	pods, active []*corev1.Pod
	// The rest is for an Indexed Job.
	completedIndexes, failedIndexes apiutil.JobIndexes
	atIndex                         map[int32][]*corev1.Pod
}

func (c *jobController) sync(ctx context.Context, job *batchv1.Job) error {
	if ptr.Deref(job.Spec.ManagedBy, batchv1.JobControllerName) != batchv1.JobControllerName {
		return nil
	}
	if apiutil.JobFinishedCondition(job) != nil {
		return c.removeFinalizers(ctx, c.pods.ControlledBy(job))
	}
	pods, ok, err := c.pods.Claim(ctx, job)
	if !ok {
		return err
	}
	s := &jobState{Job: job.DeepCopy(), now: metav1.Now().Rfc3339Copy(), pods: pods, active: apiutil.Filter(pods, workloads.IsPodActive)}
	c.Queue.Throttle(loop.KeyOf(job), len(s.active)+len(pods)/16) // a pod that has been counted costs little
	s.readIndexes()
	if err := c.removeFinalizers(ctx, s.trackTerminatedPods()); err != nil {
		return err
	}
	if s.finishedCondition() == nil {
		s.syncSuspendedCondition()
		s.setFinishedCondition()
	}
	stopped, err := c.manageJob(ctx, s)

	status := &s.Status
	s.active = apiutil.Filter(s.active, func(pod *corev1.Pod) bool { return !stopped[pod] })
	status.Active, status.Ready = int32(len(s.active)), new(apiutil.Count(s.active, apiutil.IsPodReady))
	status.Terminating = new(apiutil.Count(pods, isTerminating) + int32(len(stopped)))
	s.enactFinished()
	if err := c.UpdateStatus(ctx, job, s.Job); err != nil {
		return err
	}
	c.recordEvents(job, s.Job)
	return err
}

// manageJob starts and stops pods, and returns those that it stopped.
func (c *jobController) manageJob(ctx context.Context, s *jobState) (stopped map[*corev1.Pod]bool, err error) {
	if s.DeletionTimestamp != nil {
		return nil, nil
	}
	if left, limited := s.timeLeft(); limited && s.finishedCondition() == nil {
		c.Queue.AddAfter(loop.KeyOf(s), left)
	}
	podsToStop := s.podsToStop()
	if len(podsToStop) == 0 {
		pods, wait := s.newPods()
		if wait > 0 {
			c.Queue.AddAfter(loop.KeyOf(s), wait)
		}
		return nil, c.pods.CreatePods(ctx, s.Job, pods)
	}

	podsToStop = podsToStop[:min(len(podsToStop), workloads.BurstReplicas)]
	// The pods that a failing Job stops count as failed. Those that are merely not needed do not.
	if !apiutil.HasJobCondition(s.Job, batchv1.JobFailureTarget) {
		err = c.removeFinalizers(ctx, podsToStop)
	}
	if err == nil {
		err = c.pods.DeletePods(ctx, s.Job, podsToStop)
	}
	if err != nil {
		return nil, err
	}
	stopped = map[*corev1.Pod]bool{}
	for _, pod := range podsToStop {
		stopped[pod] = true
	}
	return stopped, nil
}

func (c *jobController) recordEvents(was, job *batchv1.Job) {
	switch final, suspended := apiutil.JobFinishedCondition(job), apiutil.HasJobCondition(job, batchv1.JobSuspended); {
	case final != nil && final.Type == batchv1.JobComplete:
		c.Events.Normal(job, "Completed", "Job completed")
	case final != nil:
		c.Events.Warning(job, final.Reason, "%s", final.Message)
	case suspended == apiutil.HasJobCondition(was, batchv1.JobSuspended):
	case suspended:
		c.Events.Normal(job, "Suspended", "Job suspended")
	default:
		c.Events.Normal(job, "Resumed", "Job resumed")
	}
}
