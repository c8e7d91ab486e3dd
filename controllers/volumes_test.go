package controllers_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	claimOfSize  = `{metadata: {name: %s}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: %s}}, %s}}`
	volumeOfSize = `{metadata: {name: %s}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: %s}, hostPath: {path: /a}, %s}}`
	mountsData   = "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]"
)

func TestAClaimIsProvisionedGrownProtectedAndReclaimed(t *testing.T) {
	onNodes(t, 1, "persistentvolume-binder,volume-protection,simulated-provisioner,ephemeral-volume", func(s *stage) {
		s.createPod("db", "db", "", mountsData)
		s.expect("pods/db", placement, `[0/1 nodes are available: persistentvolumeclaim \data\ not found.]`)
		s.create("persistentvolumeclaims", claimOfSize, "data", "1Gi", "")
		s.expect("pods/db", podState, "[Running,True]")
		s.patch("persistentvolumeclaims/data", `{spec: {resources: {requests: {storage: 2Gi}}}}`)
		s.expect("persistentvolumeclaims/data", "[spec.storageClassName,status.phase,status.capacity.storage]", "[standard,Bound,2Gi]")

		s.delete("persistentvolumeclaims/data", metav1.DeletePropagationBackground)
		s.expect("persistentvolumes", "#.[status.phase,spec.capacity.storage]", "[Bound,2Gi]")
		s.delete("pods/db", metav1.DeletePropagationBackground)
		s.expectNames("persistentvolumeclaims", "")
		s.expectNames("persistentvolumes", "")

		s.createPod("db", "db", "", "volumes: [{name: v, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}]")
		s.expect("pods/db", podState, "[Running,True]")
		s.expectNames("persistentvolumeclaims", "db-v")
	})
}

func TestClaimsTakeTheSmallestVolumeThatFits(t *testing.T) {
	onStage(t, "persistentvolume-binder,volume-protection", func(s *stage) {
		const volumes = "#.[metadata.name,status.phase,spec.claimRef.name]"
		s.create("persistentvolumes", volumeOfSize, "small", "1Gi", "")
		s.create("persistentvolumes", volumeOfSize, "medium", "5Gi", "persistentVolumeReclaimPolicy: Recycle")
		s.create("persistentvolumes", volumeOfSize, "large", "9Gi", "")
		for _, name := range []string{"a", "b", "c"} {
			s.create("persistentvolumeclaims", claimOfSize, name, "2Gi", "")
		}
		s.expect("persistentvolumes", volumes, "[large,Bound,b] [medium,Bound,a] [small,Available]")
		s.expectEvent("FailedBinding", "no persistent volumes available")
		s.delete("persistentvolumeclaims/b", metav1.DeletePropagationBackground)
		s.delete("persistentvolumeclaims/a", metav1.DeletePropagationBackground)
		s.expect("persistentvolumes", volumes, "[large,Released,b] [medium,Bound,c] [small,Available]")
		s.expectIdle()

		s.delete("persistentvolumes/medium", metav1.DeletePropagationBackground)
		s.expect("persistentvolumeclaims/c", "status.phase", "Bound")
		s.patch("persistentvolumes/medium", `{metadata: {finalizers: null}}`)
		s.expect("persistentvolumeclaims/c", "status.phase", "Lost")
	})
}

func TestALocalVolumeWaitsForItsPodAndDrawsIt(t *testing.T) {
	onNodes(t, 3, "persistentvolume-binder", func(s *stage) {
		s.create("storageclasses", `{metadata: {name: local}, provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}`)
		s.create("persistentvolumes", volumeOfSize, "disk", "1Gi", `storageClassName: local,
			nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [sim-node-2]}]}]}}`)
		s.create("persistentvolumeclaims", claimOfSize, "data", "1Gi", "storageClassName: local")
		s.expect("persistentvolumeclaims/data", "status.phase", "Pending")
		s.createPod("db", "db", "", mountsData)
		s.expect("pods/db", placement, "[sim-node-2]")
		s.expect("persistentvolumeclaims/data", "spec.volumeName", "disk")
	})
}

func TestAClaimThatAsksForNoClassByAnnotationGetsNone(t *testing.T) {
	onStage(t, "persistentvolume-binder,simulated-provisioner", func(s *stage) {
		s.create("persistentvolumeclaims", claimOfSize, `data, annotations: {volume.beta.kubernetes.io/storage-class: ""}`, "1Gi", "")
		s.expectEvent("FailedBinding", "no storage class is set")
	})
}
