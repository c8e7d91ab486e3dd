package batch

import (
	"path"
	"strings"
	"time"
	_ "time/tzdata" // so that a time zone's verdict does not depend on what the host has installed

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/core/pods"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// maxCronJobName leaves room in a Job's name, which must fit a label, for the 11 characters that the controller adds.
const maxCronJobName = 52

func cronJobRules(p profile.Profile) rule.Set {
	return rule.For[*batchv1.CronJob]{
		Object: validateCronJob,
		Gated: func(c *batchv1.CronJob) field.ErrorList {
			return pods.ValidateGatedTemplate(p, &c.Spec.JobTemplate.Spec.Template,
				rule.Spec("jobTemplate", "spec", "template"))
		},
		Warnings: rule.OnSpecChange(func(c *batchv1.CronJob, isNew bool) []string {
			return pods.WorkloadWarnings(p, c.Name, isNew, &c.Spec.JobTemplate.Spec.Template,
				rule.Spec("jobTemplate", "spec", "template"))
		}),
	}
}

func validateCronJob(c *batchv1.CronJob) field.ErrorList {
	job, jobPath := &c.Spec.JobTemplate.Spec, rule.Spec("jobTemplate", "spec")
	errs := validateJobSpec(job, jobPath)
	if job.Selector != nil {
		errs = append(errs, field.Invalid(jobPath.Child("selector"), job.Selector, "`selector` will be auto-generated"))
	}
	if ptr.Deref(job.ManualSelector, false) {
		errs = append(errs, field.NotSupported(jobPath.Child("manualSelector"), true, []string{"nil", "false"}))
	}
	if len(c.Name) > maxCronJobName {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), c.Name, "must be no more than 52 characters"))
	}
	if problem := scheduleProblem(c.Spec.Schedule); problem != "" {
		errs = append(errs, field.Invalid(rule.Spec("schedule"), c.Spec.Schedule, problem))
	}
	if zone := c.Spec.TimeZone; zone != nil && !isTimeZone(*zone) {
		errs = append(errs, field.Invalid(rule.Spec("timeZone"), *zone, "unknown time zone: must be a name from the IANA database"))
	}
	return errs
}

func scheduleProblem(schedule string) string {
	// This comes first because the parser panics on a zone that no schedule follows.
	if strings.Contains(schedule, "TZ") {
		return "cannot use TZ or CRON_TZ in schedule, use timeZone field instead"
	}
	if _, err := cron.ParseStandard(schedule); err != nil && schedule != "" {
		return err.Error()
	}
	return ""
}

func isTimeZone(name string) bool {
	// LoadLocation also takes "", "Local" and any spelling of a file's path.
	if strings.EqualFold(name, "Local") || name != path.Clean(name) {
		return false
	}
	_, err := time.LoadLocation(name)
	return err == nil
}
