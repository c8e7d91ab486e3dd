package batch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/workloads"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

type cronJobController struct {
	workloads.Controller[*batchv1.CronJob]
	jobs *loop.Cache[*batchv1.Job]
}

// CronJobs starts Jobs on their schedules.
func CronJobs(mgr *loop.Manager) {
	c := &cronJobController{jobs: loop.Watch[*batchv1.Job](mgr)}
	c.Controller = workloads.NewController(mgr, "cronjob-controller", c.sync)
	c.jobs.OnEither(func(job *batchv1.Job) { c.EnqueueControllerOf(job) })
}

func (c *cronJobController) sync(ctx context.Context, stored *batchv1.CronJob) error {
	cronJob, owned := stored.DeepCopy(), c.jobs.ControlledBy(stored)
	slices.SortFunc(owned, loop.OldestFirst)
	c.syncActiveList(cronJob, owned)
	if cronJob.DeletionTimestamp != nil {
		return c.UpdateStatus(ctx, stored, cronJob)
	}
	var err error
	if !ptr.Deref(cronJob.Spec.Suspend, false) {
		err = c.startIfDue(ctx, cronJob)
	}
	// Jobs go only once the status has what they tell.
	if err := c.UpdateStatus(ctx, stored, cronJob); err != nil {
		return err
	}
	finishedAs := func(kind batchv1.JobConditionType) []*batchv1.Job {
		return apiutil.Filter(owned, func(job *batchv1.Job) bool { return apiutil.HasJobCondition(job, kind) && job.DeletionTimestamp == nil })
	}
	return errors.Join(err, c.deleteJobs(ctx, cronJob, slices.Concat(
		workloads.OverLimit(finishedAs(batchv1.JobComplete), *cronJob.Spec.SuccessfulJobsHistoryLimit),
		workloads.OverLimit(finishedAs(batchv1.JobFailed), *cronJob.Spec.FailedJobsHistoryLimit))))
}

// syncActiveList takes the Jobs that are over out of the status.
func (c *cronJobController) syncActiveList(cronJob *batchv1.CronJob, owned []*batchv1.Job) {
	status := &cronJob.Status
	status.Active = slices.DeleteFunc(status.Active, func(reference corev1.ObjectReference) bool {
		job := c.jobs.Get(loop.Key{Namespace: cronJob.Namespace, Name: reference.Name})
		if job == nil || job.UID != reference.UID {
			c.Events.Normal(cronJob, "MissingJob", "Active job went missing: %s", reference.Name)
			return true
		}
		final := apiutil.JobFinishedCondition(job)
		if final != nil {
			c.Events.Normal(cronJob, "SawCompletedJob", "Saw completed job: %s, condition: %s", job.Name, final.Type)
		}
		return final != nil
	})
	for _, job := range owned {
		if done := job.Status.CompletionTime; done != nil && (status.LastSuccessfulTime == nil || status.LastSuccessfulTime.Before(done)) {
			status.LastSuccessfulTime = done
		}
	}
}

func (c *cronJobController) deleteJobs(ctx context.Context, cronJob *batchv1.CronJob, owned []*batchv1.Job) error {
	return loop.Each(owned, func(job *batchv1.Job) error {
		err := c.jobs.Delete(ctx, job)
		if err == nil {
			c.Events.Normal(cronJob, workloads.SuccessfulDelete, "Deleted job %s", job.Name)
		}
		return err
	})
}

