package batch

import (
	"cmp"
	"fmt"
	"math"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/core/pods"
)

const orphanWarning = "child pods are preserved by default when jobs are deleted; " +
	"choose propagationPolicy=Background to delete them too, or propagationPolicy=Orphan to keep them"

func jobs() *kind.Kind {
	return &kind.Kind{
		Type:         kind.TypeOf(batchv1.SchemeGroupVersion, defaultJob),
		Plural:       "jobs",
		Categories:   []string{"all"},
		Namespaced:   true,
		Strategy:     kind.Strategy{Prepare: kind.Typed(generateSelector), NewGeneration: kind.SpecChanged},
		Deletion:     kind.Deletion{OrphansByDefault: true, NoPolicyWarning: orphanWarning},
		Fields:       []kind.Field{{Name: "status.successful", Paths: []string{"status.succeeded"}, Absent: "0"}},
		Subresources: []kind.Subresource{kind.Status(nil)},
		InRelease: func(k *kind.Kind, p profile.Profile) {
			if p.Enabled("JobPodReplacementPolicy") {
				kind.AlsoDefault(k, defaultReplacementPolicy)
			}
		},
		Table: pods.WorkloadTable(
			func(j *batchv1.Job) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
				return &j.Spec.Template, j.Spec.Selector
			},
			kind.Cells("Status", "Where the job stands.", jobState),
			kind.Cells("Completions", "Pods that succeeded, of those needed.", jobProgress),
			kind.Cells("Duration", "How long it ran, or has run.", jobDuration),
		),
	}
}

func defaultJob(job *batchv1.Job) {
	spec := &job.Spec
	if spec.Parallelism == nil {
		kind.FillPointer(&spec.Completions, 1)
	}
	kind.FillPointer(&spec.Parallelism, 1)
	if spec.BackoffLimitPerIndex != nil {
		kind.FillPointer(&spec.BackoffLimit, math.MaxInt32)
	}
	kind.FillPointer(&spec.BackoffLimit, 6)
	kind.FillPointer(&spec.CompletionMode, batchv1.NonIndexedCompletion)
	kind.FillPointer(&spec.Suspend, false)
	kind.FillPointer(&spec.ManualSelector, false)
	defaultJobPods(spec)
	shareTemplateLabels(job)
}

func defaultReplacementPolicy(job *batchv1.Job) {
	if job.Spec.PodFailurePolicy != nil {
		kind.FillPointer(&job.Spec.PodReplacementPolicy, batchv1.Failed)
	}
	kind.FillPointer(&job.Spec.PodReplacementPolicy, batchv1.TerminatingOrFailed)
}

// defaultJobPods sets the only defaults that a CronJob's template shares with a Job.
func defaultJobPods(spec *batchv1.JobSpec) {
	pods.DefaultTemplate(&spec.Template)
	if spec.PodFailurePolicy == nil {
		return
	}
	kind.NilIfEmpty(&spec.PodFailurePolicy.Rules)
	for _, rule := range spec.PodFailurePolicy.Rules {
		for i := range rule.OnPodConditions {
			kind.Fill(&rule.OnPodConditions[i].Status, corev1.ConditionTrue)
		}
	}
}

// shareTemplateLabels gives a Job without labels its template's very map, so that it gets the generated ones too.
func shareTemplateLabels(job *batchv1.Job) {
	if len(job.Labels) == 0 {
		job.Labels = job.Spec.Template.Labels
	}
}

// generateSelector ties a new Job to its pods by its UID. Labels that the client set wrongly stay, to be refused.
func generateSelector(_ *kind.Write, job, old *batchv1.Job) error {
	if old != nil || *job.Spec.ManualSelector {
		return nil
	}
	offer := func(labels *map[string]string, value string, keys ...string) {
		if *labels == nil {
			*labels = map[string]string{}
		}
		for _, key := range keys {
			if _, taken := (*labels)[key]; !taken {
				(*labels)[key] = value
			}
		}
	}
	kind.FillPointer(&job.Spec.Selector, metav1.LabelSelector{})
	offer(&job.Spec.Selector.MatchLabels, string(job.UID), batchv1.ControllerUidLabel)
	offer(&job.Spec.Template.Labels, string(job.UID), batchv1.ControllerUidLabel, "controller-uid")
	offer(&job.Spec.Template.Labels, job.Name, batchv1.JobNameLabel, "job-name")
	if len(content.IsLabelValue(job.Name)) == 0 { // or the client would be blamed for labels that it never sent
		shareTemplateLabels(job)
	}
	return nil
}

func jobState(job *batchv1.Job) string {
	firstOf := func(types ...batchv1.JobConditionType) string {
		for _, conditionType := range types {
			if apiutil.HasJobCondition(job, conditionType) {
				return string(conditionType)
			}
		}
		return ""
	}
	if outcome := firstOf(batchv1.JobComplete, batchv1.JobFailed); outcome != "" {
		return outcome
	}
	if job.DeletionTimestamp != nil {
		return "Terminating"
	}
	return cmp.Or(firstOf(batchv1.JobSuspended, batchv1.JobFailureTarget, batchv1.JobSuccessCriteriaMet), "Running")
}

func jobProgress(job *batchv1.Job) string {
	switch spec := &job.Spec; {
	case spec.Completions != nil:
		return fmt.Sprintf("%d/%d", job.Status.Succeeded, *spec.Completions)
	case *spec.Parallelism > 1:
		return fmt.Sprintf("%d/1 of %d", job.Status.Succeeded, *spec.Parallelism)
	default:
		return fmt.Sprintf("%d/1", job.Status.Succeeded)
	}
}

func jobDuration(job *batchv1.Job) string {
	switch status := &job.Status; {
	case status.StartTime == nil:
		return ""
	case status.CompletionTime == nil:
		return kind.Since(status.StartTime.Time)
	default:
		return duration.HumanDuration(status.CompletionTime.Sub(status.StartTime.Time))
	}
}
