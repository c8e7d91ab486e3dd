package batch_test

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
)

const (
	oneOffTemplate = "template: {spec: {restartPolicy: Never, containers: [{name: c, image: a}]}}"
	jobOutcome     = "status.conditions.#.[type,reason]"
)

func createJob(f *controllertest.Fixture, spec string) {
	f.Helper()
	f.Create("jobs", "{metadata: {name: j}, spec: {%s, %s}}", oneOffTemplate, spec)
}

func endNextPod(f *controllertest.Fixture, exitCode int) {
	f.Helper()
	f.EndPod(f.PodNames(controllertest.PendingPods)[0], exitCode)
}

func endIndex(f *controllertest.Fixture, index, exitCode int) {
	f.Helper()
	f.EndPod(f.Read("pods", fmt.Sprintf(`#(spec.hostname=="j-%d")#|#(%s).metadata.name`, index, controllertest.PendingPods)).Str, exitCode)
}

func TestAJobCountsEachPodOnceAndExpires(t *testing.T) {
	controllertest.Run(t, "job,ttl-after-finished,garbagecollector", func(f *controllertest.Fixture) {
		createJob(f, "completions: 3, parallelism: 2, ttlSecondsAfterFinished: 7200")
		f.Expect("jobs/j", "status.active", "2")
		f.Manager.Stop()
		pod := f.PodNames(controllertest.PendingPods)[0]
		f.EndPod(pod, 0)
		f.Delete("pods/"+pod, metav1.DeletePropagationBackground)
		f.Start()
		f.Expect("jobs/j", "status.[active,succeeded]", "[2,1]")

		f.Patch("jobs/j", "{spec: {suspend: true}}")
		f.ExpectNames("pods", "")
		f.Patch("jobs/j", "{spec: {suspend: false}}")
		endNextPod(f, 0)
		endNextPod(f, 0)
		f.Expect("jobs/j", "status.[succeeded,failed,ready,terminating,uncountedTerminatedPods]", "[3,0,0,{}]")
		f.Expect("jobs/j", jobOutcome, "[[Suspended,JobResumed],[SuccessCriteriaMet,CompletionsReached],[Complete,CompletionsReached]]")
		f.ExpectIdle()
		f.Sleep(time.Hour)
		f.ExpectNames("jobs", "")
		f.ExpectNames("pods", "")
	})
}

func TestAJobBacksOffAndGivesUp(t *testing.T) {
	controllertest.Run(t, "job", func(f *controllertest.Fixture) {
		createJob(f, "backoffLimit: 2")
		for _, pause := range []time.Duration{10 * time.Second, 20 * time.Second} {
			endNextPod(f, 1)
			f.Sleep(pause - 2*time.Second)
			f.Expect("jobs/j", "status.active", "")
			f.Sleep(2 * time.Second)
		}
		endNextPod(f, 1)
		f.Expect("jobs/j", "status.[failed,conditions.1.type,conditions.1.reason]", "[3,Failed,BackoffLimitExceeded]")
		f.ExpectIdle()
	})
}

