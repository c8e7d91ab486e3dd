package batch_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
)

func TestACronJobKeepsItsScheduleAndHistory(t *testing.T) {
	controllertest.Run(t, "cronjob,job,garbagecollector", func(f *controllertest.Fixture) {
		// Virtual time begins at midnight UTC on 1 January 2000.
		const scheduled = `#.metadata.annotations.batch\.kubernetes\.io/cronjob-scheduled-timestamp`
		f.Create("cronjobs", `{metadata: {name: c}, spec: {schedule: "30 * * * *", timeZone: UTC, concurrencyPolicy: Forbid,
		  successfulJobsHistoryLimit: 1, jobTemplate: {spec: {%s}}}}`, oneOffTemplate)
		f.Sleep(3 * time.Hour)
		f.ExpectNames("jobs", "c-15778110")
		endNextPod(f, 0) // the latest run that was held back starts now
		f.Expect("jobs", scheduled, "2000-01-01T00:30:00Z 2000-01-01T02:30:00Z")
		endNextPod(f, 0)
		f.Expect("jobs", scheduled, "2000-01-01T02:30:00Z")
		f.Expect("cronjobs/c", "status", "{lastScheduleTime:2000-01-01T02:30:00Z,lastSuccessfulTime:2000-01-01T03:00:00Z}")

		f.Patch("cronjobs/c", "{spec: {concurrencyPolicy: Replace, successfulJobsHistoryLimit: 0, startingDeadlineSeconds: 60}}")
		f.Sleep(2 * time.Hour)
		f.Expect("jobs", scheduled, "2000-01-01T04:30:00Z")
		f.Patch("cronjobs/c", "{spec: {suspend: true}}")
		f.ExpectIdle()
		f.Patch("cronjobs/c", "{spec: {suspend: false}}")
		f.Expect("jobs", scheduled, "2000-01-01T04:30:00Z")
	})
}

func createCronJob(f *controllertest.Fixture, schedule string) {
	f.Create("cronjobs", "{metadata: {name: c}, spec: {schedule: %q, timeZone: UTC, jobTemplate: {spec: {%s}}}}",
		schedule, oneOffTemplate)
}

func TestANewScheduleWaitsForItsNextTime(t *testing.T) {
	controllertest.Run(t, "cronjob", func(f *controllertest.Fixture) {
		createCronJob(f, "0 12 * * *")
		f.Sleep(90 * time.Minute)
		f.Patch("cronjobs/c", `{spec: {schedule: "0 * * * *"}}`)
		f.Expect("jobs", "#", "0")
		f.Sleep(30 * time.Minute)
		f.ExpectNames("jobs", "c-15778200")
	})
}

func TestWhatACronJobWarnsOf(t *testing.T) {
	controllertest.Run(t, "cronjob", func(f *controllertest.Fixture) {
		createCronJob(f, "0 0 31 2 *")
		f.ExpectEvent("InvalidSchedule", "0 0 31 2 *")

		f.Create("jobs", `{metadata: {name: manual, ownerReferences: [
		  {apiVersion: batch/v1, kind: CronJob, name: c, uid: %s, controller: true}]}, spec: {%s}}`,
			f.Read("cronjobs/c", "metadata.uid").Raw, oneOffTemplate)
		f.ExpectEvent("UnexpectedJob", "manual")
		f.Delete("jobs/manual", metav1.DeletePropagationBackground)

		f.Patch("cronjobs/c", `{spec: {schedule: "* * * * *", suspend: true}}`)
		f.Sleep(2 * time.Hour)
		f.Patch("cronjobs/c", "{spec: {suspend: false}}")
		f.ExpectEvent("TooManyMissedTimes", "startingDeadlineSeconds")
		f.Expect("jobs", "#", "1")
	})
}

func TestARunThatIsActiveIsNotRecordedAgain(t *testing.T) {
	controllertest.Run(t, "cronjob", func(f *controllertest.Fixture) {
		createCronJob(f, "30 * * * *")
		f.Sleep(time.Hour)
		f.Patch("cronjobs/c/status", "{status: {lastScheduleTime: null}}")
		f.Expect("cronjobs/c", "status.[active.#,lastScheduleTime]", "[1]")
	})
}
