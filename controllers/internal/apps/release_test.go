package apps_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
)

// restore loads a workload as from a dump, which keeps the fields of closed feature gates.
func restore(f *controllertest.Fixture, resource, spec string) {
	f.Helper()
	request := f.Request(resource)
	request.Restore = true
	_, err := f.Registry.Create(f.Context(), request, f.Body("", `{metadata: {name: w}, spec: {
	  selector: {matchLabels: {app: w}}, template: {metadata: {labels: {app: w}}, spec: {os: {name: linux},
	    containers: [{name: c, image: a, lifecycle: {stopSignal: SIGUSR1}}]}}, %s}}`, spec), metav1.CreateOptions{})
	f.Check(err)
	f.Settle()
}

func TestAWorkloadWithADisabledFieldSettles(t *testing.T) {
	for resource, history := range map[string]string{
		"deployments": "replicasets", "statefulsets": "controllerrevisions", "daemonsets": "controllerrevisions",
	} {
		controllertest.RunRelease(t, "1.34", "deployment,replicaset,statefulset,daemonset", func(f *controllertest.Fixture) {
			f.Create("nodes", "{metadata: {name: n1}}")
			f.Patch("nodes/n1", "{spec: {taints: []}}")
			restore(f, resource, "minReadySeconds: 0")
			f.RunPods()
			f.Patch(resource+"/w", "{spec: {template: {metadata: {annotations: {restarted: once}}}}}")
			f.RunPods()
			f.Expect(resource+"/w", "spec.template.spec.containers.0.lifecycle", "{stopSignal:SIGUSR1}")
			f.Expect("pods", "#.[metadata.annotations.restarted,spec.containers.0.lifecycle]", "[once]")
			f.Expect(history, "#", "2")
			f.ExpectIdle()
		})
	}
}

func TestAReplicaSetWhoseTemplateWasEditedIsReplaced(t *testing.T) {
	controllertest.Run(t, "deployment", func(f *controllertest.Fixture) {
		f.CreateWorkload("deployments", "replicas: 0")
		f.Patch("replicasets/"+f.Read("replicasets", "0.metadata.name").Str, "{spec: {template: {spec: {hostname: edited}}}}")
		f.Expect("replicasets", "#", "2")
		f.Expect("deployments/w", "status.collisionCount", "1")
	})
}

func TestTerminatingReplicasFollowTheRelease(t *testing.T) {
	for release, want := range map[string]string{"1.32": "", "1.34": "", "1.35": "1"} {
		controllertest.RunRelease(t, release, "deployment,replicaset", func(f *controllertest.Fixture) {
			f.CreateWorkload("deployments", "replicas: 1")
			pod := "pods/" + f.PodNames(controllertest.PendingPods)[0]
			f.Patch(pod, "{metadata: {finalizers: [example.com/hold]}}")
			f.Delete(pod, metav1.DeletePropagationBackground)
			f.Expect("deployments/w", "status.terminatingReplicas", want)
			f.RunPods()
			f.ExpectIdle()
		})
	}
}

func TestAStatefulSetsMaxUnavailableFollowsTheRelease(t *testing.T) {
	for release, want := range map[string]string{"1.34": "a a a b", "1.37": "a a b b"} {
		controllertest.RunRelease(t, release, "statefulset", func(f *controllertest.Fixture) {
			restore(f, "statefulsets", "replicas: 4, podManagementPolicy: Parallel, updateStrategy: {rollingUpdate: {maxUnavailable: 2}}")
			f.RunPods()
			f.SetImage("statefulsets", "b")
			f.Expect("pods", podImages, want)
		})
	}
}
