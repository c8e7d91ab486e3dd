package batch

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/core/pods"
)

func cronJobs() *kind.Kind {
	type cronJob = batchv1.CronJob
	return &kind.Kind{
		Type:         kind.TypeOf(batchv1.SchemeGroupVersion, defaultCronJob),
		Plural:       "cronjobs",
		ShortNames:   []string{"cj"},
		Categories:   []string{"all"},
		Namespaced:   true,
		Strategy:     kind.Strategy{NewGeneration: kind.SpecChanged},
		Subresources: []kind.Subresource{kind.Status(nil)},
		Table: pods.WorkloadTable(
			func(c *cronJob) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
				return &c.Spec.JobTemplate.Spec.Template, c.Spec.JobTemplate.Spec.Selector
			},
			kind.Cells("Schedule", "When jobs start.", func(c *cronJob) string { return c.Spec.Schedule }),
			kind.Cells("Timezone", "The schedule's time zone.", func(c *cronJob) string {
				return kind.OrNone(ptr.Deref(c.Spec.TimeZone, ""))
			}),
			kind.Cells("Suspend", "Whether new jobs are held back.", func(c *cronJob) string {
				if *c.Spec.Suspend {
					return "True"
				}
				return "False"
			}).As("boolean"),
			kind.Cells("Active", "Jobs that are running.", func(c *cronJob) int64 { return int64(len(c.Status.Active)) }),
			kind.Cells("Last Schedule", "Time since a job was last due.", func(c *cronJob) string {
				if c.Status.LastScheduleTime == nil {
					return kind.OrNone("")
				}
				return kind.Since(c.Status.LastScheduleTime.Time)
			}),
		),
	}
}

func defaultCronJob(cronJob *batchv1.CronJob) {
	spec := &cronJob.Spec
	kind.Fill(&spec.ConcurrencyPolicy, batchv1.AllowConcurrent)
	kind.FillPointer(&spec.Suspend, false)
	kind.FillPointer(&spec.SuccessfulJobsHistoryLimit, 3)
	kind.FillPointer(&spec.FailedJobsHistoryLimit, 1)
	defaultJobPods(&spec.JobTemplate.Spec)
}