func TestHowJobsEnd(t *testing.T) {
	const indexed = "completionMode: Indexed, completions: 5, parallelism: 5, "
	const onCode = "podFailurePolicy: {rules: [{action: %s, onExitCodes: {operator: In, values: [7]}}]}"
	for name, c := range map[string]struct {
		spec string
		play func(*controllertest.Fixture)
		want string // the last condition with its reason, succeeded, failed, and the indexes of both
	}{
		"deadline":   {"activeDeadlineSeconds: 60", func(f *controllertest.Fixture) { f.Sleep(time.Minute) }, "[Failed,DeadlineExceeded,1]"},
		"fatal code": {fmt.Sprintf(onCode, "FailJob"), func(f *controllertest.Fixture) { endNextPod(f, 7) }, "[Failed,PodFailurePolicy,1]"},
		"ignored code": {"backoffLimit: 0, " + fmt.Sprintf(onCode, "Ignore"), func(f *controllertest.Fixture) {
			endNextPod(f, 7)
			f.Sleep(10 * time.Second)
			endNextPod(f, 0)
		}, "[Complete,CompletionsReached,1]"},
		"work queue": {"parallelism: 2", func(f *controllertest.Fixture) {
			endNextPod(f, 0)
			endNextPod(f, 1)
		}, "[Complete,CompletionsReached,1,1]"},
		"success policy": {indexed + `successPolicy: {rules: [{succeededIndexes: "1-3", succeededCount: 2}]}`, func(f *controllertest.Fixture) {
			for _, index := range []int{3, 0, 1} {
				endIndex(f, index, 0)
			}
		}, "[Complete,SuccessPolicy,3,0,1,3]"},
		"limit per index": {indexed + "backoffLimitPerIndex: 1, " + fmt.Sprintf(onCode, "FailIndex"), func(f *controllertest.Fixture) {
			for index, code := range []int{0, 1, 0, 7, 1} {
				endIndex(f, index, code)
			}
			f.Sleep(10 * time.Second)
			endIndex(f, 1, 0)
			endIndex(f, 4, 1)
		}, "[Failed,FailedIndexes,3,4,0-2,3,4]"},
		"too many failed indexes": {indexed + "backoffLimitPerIndex: 0, maxFailedIndexes: 0", func(f *controllertest.Fixture) { endIndex(f, 2, 1) },
			"[Failed,MaxFailedIndexesExceeded,5,0-4]"},
	} {
		t.Run(name, func(t *testing.T) {
			controllertest.Run(t, "job", func(f *controllertest.Fixture) {
				createJob(f, c.spec)
				c.play(f)
				f.Settle()
				f.Expect("jobs/j", "status.[conditions.1.type,conditions.1.reason,succeeded,failed,completedIndexes,failedIndexes]", c.want)
				f.Expect("pods", "#.metadata.finalizers", "")
				f.ExpectIdle()
			})
		})
	}
}

func TestADeletedJobLetsGoOfItsPods(t *testing.T) {
	controllertest.Run(t, "job,garbagecollector", func(f *controllertest.Fixture) {
		for _, policy := range []metav1.DeletionPropagation{"Background", "Foreground", "Orphan"} {
			f.ExpectNames("pods", "")
			createJob(f, "parallelism: 2")
			f.Delete("jobs/j", policy)
			f.ExpectNames("jobs", "")
		}
		f.Expect("pods", "#.metadata.[generateName,finalizers,ownerReferences]", "[j-] [j-]")
	})
}

func TestADeletedPodCountsTowardsTheBackoff(t *testing.T) {
	controllertest.Run(t, "job", func(f *controllertest.Fixture) {
		createJob(f, "backoffLimit: 6")
		for _, pause := range []time.Duration{10 * time.Second, 20 * time.Second} {
			f.Delete("pods/"+f.PodNames(controllertest.PendingPods)[0], metav1.DeletePropagationBackground)
			f.Sleep(pause - 2*time.Second)
			f.ExpectNames("pods", "")
			f.Sleep(2 * time.Second)
		}
		f.Expect("jobs/j", "status.[active,failed]", "[1,2]")
	})
}

func TestAJobWithAFailurePolicyWaitsForADeletedPodToEnd(t *testing.T) {
	controllertest.Run(t, "job", func(f *controllertest.Fixture) {
		createJob(f, "backoffLimit: 0, podFailurePolicy: {rules: [{action: Ignore, onExitCodes: {operator: In, values: [137]}}]}")
		pod := f.PodNames(controllertest.PendingPods)[0]
		f.Delete("pods/"+pod, metav1.DeletePropagationBackground)
		f.Sleep(time.Minute)
		f.ExpectNames("pods", pod)
		f.Expect("jobs/j", "status.[terminating,conditions]", "[1]")
		f.EndPod(pod, 137)
		f.Sleep(10 * time.Second)
		f.Expect("jobs/j", "status.[active,terminating,failed,conditions]", "[1,0]")
	})
}

