package controllers_test

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	oneOffTemplate = "template: {spec: {restartPolicy: Never, containers: [{name: c, image: a}]}}"
	jobOutcome     = "status.conditions.#.[type,reason]"
)

func (s *stage) createJob(spec string) {
	s.Helper()
	s.create("jobs", "{metadata: {name: j}, spec: {%s, %s}}", oneOffTemplate, spec)
}

func (s *stage) endNextPod(exitCode int) {
	s.Helper()
	s.endPod(s.podNames(pendingPods)[0], exitCode)
}

func (s *stage) endIndex(index, exitCode int) {
	s.Helper()
	s.endPod(s.read("pods", fmt.Sprintf(`#(spec.hostname=="j-%d")#|#(%s).metadata.name`, index, pendingPods)).Str, exitCode)
}

func TestAJobCountsEachPodOnceAndExpires(t *testing.T) {
	onStage(t, "job,ttl-after-finished,garbagecollector", func(s *stage) {
		s.createJob("completions: 3, parallelism: 2, ttlSecondsAfterFinished: 7200")
		s.expect("jobs/j", "status.active", "2")
		s.manager.Stop()
		pod := s.podNames(pendingPods)[0]
		s.endPod(pod, 0)
		s.delete("pods/"+pod, metav1.DeletePropagationBackground)
		s.start()
		s.expect("jobs/j", "status.[active,succeeded]", "[2,1]")

		s.patch("jobs/j", "{spec: {suspend: true}}")
		s.expectNames("pods", "")
		s.patch("jobs/j", "{spec: {suspend: false}}")
		s.endNextPod(0)
		s.endNextPod(0)
		s.expect("jobs/j", "status.[succeeded,failed,ready,terminating,uncountedTerminatedPods]", "[3,0,0,{}]")
		s.expect("jobs/j", jobOutcome, "[[Suspended,JobResumed],[SuccessCriteriaMet,CompletionsReached],[Complete,CompletionsReached]]")
		s.expectIdle()
		s.pass(time.Hour)
		s.expectNames("jobs", "")
		s.expectNames("pods", "")
	})
}

func TestAJobBacksOffAndGivesUp(t *testing.T) {
	onStage(t, "job", func(s *stage) {
		s.createJob("backoffLimit: 2")
		for _, pause := range []time.Duration{10 * time.Second, 20 * time.Second} {
			s.endNextPod(1)
			s.pass(pause - 2*time.Second)
			s.expect("jobs/j", "status.active", "")
			s.pass(2 * time.Second)
		}
		s.endNextPod(1)
		s.expect("jobs/j", "status.[failed,conditions.1.type,conditions.1.reason]", "[3,Failed,BackoffLimitExceeded]")
		s.expectIdle()
	})
}

func TestHowJobsEnd(t *testing.T) {
	const indexed = "completionMode: Indexed, completions: 5, parallelism: 5, "
	const onCode = "podFailurePolicy: {rules: [{action: %s, onExitCodes: {operator: In, values: [7]}}]}"
	for name, c := range map[string]struct {
		spec string
		play func(*stage)
		want string // the last condition with its reason, succeeded, failed, and the indexes of both
	}{
		"deadline":   {"activeDeadlineSeconds: 60", func(s *stage) { s.pass(time.Minute) }, "[Failed,DeadlineExceeded,1]"},
		"fatal code": {fmt.Sprintf(onCode, "FailJob"), func(s *stage) { s.endNextPod(7) }, "[Failed,PodFailurePolicy,1]"},
		"ignored code": {"backoffLimit: 0, " + fmt.Sprintf(onCode, "Ignore"), func(s *stage) {
			s.endNextPod(7)
			s.pass(10 * time.Second)
			s.endNextPod(0)
		}, "[Complete,CompletionsReached,1]"},
		"work queue": {"parallelism: 2", func(s *stage) {
			s.endNextPod(0)
			s.endNextPod(1)
		}, "[Complete,CompletionsReached,1,1]"},
		"success policy": {indexed + `successPolicy: {rules: [{succeededIndexes: "1-3", succeededCount: 2}]}`, func(s *stage) {
			for _, index := range []int{3, 0, 1} {
				s.endIndex(index, 0)
			}
		}, "[Complete,SuccessPolicy,3,0,1,3]"},
		"limit per index": {indexed + "backoffLimitPerIndex: 1, " + fmt.Sprintf(onCode, "FailIndex"), func(s *stage) {
			for index, code := range []int{0, 1, 0, 7, 1} {
				s.endIndex(index, code)
			}
			s.pass(10 * time.Second)
			s.endIndex(1, 0)
			s.endIndex(4, 1)
		}, "[Failed,FailedIndexes,3,4,0-2,3,4]"},
		"too many failed indexes": {indexed + "backoffLimitPerIndex: 0, maxFailedIndexes: 0", func(s *stage) { s.endIndex(2, 1) },
			"[Failed,MaxFailedIndexesExceeded,5,0-4]"},
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, "job", func(s *stage) {
				s.createJob(c.spec)
				c.play(s)
				s.settle()
				s.expect("jobs/j", "status.[conditions.1.type,conditions.1.reason,succeeded,failed,completedIndexes,failedIndexes]", c.want)
				s.expect("pods", "#.metadata.finalizers", "")
				s.expectIdle()
			})
		})
	}
}

func TestADeletedJobLetsGoOfItsPods(t *testing.T) {
	onStage(t, "job,garbagecollector", func(s *stage) {
		for _, policy := range []metav1.DeletionPropagation{"Background", "Foreground", "Orphan"} {
			s.expectNames("pods", "")
			s.createJob("parallelism: 2")
			s.delete("jobs/j", policy)
			s.expectNames("jobs", "")
		}
		s.expect("pods", "#.metadata.[generateName,finalizers,ownerReferences]", "[j-] [j-]")
	})
}

func TestACronJobKeepsItsScheduleAndHistory(t *testing.T) {
	onStage(t, "cronjob,job,garbagecollector", func(s *stage) {
		// Virtual time begins at midnight UTC on 1 January 2000.
		const scheduled = `#.metadata.annotations.batch\.kubernetes\.io/cronjob-scheduled-timestamp`
		s.create("cronjobs", `{metadata: {name: c}, spec: {schedule: "30 * * * *", timeZone: UTC, concurrencyPolicy: Forbid,
		  successfulJobsHistoryLimit: 1, jobTemplate: {spec: {%s}}}}`, oneOffTemplate)
		s.pass(3 * time.Hour)
		s.expectNames("jobs", "c-15778110")
		s.endNextPod(0) // the latest run that was held back starts now
		s.expect("jobs", scheduled, "2000-01-01T00:30:00Z 2000-01-01T02:30:00Z")
		s.endNextPod(0)
		s.expect("jobs", scheduled, "2000-01-01T02:30:00Z")
		s.expect("cronjobs/c", "status", "{lastScheduleTime:2000-01-01T02:30:00Z,lastSuccessfulTime:2000-01-01T03:00:00Z}")

		s.patch("cronjobs/c", "{spec: {concurrencyPolicy: Replace, successfulJobsHistoryLimit: 0, startingDeadlineSeconds: 60}}")
		s.pass(2 * time.Hour)
		s.expect("jobs", scheduled, "2000-01-01T04:30:00Z")
		s.patch("cronjobs/c", "{spec: {suspend: true}}")
		s.expectIdle()
		s.patch("cronjobs/c", "{spec: {suspend: false}}")
		s.expect("jobs", scheduled, "2000-01-01T04:30:00Z")
		s.expectEvent("MissSchedule", "05:30:00")
	})
}
