package scheduler_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
)

const (
	twoCPUs     = "resources: {requests: {cpu: 2}}"
	terminating = "#(metadata.deletionTimestamp)#.metadata.name"
)

func addPriorities(f *controllertest.Fixture) {
	f.Create("priorityclasses", `{metadata: {name: mid}, value: 5}`)
	f.Create("priorityclasses", `{metadata: {name: high}, value: 10}`)
	f.Create("priorityclasses", `{metadata: {name: polite}, value: 10, preemptionPolicy: Never}`)
}

func TestPreemptionSparesABudgetAndKeepsTheRoomThatItMakes(t *testing.T) {
	controllertest.Run(t, "scheduler", func(f *controllertest.Fixture) {
		addNodes(f, "a1", "b1")
		addPriorities(f)
		f.CreatePod("guarded-1", "guarded", twoCPUs, "nodeName: a1")
		f.CreatePod("guarded-2", "guarded", twoCPUs, "nodeName: a1")
		f.CreatePod("old", "free", twoCPUs, "nodeName: b1, priorityClassName: mid")
		f.CreatePod("young", "free", twoCPUs, "nodeName: b1, priorityClassName: mid")
		f.Patch("pods/old/status", `{status: {startTime: "1999-01-01T00:00:00Z"}}`)
		f.Create("poddisruptionbudgets", `{metadata: {name: b}, spec: {minAvailable: 2, selector: {matchLabels: {app: guarded}}}}`)

		f.CreatePod("polite", "web", "resources: {requests: {cpu: 3}}", "priorityClassName: polite")
		f.ExpectEvent("FailedScheduling", "preemption: not eligible due to preemptionPolicy=Never.")
		f.CreatePod("urgent", "web", "resources: {requests: {cpu: 1}}", "priorityClassName: high")
		f.Expect("pods", terminating, "young")
		f.Expect("pods/young", "status.conditions.#.[type,reason]", "[[DisruptionTarget,PreemptionByScheduler]]")
		f.Expect("events", `#(reason=="Preempted")#.[action,related.name,involvedObject.name]`, "[Preempting,urgent,young]")
		f.Expect("pods/urgent", "status.nominatedNodeName", "b1")

		f.Manager.Stop()
		f.Start()
		f.ExpectEvent("FailedScheduling", "not eligible due to a terminating pod on the nominated node.")
		f.CreatePod("opportunist", "web", twoCPUs, "")
		_, err := f.Registry.Delete(f.Context(), f.Request("pods/young"), *metav1.NewDeleteOptions(0))
		f.Check(err)
		f.Settle()
		f.Expect("pods", `#(metadata.labels.app=="web")#.[metadata.name,spec.nodeName]`, "[opportunist] [polite] [urgent,b1]")
		f.Expect("pods", terminating, "")

		// A budget is a preference: it yields when nothing else helps.
		f.CreatePod("huge", "web", "resources: {requests: {cpu: 4}}", "priorityClassName: high")
		f.Expect("pods", terminating, "guarded-1 guarded-2")
	})
}

func TestPreemptorsTogetherTakeNoMoreThanTheyNeed(t *testing.T) {
	controllertest.RunOnNodes(t, 3, "replicaset", func(f *controllertest.Fixture) {
		addPriorities(f)
		const set = `{metadata: {name: %[1]s}, spec: {replicas: %[2]d, selector: {matchLabels: {app: %[1]s}}, template: {
			metadata: {labels: {app: %[1]s}},
			spec: {priorityClassName: %[1]s, containers: [{name: c, image: a, resources: {requests: {cpu: 8}}}]}}}}`
		f.Create("replicasets", set, "mid", 12)
		f.Create("replicasets", set, "high", 5)
		f.Expect("replicasets", "#.[metadata.name,status.readyReplicas]", "[high,5] [mid,7]")
		f.Expect("events", `#(reason=="Preempted")#.involvedObject.uid|#`, "5")
	})
}

func TestPreemptionRemovesAPodThatAnAntiAffinityForbids(t *testing.T) {
	controllertest.RunOnNodes(t, 1, "", func(f *controllertest.Fixture) {
		addPriorities(f)
		f.CreatePod("bystander", "other", "", "")
		f.CreatePod("loner", "db", "", podRule("podAntiAffinity", "web"))
		f.CreatePod("urgent", "web", "", "priorityClassName: high")
		f.Expect("pods", "#.[metadata.name,status.phase]", "[bystander,Running] [urgent,Running]")
	})
}