func TestAJobTracksThePodsThatItAdoptsAndNotThoseThatItReleases(t *testing.T) {
	controllertest.Run(t, "job", func(f *controllertest.Fixture) {
		const spec = "spec: {restartPolicy: Never, containers: [{name: c, image: a}]}"
		for _, name := range []string{"kept", "released"} {
			f.Create("pods", "{metadata: {name: %s, labels: {app: j}}, %s}", name, spec)
		}
		f.Create("jobs", `{metadata: {name: j}, spec: {parallelism: 2, completions: 2, manualSelector: true,
		  selector: {matchLabels: {app: j}}, template: {metadata: {labels: {app: j}}, %s}}}`, spec)
		f.EndPod("kept", 0)
		f.Patch("pods/released", "{metadata: {labels: {app: other}}}")
		f.Expect("pods/released", "metadata.[finalizers,ownerReferences]", "[]")
		f.Expect("jobs/j", "status.[active,succeeded]", "[1,1]")
	})
}

func TestATTLNeedsTheTimeOfTheFinalCondition(t *testing.T) {
	controllertest.Run(t, "ttl-after-finished", func(f *controllertest.Fixture) {
		createJob(f, "ttlSecondsAfterFinished: 0")
		f.Patch("jobs/j/status", `{status: {startTime: "2000-01-01T00:00:00Z", completionTime: "2000-01-01T00:00:00Z",
		  conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]}}`)
		f.ExpectNames("jobs", "j")
	})
}

func TestASuspendedJobLosesItsStartTimeSince136(t *testing.T) {
	for release, want := range map[string]string{"1.34": "2000-01-01T00:00:00Z", "1.36": ""} {
		controllertest.RunRelease(t, release, "job", func(f *controllertest.Fixture) {
			createJob(f, "parallelism: 1")
			f.Patch("jobs/j", "{spec: {suspend: true}}")
			f.Expect("jobs/j", "status.startTime", want)
		})
	}
}

func TestAJobsLastConditionsFollowTheRelease(t *testing.T) {
	for _, c := range []struct{ release, succeeded, failed string }{
		{"1.30", "[[Complete]]", "[[Failed,BackoffLimitExceeded]]"},
		{
			"1.31", "[[SuccessCriteriaMet,CompletionsReached],[Complete,CompletionsReached]]",
			"[[FailureTarget,BackoffLimitExceeded]]", // its other pod is still terminating
		},
	} {
		controllertest.RunRelease(t, c.release, "job", func(f *controllertest.Fixture) {
			createJob(f, "completions: 1")
			endNextPod(f, 0)
			f.Expect("jobs/j", jobOutcome, c.succeeded)

			f.Create("jobs", `{metadata: {name: k}, spec: {parallelism: 2, backoffLimit: 0,
			  template: {spec: {nodeName: one, restartPolicy: Never, containers: [{name: c, image: a}]}}}}`)
			endNextPod(f, 1)
			f.Expect("jobs/k", jobOutcome, c.failed)
			f.Expect("jobs/k", "status.failed", "2")
			f.ExpectIdle()
		})
	}
}

func TestPodsThatGoWithTheirJobDoNotFailIt(t *testing.T) {
	controllertest.Run(t, "job", func(f *controllertest.Fixture) {
		createJob(f, "backoffLimit: 0")
		f.Manager.Stop()
		f.Delete("jobs/j", metav1.DeletePropagationForeground)
		f.Delete("pods/"+f.PodNames(controllertest.PendingPods)[0], metav1.DeletePropagationBackground)
		f.Start()
		f.Expect("jobs/j", "status.[failed,conditions]", "[]")
		f.ExpectNames("pods", "")
	})
}

func TestATerminatingJobDoesNotStart(t *testing.T) {
	controllertest.Run(t, "job", func(f *controllertest.Fixture) {
		createJob(f, "suspend: true")
		f.Delete("jobs/j", metav1.DeletePropagationForeground)
		f.Patch("jobs/j", "{spec: {suspend: false}}")
		f.Expect("jobs/j", "status.[startTime,active]", "[]")
	})
}
