package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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
	c.Controller = workloads.NewUnwatchedController(mgr, "cronjob-controller", c.sync)
	c.Objects.OnChange(func(old, cronJob *batchv1.CronJob) {
		switch {
		case cronJob == nil:
		case old == nil || old.Spec.Schedule == cronJob.Spec.Schedule && ptr.Equal(old.Spec.TimeZone, cronJob.Spec.TimeZone):
			c.Queue.Add(loop.KeyOf(cronJob))
		default: // a new schedule does not catch up with its past, unless something else brings a sync
			if schedule := c.parseSchedule(cronJob); schedule != nil {
				c.enqueueAt(cronJob, schedule.Next(time.Now()))
			}
		}
	})
	c.jobs.OnEither(func(job *batchv1.Job) { c.EnqueueControllerOf(job) })
}

func (c *cronJobController) enqueueAt(cronJob *batchv1.CronJob, next time.Time) {
	if !next.IsZero() {
		c.Queue.AddAfter(loop.KeyOf(cronJob), time.Until(next))
	}
}

func (c *cronJobController) sync(ctx context.Context, stored *batchv1.CronJob) error {
	cronJob, owned := stored.DeepCopy(), c.jobs.ControlledBy(stored)
	slices.SortFunc(owned, byStartTime)
	c.syncActiveList(cronJob, owned)
	var err error
	if cronJob.DeletionTimestamp == nil && !ptr.Deref(cronJob.Spec.Suspend, false) {
		err = c.startIfDue(ctx, cronJob)
	}
	// The status comes first, since it takes lastSuccessfulTime from Jobs that are about to be deleted.
	if err := c.UpdateStatus(ctx, stored, cronJob); err != nil {
		return err
	}
	finishedAs := func(kind batchv1.JobConditionType) []*batchv1.Job {
		return apiutil.Filter(owned, func(job *batchv1.Job) bool { return apiutil.HasJobCondition(job, kind) })
	}
	return errors.Join(err, c.deleteJobs(ctx, cronJob, slices.Concat(
		workloads.OverLimit(finishedAs(batchv1.JobComplete), *cronJob.Spec.SuccessfulJobsHistoryLimit),
		workloads.OverLimit(finishedAs(batchv1.JobFailed), *cronJob.Spec.FailedJobsHistoryLimit))))
}

func byStartTime(a, b *batchv1.Job) int {
	return cmp.Or(apiutil.Deref(a.Status.StartTime).Compare(apiutil.Deref(b.Status.StartTime).Time), loop.OldestFirst(a, b))
}

func isActive(cronJob *batchv1.CronJob, job *batchv1.Job) bool {
	return slices.ContainsFunc(cronJob.Status.Active, func(ref corev1.ObjectReference) bool { return ref.UID == job.UID })
}

// syncActiveList takes the Jobs that have finished or are gone out of the status.
func (c *cronJobController) syncActiveList(cronJob *batchv1.CronJob, owned []*batchv1.Job) {
	status := &cronJob.Status
	for _, job := range owned {
		switch final := apiutil.JobFinishedCondition(job); {
		case final == nil && !isActive(cronJob, job):
			c.Events.Warning(cronJob, "UnexpectedJob", "Saw a job that the controller did not create or forgot: %s", job.Name)
		case final != nil && isActive(cronJob, job):
			c.Events.Normal(cronJob, "SawCompletedJob", "Saw completed job: %s, condition: %s", job.Name, final.Type)
			status.Active = slices.DeleteFunc(status.Active, func(ref corev1.ObjectReference) bool { return ref.UID == job.UID })
		}
		done := job.Status.CompletionTime
		if done != nil && (status.LastSuccessfulTime == nil || status.LastSuccessfulTime.Before(done)) {
			status.LastSuccessfulTime = done
		}
	}
	status.Active = slices.DeleteFunc(status.Active, func(ref corev1.ObjectReference) bool {
		missing := c.jobs.Get(loop.Key{Namespace: cronJob.Namespace, Name: ref.Name}) == nil
		if missing {
			c.Events.Normal(cronJob, "MissingJob", "Active job went missing: %s", ref.Name)
		}
		return missing
	})
}

func (c *cronJobController) deleteJobs(ctx context.Context, cronJob *batchv1.CronJob, jobs []*batchv1.Job) error {
	return loop.Each(jobs, func(job *batchv1.Job) error {
		if job.DeletionTimestamp != nil {
			return nil
		}
		err := c.jobs.Delete(ctx, job)
		if err == nil {
			c.Events.Normal(cronJob, workloads.SuccessfulDelete, "Deleted job %s", job.Name)
		} else {
			c.Events.Warning(cronJob, workloads.FailedDelete, "Deleted job: %v", err)
		}
		return err
	})
}

