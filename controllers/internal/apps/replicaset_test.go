package apps_test

import (
	"context"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/storage"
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

// meddler changes the ReplicaSet w just before the controllers write its status.
type meddler struct{ f *controllertest.Fixture }

func (meddler) Begin(*storage.Store) {}

func (meddler) Commit(_ context.Context, _ storage.Txn, next func() (int64, error)) (int64, error) {
	return next()
}

func (m meddler) Intercept(
	ctx context.Context, call registry.Call, next func(context.Context) registry.Result,
) registry.Result {
	if call.Subresource == "status" {
		version := m.f.Read("replicasets/w", "metadata.resourceVersion").Str
		body := m.f.Body("application/merge-patch+json", "{metadata: {annotations: {seen: %q}}}", version)
		if _, err := m.f.Registry.Patch(ctx, m.f.Request("replicasets/w"), body, metav1.PatchOptions{}); err != nil {
			m.f.Error(err)
		}
	}
	return next(ctx)
}

func TestAReplicaSetThatKeepsChangingStillGetsItsStatus(t *testing.T) {
	controllertest.Run(t, "none", func(f *controllertest.Fixture) {
		f.CreateWorkload("replicasets", "replicas: 2")
		options := controllers.Options{Names: []string{"replicaset"}}
		manager, err := controllers.Start(f.Context(), f.Registry.ForControllers(meddler{f}), options)
		f.Check(err)
		defer manager.Stop()
		f.Sleep(time.Second)
		f.Expect("replicasets/w", "status.replicas", "2")
	})
}
