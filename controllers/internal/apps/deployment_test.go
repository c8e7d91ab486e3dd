package apps_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
)

const (
	podImages      = "#.spec.containers.0.image"
	setSizes       = "#.[spec.template.spec.containers.0.image,spec.replicas]"
	progressReason = `status.conditions.#(type=="Progressing").reason`
)

// staysWithin returns a check on the number of ready pods and of all pods.
func staysWithin(f *controllertest.Fixture, leastReady, most int) func() {
	return func() {
		if ready, all := len(f.PodNames(`status.phase=="Running"`)), int(f.Read("pods", "#").Int()); ready < leastReady || all > most {
			f.Errorf("%d of %d pods are ready; want at least %d of at most %d", ready, all, leastReady, most)
		}
	}
}

func TestADeploymentRollsAndRollsBack(t *testing.T) {
	controllertest.Run(t, "deployment,replicaset,garbagecollector", func(f *controllertest.Fixture) {
		const revisions = `#.[spec.template.spec.containers.0.image,metadata.annotations.deployment\.kubernetes\.io/revision]`
		f.CreateWorkload("deployments", "replicas: 4, revisionHistoryLimit: 1")
		f.RunPods()
		f.Expect("deployments/w", "status.conditions.#.reason", "[MinimumReplicasAvailable,NewReplicaSetAvailable]")

		f.SetImage("deployments", "b")
		f.Expect("replicasets", setSizes, "[a,3] [b,2]")
		f.RunPods(staysWithin(f, 3, 5))
		f.Expect("pods", podImages, "b b b b")
		f.SetImage("deployments", "a")
		f.RunPods(staysWithin(f, 3, 5))
		f.Expect("replicasets", revisions, "[a,3] [b,2]")
		f.Expect("deployments/w", "metadata.annotations", "{deployment.kubernetes.io/revision:3}")
		f.ExpectEvent("ScalingReplicaSet", "from 1 to 0")

		f.Patch("deployments/w", "{spec: {paused: true, replicas: 2}}")
		f.SetImage("deployments", "c")
		f.Expect("replicasets", setSizes, "[a,2]")
		f.Expect("deployments/w", progressReason, "DeploymentPaused")
		f.ExpectIdle()
		f.Patch("deployments/w", "{spec: {paused: false}}")
		f.RunPods(staysWithin(f, 2, 3))
		f.Expect("replicasets", revisions, "[a,3] [c,4]")
		f.ExpectIdle()

		f.Delete("deployments/w", metav1.DeletePropagationForeground)
		f.ExpectNames("deployments", "")
		f.ExpectNames("pods", "")
	})
}

func TestAStuckDeploymentScalesInProportionAndTimesOut(t *testing.T) {
	controllertest.Run(t, "deployment,replicaset", func(f *controllertest.Fixture) {
		f.CreateWorkload("deployments", "replicas: 10, strategy: {rollingUpdate: {maxSurge: 3, maxUnavailable: 2}}")
		f.RunPods()
		f.SetImage("deployments", "b")
		f.Expect("replicasets", setSizes, "[a,8] [b,5]")
		f.Patch("deployments/w", "{spec: {replicas: 15}}")
		f.Expect("replicasets", setSizes, "[a,11] [b,7]")
		f.Sleep(598 * time.Second)
		f.Expect("deployments/w", progressReason, "ReplicaSetUpdated")
		f.Sleep(3 * time.Second)
		f.Expect("deployments/w", progressReason, "ProgressDeadlineExceeded")
		f.ExpectIdle()
		f.RunPods()
		f.Expect("deployments/w", progressReason, "NewReplicaSetAvailable")
	})
}

func TestRecreateWaitsForTerminatingPods(t *testing.T) {
	controllertest.Run(t, "deployment,replicaset", func(f *controllertest.Fixture) {
		f.CreateWorkload("deployments", "strategy: {type: Recreate}")
		old := "pods/" + f.PodNames(controllertest.PendingPods)[0]
		f.Patch(old, "{metadata: {finalizers: [example.com/hold]}}")
		f.SetImage("deployments", "b")
		f.Expect("replicasets", setSizes, "[a,0]")
		f.Patch(old, "{metadata: {finalizers: []}}")
		f.Expect("pods", podImages, "b")
	})
}

func TestTheRollbackAnnotation(t *testing.T) {
	controllertest.Run(t, "deployment,replicaset", func(f *controllertest.Fixture) {
		const state = "[spec.template.spec.containers.0.image,metadata.annotations]"
		rollBackTo := func(revision string) {
			f.Patch("deployments/w", "{metadata: {annotations: {deprecated.deployment.rollback.to: %q}}}", revision)
		}
		f.CreateWorkload("deployments", "replicas: 0")
		rollBackTo("0")
		f.ExpectEvent("DeploymentRollbackRevisionNotFound", "last revision")
		f.SetImage("deployments", "b")
		f.Patch("deployments/w", "{metadata: {annotations: {cause: b}}}")
		rollBackTo("2")
		f.ExpectEvent("DeploymentRollbackTemplateUnchanged", "same template")
		rollBackTo("1")
		f.Expect("deployments/w", state, "[a,{deployment.kubernetes.io/revision:3}]")
		rollBackTo("0")
		f.Expect("deployments/w", state, "[b,{cause:b,deployment.kubernetes.io/revision:4}]")
		f.ExpectEvent("DeploymentRollback", "to revision 2")
		f.ExpectIdle()
	})
}

func TestANewReplicaSetStartsWithNoUpdatedPods(t *testing.T) {
	controllertest.Run(t, "deployment,replicaset", func(f *controllertest.Fixture) {
		f.CreateWorkload("deployments", "replicas: 3")
		for _, image := range []string{"b", "c", "d"} {
			f.RunPods()
			f.SetImage("deployments", image)
			f.Expect("deployments/w", `status.[updatedReplicas,conditions.#(type=="Progressing").reason]`, "[1,ReplicaSetUpdated]")
		}
	})
}

func TestADeploymentKnowsItsReplicaSetsByUIDAlone(t *testing.T) {
	controllertest.Run(t, "deployment", func(f *controllertest.Fixture) {
		f.CreateWorkload("deployments", "replicas: 0")
		f.Create("replicasets", `{metadata: {name: old, labels: {app: w},
		  ownerReferences: [{apiVersion: apps/v1, kind: Other, name: w, uid: %s, controller: true}]},
		  spec: {selector: {matchLabels: {app: b}},
		  template: {metadata: {labels: {app: b}}, spec: {containers: [{name: c, image: a}]}}}}`,
			f.Read("deployments/w", "metadata.uid").Raw)
		f.Patch("deployments/w", "{metadata: {labels: {wake: up}}}")
		f.Expect("replicasets/old", "spec.replicas", "0")
	})
}
