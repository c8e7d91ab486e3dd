// Package batch holds the controllers of Jobs and CronJobs, and the one that deletes finished Jobs.
package batch

import (
	"context"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/workloads"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// podIsLive flags a pod that is yet to end or to be counted. A sync looks at no others.
const podIsLive = workloads.Recheck << 1

type jobController struct {
	workloads.Controller[*batchv1.Job]
	pods       workloads.PodControl[*batchv1.Job]
	podsByName workloads.Slots[*batchv1.Job, string]
	backoffs   *workloads.Memory[*batchv1.Job, backoffRecord]
}

// Jobs runs the pods of Jobs to completion. job_tracking.go counts those that end, job_conditions.go decides when
// a Job is finished, job_pods.go chooses the pods to start and stop, and job_backoff.go when.
func Jobs(mgr *loop.Manager) {
	c := &jobController{}
	c.Controller = workloads.NewController(mgr, "job-controller", c.sync)
	c.pods = workloads.NewPodControl(mgr, c.Controller, func(job *batchv1.Job) *metav1.LabelSelector {
		return job.Spec.Selector
	})
	c.pods.Finalizer = batchv1.JobTrackingFinalizer
	c.podsByName = workloads.NewSlots(c.pods, func(_ *batchv1.Job, pod *corev1.Pod) string { return pod.Name })
	c.backoffs = workloads.NewMemory[backoffRecord](c.Objects)

	orphans := loop.NewQueue(mgr, "job-orphan-pods", func(ctx context.Context, key loop.Key) error {
		if pod := c.pods.Get(key); pod != nil && c.isOrphan(pod) {
			next := pod.DeepCopy() // an update, which fails if a Job has adopted the pod meanwhile
			next.Finalizers = apiutil.Without(next.Finalizers, batchv1.JobTrackingFinalizer)
			return c.pods.Update(ctx, next)
		}
		return nil
	})
	c.pods.OnChange(func(_, pod *corev1.Pod) {
		if pod != nil && c.isOrphan(pod) {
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

// isOrphan reports whether a pod has the tracking finalizer, but no Job that is left to count it.
func (c *jobController) isOrphan(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || !hasTrackingFinalizer(pod) {
		return hasTrackingFinalizer(pod)
	}
	if owner.Kind != "Job" || owner.APIVersion != batchv1.SchemeGroupVersion.String() {
		return false
	}
	job := c.Objects.Get(loop.Key{Namespace: pod.Namespace, Name: owner.Name})
	return job == nil || job.UID != owner.UID
}

func (c *jobController) removeFinalizers(ctx context.Context, pods []*corev1.Pod) error {
	return loop.Each(apiutil.Filter(pods, hasTrackingFinalizer), func(pod *corev1.Pod) error {
		return utilerrors.FilterOut(c.pods.Patch(ctx, loop.KeyOf(pod), map[string]any{"metadata": map[string]any{
			"uid": pod.UID, "$deleteFromPrimitiveList/finalizers": []string{batchv1.JobTrackingFinalizer},
		}}), apierrors.IsNotFound)
	})
}

// jobState is a copy of a Job, whose status a sync brings up to date, with its live pods.
type jobState struct {
	*batchv1.Job
	now          metav1.Time
	pods, active []*corev1.Pod
	backoff      *backoffRecord
	// The rest is for an Indexed Job.
	completedIndexes, failedIndexes apiutil.JobIndexes
	atIndex                         map[int32][]*corev1.Pod
}

func (c *jobController) sync(ctx context.Context, job *batchv1.Job) error {
	managedBy := ptr.Deref(job.Spec.ManagedBy, batchv1.JobControllerName)
	if managedBy != batchv1.JobControllerName && c.Profile.Enabled("JobManagedBy") {
		return nil
	}
	if apiutil.JobFinishedCondition(job) != nil {
		c.podsByName.Forget(job)
		c.backoffs.Forget(job)
		return c.removeFinalizers(ctx, c.pods.ControlledBy(job))
	}
	pods, ok, err := c.claimLivePods(ctx, job)
	if !ok {
		return err
	}
	c.Queue.Throttle(loop.KeyOf(job), len(pods))
	s := &jobState{Job: job.DeepCopy(), now: metav1.Now().Rfc3339Copy(), pods: pods}
	s.active = apiutil.Filter(pods, workloads.IsPodActive)
	c.ignoreDisabledFields(&s.Spec)
	s.readIndexes()
	c.updateBackoff(s)
	if err := c.removeFinalizers(ctx, s.trackTerminatedPods()); err != nil {
		return err
	}
	s.syncConditions()
	// The scheduling directives of a Job that has no start time can be changed.
	if s.isSuspended() && s.finishedCondition() == nil && c.Profile.Enabled("MutableSchedulingDirectivesForSuspendedJobs") {
		s.Status.StartTime = nil
	}
	stopped, err := c.manageJob(ctx, s)

	status := &s.Status
	s.active = apiutil.Filter(s.active, func(pod *corev1.Pod) bool { return !stopped.Has(pod) })
	status.Active = int32(len(s.active))
	status.Ready = new(apiutil.Count(s.active, apiutil.IsPodReady))
	if c.Profile.Enabled("JobPodReplacementPolicy") || s.waitsForTerminating() {
		status.Terminating = new(apiutil.Count(pods, workloads.IsPodTerminating) + int32(len(stopped)))
	}
	s.enactFinished(c.Profile.Enabled("JobDelaysFinalCondition"))
	s.Spec = job.Spec
	if err := c.UpdateStatus(ctx, job, s.Job); err != nil {
		return err
	}
	c.recordEvents(job, s.Job)
	return err
}

// ignoreDisabledFields clears the fields that a stored Job has kept from a time when their feature gate was open.
func (c *jobController) ignoreDisabledFields(spec *batchv1.JobSpec) {
	if !c.Profile.Enabled("JobSuccessPolicy") {
		spec.SuccessPolicy = nil
	}
	if !c.Profile.Enabled("JobPodReplacementPolicy") {
		spec.PodReplacementPolicy = nil
	}
	if !c.Profile.Enabled("JobBackoffLimitPerIndex") {
		spec.BackoffLimitPerIndex = nil
		spec.MaxFailedIndexes = nil
	}
}

func (c *jobController) claimLivePods(ctx context.Context, job *batchv1.Job) (pods []*corev1.Pod, ok bool, err error) {
	byName, ok, err := c.podsByName.Claim(ctx, job)
	byName.Classify(nil, nil, func(name string) workloads.Flags {
		return podIsLive.If(slices.ContainsFunc(byName.Pods(name), func(pod *corev1.Pod) bool {
			return hasTrackingFinalizer(pod) || !apiutil.IsPodTerminal(pod)
		}))
	})
	for name := range byName.Ascending(podIsLive) {
		pods = append(pods, byName.Pods(name)...)
	}
	return pods, ok, err
}

// manageJob starts and stops pods, and returns those that it stopped.
func (c *jobController) manageJob(ctx context.Context, s *jobState) (stopped sets.Set[*corev1.Pod], err error) {
	if left, limited := s.timeLeft(); limited && s.finishedCondition() == nil {
		c.Queue.AddAfter(loop.KeyOf(s), left)
	}
	if s.DeletionTimestamp != nil && s.finishedCondition() == nil {
		return nil, nil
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
		if err := c.removeFinalizers(ctx, podsToStop); err != nil {
			return nil, err
		}
	}
	if err := c.pods.DeletePods(ctx, s.Job, podsToStop); err != nil {
		return nil, err
	}
	return sets.New(podsToStop...), nil
}

func (c *jobController) recordEvents(was, job *batchv1.Job) {
	switch final, suspended := apiutil.JobFinishedCondition(job), apiutil.HasJobCondition(job, batchv1.JobSuspended); {
	case final != nil && final.Type == batchv1.JobComplete:
		if job.Spec.Completions != nil && job.Status.Succeeded > *job.Spec.Completions {
			c.Events.Warning(job, "TooManySucceededPods", "Too many succeeded pods running after completion count reached")
		}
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
