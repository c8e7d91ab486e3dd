package apps_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
)

func TestAReplicaSetAdoptsReleasesAndScales(t *testing.T) {
	controllertest.Run(t, "replicaset", func(f *controllertest.Fixture) {
		f.Create("pods", "{metadata: {name: stray, labels: {app: w}}, spec: {containers: [{name: c, image: z}]}}")
		f.CreateWorkload("replicasets", "replicas: 3, minReadySeconds: 10")
		f.Expect("pods", podImages, "a a z")
		f.MakeReady("stray")
		f.Expect("replicasets/w", "status", "{replicas:3,fullyLabeledReplicas:3,readyReplicas:1,terminatingReplicas:0,observedGeneration:1}")
		f.Sleep(10 * time.Second)
		f.Expect("replicasets/w", "status.availableReplicas", "1")

		f.Patch("replicasets/w", "{spec: {replicas: 1}}")
		f.ExpectNames("pods", "stray")
		f.Patch("pods/stray", "{metadata: {labels: {app: other}}}")
		f.Expect("pods/stray", "metadata.ownerReferences", "")
		f.Expect("pods", podImages, "a z")
		f.ExpectIdle()

		f.Patch("replicasets/w", "{spec: {replicas: 600}}")
		f.Sleep(time.Second)
		f.Expect("pods", "#", "601")
		f.Expect("events", `#(reason=="SuccessfulDelete")#|#`, "2") // so none was made twice
	})
}

func TestAReplicationControllerSaysWhyItIsShort(t *testing.T) {
	controllertest.Run(t, "replicationcontroller,resourcequota", func(f *controllertest.Fixture) {
		f.Create("resourcequotas", `{metadata: {name: q}, spec: {hard: {pods: "2"}}}`)
		f.Create("replicationcontrollers", "{metadata: {name: w}, spec: {replicas: 3, template: {metadata: {labels: {app: w}}, spec: {containers: [{name: c, image: a}]}}}}")
		f.Expect("replicationcontrollers/w", "status.[replicas,conditions.0.type,conditions.0.reason]", "[2,ReplicaFailure,FailedCreate]")
		f.ExpectEvent("FailedCreate", "exceeded quota")
		f.Delete("resourcequotas/q", metav1.DeletePropagationBackground)
		f.Sleep(time.Minute)
		f.Expect("replicationcontrollers/w", "status.[replicas,conditions]", "[3]")
	})
}

func TestAReplicaSetLeavesEndedAndMislabelledPodsAlone(t *testing.T) {
	controllertest.Run(t, "replicaset", func(f *controllertest.Fixture) {
		const pod = "{metadata: {name: %s, labels: {app: w}, ownerReferences: [%s]}, spec: {containers: [{name: c, image: z}]}}"
		f.Create("pods", pod, "ended", "")
		f.EndPod("ended", 0)
		f.CreateWorkload("replicasets", "replicas: 1")
		f.Expect("pods/ended", "metadata.ownerReferences", "")

		uid := f.Read("replicasets/w", "metadata.uid").Raw
		f.Create("pods", pod, "other-kind", "{apiVersion: apps/v1, kind: Other, name: w, controller: true, uid: "+uid+"}")
		f.Patch("replicasets/w", "{spec: {replicas: 2}}")
		f.Expect("pods", podImages, "a a z z")
	})
}
