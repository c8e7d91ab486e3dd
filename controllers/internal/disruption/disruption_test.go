package disruption_test

import (
	"testing"
	"time"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
)

func TestAPodDisruptionBudgetCountsItsPodsAndEvictions(t *testing.T) {
	controllertest.Run(t, "deployment,replicaset,disruption", func(f *controllertest.Fixture) {
		const status = "status.[expectedPods,desiredHealthy,currentHealthy,disruptionsAllowed,conditions.0.reason]"
		f.CreateWorkload("deployments", "replicas: 4")
		f.Create("poddisruptionbudgets", "{metadata: {name: b}, spec: {maxUnavailable: 20%%, selector: {matchLabels: {app: w}}}}")
		f.RunPods()
		f.Expect("poddisruptionbudgets/b", status, "[4,3,4,1,SufficientPods]")
		victim := f.PodNames(`status.phase=="Running"`)[0]
		f.Create("pods/"+victim+"/eviction", "{apiVersion: policy/v1, kind: Eviction, metadata: {name: %s}}", victim)
		f.Expect("poddisruptionbudgets/b", status, "[4,3,3,0,InsufficientPods]")
		f.RunPods()
		f.Expect("poddisruptionbudgets/b", "status.[disruptionsAllowed,disruptedPods]", "[1]")
		f.ExpectIdle()
	})
}

func TestAnOwnerOfTheSameNameIsNoOwner(t *testing.T) {
	controllertest.Run(t, "disruption", func(f *controllertest.Fixture) {
		f.CreateWorkload("replicasets", "replicas: 1")
		for _, name := range []string{"a", "b"} {
			f.Create("poddisruptionbudgets", "{metadata: {name: %s}, spec: {maxUnavailable: 1, selector: {}}}", name)
		}
		f.Create("pods", `{metadata: {name: p, ownerReferences: [
		  {apiVersion: apps/v1, kind: ReplicaSet, name: w, uid: "1", controller: true}]}, spec: {containers: [{name: c, image: a}]}}`)
		f.Expect("poddisruptionbudgets", "#.status.conditions.0.reason", "SyncFailed SyncFailed")
		f.ExpectEvent("MultiplePodDisruptionBudgets", "matches multiple")
	})
}

func TestADisruptionThatNeverCameIsTakenBack(t *testing.T) {
	controllertest.Run(t, "disruption", func(f *controllertest.Fixture) {
		f.Create("pods", "{metadata: {name: p}, spec: {containers: [{name: c, image: a}]}}")
		f.Patch("pods/p/status", `{status: {conditions: [
		  {type: DisruptionTarget, status: "True", lastTransitionTime: "2000-01-01T00:00:00Z"}]}}`)
		f.Sleep(time.Minute)
		f.Expect("pods/p", "status.conditions.0.status", "True")
		f.Sleep(time.Minute)
		f.Expect("pods/p", "status.conditions.0.status", "False")
	})
}
