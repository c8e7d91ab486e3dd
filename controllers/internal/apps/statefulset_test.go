package apps_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
)

func TestAStatefulSetKeepsOrderClaimsAndPartition(t *testing.T) {
	controllertest.Run(t, "statefulset,garbagecollector", func(f *controllertest.Fixture) {
		const images, condemned = "#.[metadata.name,spec.containers.0.image]", "#(metadata.deletionTimestamp)#.metadata.name"
		f.CreateWorkload("statefulsets", `replicas: 3, serviceName: peers, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete},
		  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]`)
		f.ExpectNames("pods", "w-0")
		f.Expect("pods/w-0", "spec.[hostname,subdomain,volumes.0.persistentVolumeClaim.claimName]", "[w-0,peers,data-w-0]")
		f.RunPods()

		f.Patch("statefulsets/w", "{spec: {updateStrategy: {rollingUpdate: {partition: 1}}}}")
		f.SetImage("statefulsets", "b")
		f.Expect("pods", images, "[w-0,a] [w-1,a] [w-2,b]")
		f.Delete("pods/w-0", metav1.DeletePropagationBackground)
		f.RunPods()
		f.Expect("pods", images, "[w-0,a] [w-1,b] [w-2,b]")
		f.Expect("statefulsets/w", "status.[readyReplicas,currentReplicas,updatedReplicas]", "[3,1,2]")
		f.ExpectIdle()

		f.Patch("statefulsets/w", "{spec: {replicas: 2, revisionHistoryLimit: 0, updateStrategy: {rollingUpdate: {partition: 0}}}}")
		f.RunPods()
		f.Expect("pods", images, "[w-0,b] [w-1,b]")
		f.Expect("controllerrevisions", "#.revision", "2")
		f.Expect("persistentvolumeclaims", condemned, "data-w-2")
		f.Delete("statefulsets/w", metav1.DeletePropagationBackground)
		f.ExpectNames("pods", "")
		f.Expect("persistentvolumeclaims", condemned, "data-w-2")
	})
}

func TestAParallelStatefulSetStartsAtOnce(t *testing.T) {
	controllertest.Run(t, "statefulset", func(f *controllertest.Fixture) {
		f.CreateWorkload("statefulsets", "replicas: 2, podManagementPolicy: Parallel, ordinals: {start: 5}, updateStrategy: {type: OnDelete}")
		f.ExpectNames("pods", "w-5 w-6")
		f.SetImage("statefulsets", "b")
		f.EndPod("w-5", 1)
		f.Expect("pods", podImages, "a b")
	})
}

func TestANegativeHistoryLimitKeepsEveryRevision(t *testing.T) {
	controllertest.Run(t, "statefulset", func(f *controllertest.Fixture) {
		f.CreateWorkload("statefulsets", "replicas: 0, revisionHistoryLimit: -1")
		f.SetImage("statefulsets", "b")
		f.SetImage("statefulsets", "c")
		f.Expect("controllerrevisions", "#.revision", "1 2 3")
	})
}

const dataTemplate = `volumeClaimTemplates: [{metadata: {name: data},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]`

func TestAStatefulSetRepairsAnAdoptedPodOrStops(t *testing.T) {
	controllertest.Run(t, "statefulset,garbagecollector", func(f *controllertest.Fixture) {
		f.CreateWorkload("statefulsets", "replicas: 1")
		f.RunPods()
		f.Patch("pods/w-0", "{metadata: {labels: {statefulset.kubernetes.io/pod-name: null}}}")
		f.Expect("pods/w-0", `metadata.labels.statefulset\.kubernetes\.io/pod-name`, "w-0")
		f.ExpectEvent("SuccessfulUpdate", "update Pod w-0")

		f.Delete("statefulsets/w", metav1.DeletePropagationOrphan)
		f.CreateWorkload("statefulsets", dataTemplate)
		f.SetImage("statefulsets", "b")
		f.ExpectEvent("FailedUpdate", "pod updates may not change")
		f.Expect("pods", podImages, "a")
		f.ExpectNames("persistentvolumeclaims", "data-w-0")
	})
}

func TestWithoutAPartitionAPodThatTheUpdateHasNotReachedReturnsAsItWas(t *testing.T) {
	controllertest.RunRelease(t, "1.34", "statefulset", func(f *controllertest.Fixture) {
		f.CreateWorkload("statefulsets", "replicas: 3, podManagementPolicy: Parallel, updateStrategy: {type: RollingUpdate}")
		f.RunPods()
		f.SetImage("statefulsets", "b")
		f.Delete("pods/w-0", metav1.DeletePropagationBackground)
		f.Expect("pods/w-0", "spec.containers.0.image", "a")
		f.RunPods()
		f.Expect("pods", podImages, "b b b")
		f.ExpectIdle()
	})
}

func TestAStatefulSetWaitsForATerminatingPVC(t *testing.T) {
	controllertest.Run(t, "statefulset", func(f *controllertest.Fixture) {
		f.CreateWorkload("statefulsets", dataTemplate)
		f.RunPods()
		f.Delete("persistentvolumeclaims/data-w-0", metav1.DeletePropagationBackground) // its finalizer holds it
		f.Delete("pods/w-0", metav1.DeletePropagationBackground)
		f.ExpectEvent("FailedCreate", "pvc data-w-0 is being deleted")
		f.ExpectNames("pods", "")
		f.Patch("persistentvolumeclaims/data-w-0", "{metadata: {finalizers: []}}")
		f.ExpectNames("pods", "w-0")
	})
}

func TestARetentionPolicyYieldsToAnotherController(t *testing.T) {
	controllertest.Run(t, "statefulset", func(f *controllertest.Fixture) {
		f.CreateWorkload("statefulsets", `persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete},
		  volumeClaimTemplates: [{metadata: {name: data, ownerReferences: [
		    {apiVersion: example.com/v1, kind: Database, name: db, uid: "1", controller: true}]},
		    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]`)
		f.Expect("persistentvolumeclaims/data-w-0", "metadata.ownerReferences.#.kind", "[Database]")
		f.Delete("pods/w-0", metav1.DeletePropagationBackground)
		f.ExpectEvent("ConflictingController", "data-w-0")
	})
}

func TestAStatefulSetOfBillionsStartsWithOnePod(t *testing.T) {
	controllertest.Run(t, "statefulset", func(f *controllertest.Fixture) {
		f.CreateWorkload("statefulsets", "replicas: 2000000000, minReadySeconds: 5")
		f.MakeReady("w-0")
		f.ExpectNames("pods", "w-0")
		f.Sleep(6 * time.Second)
		f.ExpectNames("pods", "w-0 w-1")
	})
}

func TestAStatefulSetKeepsARevisionThatItNoLongerSelects(t *testing.T) {
	controllertest.Run(t, "statefulset", func(f *controllertest.Fixture) {
		f.CreateWorkload("statefulsets", "replicas: 1")
		f.Patch("controllerrevisions/"+f.Read("statefulsets/w", "status.updateRevision").Str, "{metadata: {labels: null}}")
		f.Expect("controllerrevisions", "#.metadata.ownerReferences.0.name", "w")
		f.ExpectIdle()
	})
}
