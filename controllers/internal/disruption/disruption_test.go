package disruption_test

import (
	"testing"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
)

func TestABudgetCountsItsPodsAndEvictions(t *testing.T) {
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