// parseSchedule returns nil, and says why in an Event, if the schedule cannot be read.
func (c *cronJobController) parseSchedule(cronJob *batchv1.CronJob) cron.Schedule {
	text := cronJob.Spec.Schedule
	if strings.Contains(text, "TZ") {
		c.Events.Warning(cronJob, "UnsupportedSchedule", "CRON_TZ or TZ used in schedule %q is not officially supported", text)
	} else if zone := cronJob.Spec.TimeZone; zone != nil {
		text = "TZ=" + *zone + " " + text
	}
	schedule, err := cron.ParseStandard(text)
	if err != nil {
		c.Events.Warning(cronJob, "UnparseableSchedule", "unparseable schedule: %q : %v", text, err)
		return nil
	}
	return schedule
}

func (c *cronJobController) startIfDue(ctx context.Context, cronJob *batchv1.CronJob) error {
	spec, status, now := &cronJob.Spec, &cronJob.Status, time.Now()
	schedule := c.parseSchedule(cronJob)
	if schedule == nil {
		return nil
	}
	since := ptr.Deref(status.LastScheduleTime, cronJob.CreationTimestamp).Time
	if deadline := spec.StartingDeadlineSeconds; deadline != nil && now.Sub(since) > loop.Seconds(*deadline) {
		since = now.Add(-loop.Seconds(*deadline))
	}
	due, next := scheduleTimes(schedule, since, now)
	c.enqueueAt(cronJob, next)
	if due.IsZero() {
		if next.IsZero() {
			c.Events.Warning(cronJob, "InvalidSchedule", "invalid schedule: %s : it names no time that will come", spec.Schedule)
		}
		return nil
	}
	if missedTooMany(schedule, since.In(now.Location()), now) {
		c.Events.Warning(cronJob, "TooManyMissedTimes",
			"too many missed start times. Set or decrease .spec.startingDeadlineSeconds or check clock skew")
	}
	isDueJob := func(ref corev1.ObjectReference) bool { return ref.Name == jobName(cronJob, due) }
	switch {
	case slices.ContainsFunc(status.Active, isDueJob):
		return nil
	case spec.ConcurrencyPolicy == batchv1.ForbidConcurrent && len(status.Active) > 0:
		c.Events.Normal(cronJob, "JobAlreadyActive",
			"Not starting job because prior execution is running and concurrency policy is Forbid")
		return nil
	case spec.ConcurrencyPolicy == batchv1.ReplaceConcurrent:
		var running []*batchv1.Job
		for _, ref := range status.Active {
			if job := c.jobs.Get(loop.Key{Namespace: cronJob.Namespace, Name: ref.Name}); job != nil {
				running = append(running, job)
			}
		}
		if err := c.deleteJobs(ctx, cronJob, running); err != nil {
			return err
		}
		status.Active = nil
	}
	return c.createJob(ctx, cronJob, due)
}

// missedTooMany estimates the missed runs from the gap between the first two.
func missedTooMany(schedule cron.Schedule, since, now time.Time) bool {
	const tooMany = 100
	first := schedule.Next(since)
	return now.Sub(first)/schedule.Next(first).Sub(first) >= tooMany
}

// scheduleTimes returns a schedule's last time between since and now, and its next. Either is zero if there is none.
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
	job := &batchv1.Job{
		ObjectMeta: workloads.ChildMeta(cronJob, jobName(cronJob, due), template.Labels, template.Annotations),
		Spec:       template.Spec,
	}
	zone, err := time.LoadLocation(ptr.Deref(cronJob.Spec.TimeZone, "UTC"))
	if err != nil {
		return err
	}
	scheduled := due.In(zone).Format(time.RFC3339)
	metav1.SetMetaDataAnnotation(&job.ObjectMeta, batchv1.CronJobScheduledTimestampAnnotation, scheduled)
	if _, err := c.jobs.Create(ctx, job); err == nil {
		c.Events.Normal(cronJob, workloads.SuccessfulCreate, "Created job %s", job.Name)
	} else if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return err
	} else if !apierrors.IsAlreadyExists(err) {
		c.Events.Warning(cronJob, workloads.FailedCreate, "Error creating job: %v", err)
		return err
	}

	if job, err = c.jobs.Fetch(ctx, loop.KeyOf(job)); err != nil || !metav1.IsControlledBy(job, cronJob) {
		return err
	}
	status := &cronJob.Status
	status.LastScheduleTime = &metav1.Time{Time: due}
	status.Active = append(status.Active, corev1.ObjectReference{
		APIVersion: job.APIVersion, Kind: job.Kind, Namespace: job.Namespace, Name: job.Name,
		UID: job.UID, ResourceVersion: job.ResourceVersion,
	})
	return nil
}