func (c *cronJobController) startIfDue(ctx context.Context, cronJob *batchv1.CronJob) error {
	spec, status, now := &cronJob.Spec, &cronJob.Status, time.Now()
	text := spec.Schedule
	if spec.TimeZone != nil {
		text = "TZ=" + *spec.TimeZone + " " + text
	}
	schedule, err := cron.ParseStandard(text)
	if err != nil {
		c.Events.Warning(cronJob, "UnparseableSchedule", "unparseable schedule: %q : %v", text, err)
		return nil
	}
	since := ptr.Deref(status.LastScheduleTime, cronJob.CreationTimestamp).Time
	due, next := scheduleTimes(schedule, since, now)
	if !next.IsZero() {
		c.Queue.AddAfter(loop.KeyOf(cronJob), next.Sub(now))
	}
	switch {
	case due.IsZero():
		return nil
	case spec.StartingDeadlineSeconds != nil && now.Sub(due) > loop.Seconds(*spec.StartingDeadlineSeconds):
		c.Events.Warning(cronJob, "MissSchedule", "Missed scheduled time to start a job: %s", due.UTC().Format(time.RFC1123Z))
		return nil
	case spec.ConcurrencyPolicy == batchv1.ForbidConcurrent && len(status.Active) > 0:
		c.Events.Normal(cronJob, "JobAlreadyActive", "Not starting job because prior execution is running and concurrency policy is Forbid")
		return nil
	case spec.ConcurrencyPolicy == batchv1.ReplaceConcurrent:
		running := apiutil.Filter(c.jobs.ControlledBy(cronJob), func(job *batchv1.Job) bool {
			return job.Name != jobName(cronJob, due) && slices.ContainsFunc(status.Active, func(r corev1.ObjectReference) bool { return r.UID == job.UID })
		})
		if err := c.deleteJobs(ctx, cronJob, running); err != nil {
			return err
		}
		status.Active = nil
	}
	return c.createJob(ctx, cronJob, due)
}

// scheduleTimes returns a schedule's last time after since that has come, and its next. Either is zero if there is none.
func scheduleTimes(schedule cron.Schedule, since, now time.Time) (due, next time.Time) {
	// Looking back in growing strides spares a walk through every minute of a long stop.
	for stride := time.Hour; ; stride *= 16 {
		from := since
		if now.Sub(since) > stride && stride < 100_000*time.Hour {
			from = now.Add(-stride)
		}
		for next = schedule.Next(from.In(now.Location())); !next.IsZero() && !next.After(now); next = schedule.Next(next) {
			due = next
		}
		if !due.IsZero() || from.Equal(since) {
			return due, next
		}
	}
}

// jobName holds the time, so that a run cannot be started twice.
func jobName(cronJob *batchv1.CronJob, due time.Time) string {
	return fmt.Sprintf("%s-%d", cronJob.Name, due.Unix()/60)
}

func (c *cronJobController) createJob(ctx context.Context, cronJob *batchv1.CronJob, due time.Time) error {
	template := &cronJob.Spec.JobTemplate
	job := &batchv1.Job{ObjectMeta: workloads.ChildMeta(cronJob, jobName(cronJob, due), template.Labels, template.Annotations), Spec: template.Spec}
	zone, err := time.LoadLocation(ptr.Deref(cronJob.Spec.TimeZone, "UTC"))
	if err != nil {
		return err
	}
	metav1.SetMetaDataAnnotation(&job.ObjectMeta, batchv1.CronJobScheduledTimestampAnnotation, due.In(zone).Format(time.RFC3339))
	if _, err := c.jobs.Create(ctx, job); err == nil {
		c.Events.Normal(cronJob, workloads.SuccessfulCreate, "Created job %s", job.Name)
	} else if !apierrors.IsAlreadyExists(err) {
		c.Events.Warning(cronJob, workloads.FailedCreate, "Error creating job: %v", err)
		return err
	}

	if job, err = c.jobs.Fetch(ctx, loop.KeyOf(job)); err != nil || !metav1.IsControlledBy(job, cronJob) {
		return err
	}
	status := &cronJob.Status
	status.LastScheduleTime = &metav1.Time{Time: due}
	if !slices.ContainsFunc(status.Active, func(reference corev1.ObjectReference) bool { return reference.UID == job.UID }) {
		status.Active = append(status.Active, corev1.ObjectReference{
			APIVersion: job.APIVersion, Kind: job.Kind, Namespace: job.Namespace, Name: job.Name, UID: job.UID, ResourceVersion: job.ResourceVersion,
		})
	}
	return nil
}
