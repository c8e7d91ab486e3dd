package volumes_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
)

const (
	claimOfSize  = `{metadata: {name: %s}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: %s}}, %s}}`
	volumeOfSize = `{metadata: {name: %s}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: %s}, hostPath: {path: /a}, %s}}`
	mountsData   = "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]"
)

func TestAClaimIsProvisionedGrownProtectedAndReclaimed(t *testing.T) {
	controllertest.RunOnNodes(t, 1, "persistentvolume-binder,volume-protection,simulated-provisioner,ephemeral-volume", func(f *controllertest.Fixture) {
		f.CreatePod("db", "db", "", mountsData)
		f.ExpectEvent("FailedScheduling", `0/1 nodes are available: persistentvolumeclaim \"data\" not found.`)
		f.Create("persistentvolumeclaims", claimOfSize, "data", "1Gi", "")
		f.Expect("pods/db", controllertest.PodState, "[Running,True]")
		f.Patch("persistentvolumeclaims/data", `{spec: {resources: {requests: {storage: 2Gi}}}}`)
		f.Expect("persistentvolumeclaims/data", "[spec.storageClassName,status.phase,status.capacity.storage]", "[standard,Bound,2Gi]")

		f.Delete("persistentvolumeclaims/data", metav1.DeletePropagationBackground)
		f.Expect("persistentvolumes", "#.[status.phase,spec.capacity.storage]", "[Bound,2Gi]")
		f.Delete("pods/db", metav1.DeletePropagationBackground)
		f.ExpectNames("persistentvolumeclaims", "")
		f.ExpectNames("persistentvolumes", "")

		f.CreatePod("db", "db", "", "volumes: [{name: v, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}]")
		f.Expect("pods/db", controllertest.PodState, "[Running,True]")
		f.ExpectNames("persistentvolumeclaims", "db-v")
	})
}

func TestClaimsTakeTheSmallestVolumeThatFits(t *testing.T) {
	controllertest.Run(t, "persistentvolume-binder,volume-protection", func(f *controllertest.Fixture) {
		const volumes = "#.[metadata.name,status.phase,spec.claimRef.name]"
		f.Create("persistentvolumes", volumeOfSize, "small", "1Gi", "")
		f.Create("persistentvolumes", volumeOfSize, "medium", "5Gi", "persistentVolumeReclaimPolicy: Recycle")
		f.Create("persistentvolumes", volumeOfSize, "large", "9Gi", "")
		for _, name := range []string{"a", "b", "c"} {
			f.Create("persistentvolumeclaims", claimOfSize, name, "2Gi", "")
		}
		f.Expect("persistentvolumes", volumes, "[large,Bound,b] [medium,Bound,a] [small,Available]")
		f.ExpectEvent("FailedBinding", "no persistent volumes available")
		f.Delete("persistentvolumeclaims/b", metav1.DeletePropagationBackground)
		f.Delete("persistentvolumeclaims/a", metav1.DeletePropagationBackground)
		f.Expect("persistentvolumes", volumes, "[large,Released,b] [medium,Bound,c] [small,Available]")
		f.ExpectIdle()

		f.Delete("persistentvolumes/medium", metav1.DeletePropagationBackground)
		f.Expect("persistentvolumeclaims/c", "status.phase", "Bound")
		f.Patch("persistentvolumes/medium", `{metadata: {finalizers: null}}`)
		f.Expect("persistentvolumeclaims/c", "status.phase", "Lost")
	})
}

func TestALocalVolumeWaitsForItsPodAndDrawsIt(t *testing.T) {
	controllertest.RunOnNodes(t, 3, "persistentvolume-binder", func(f *controllertest.Fixture) {
		f.Create("storageclasses", `{metadata: {name: local}, provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}`)
		f.Create("persistentvolumes", volumeOfSize, "disk", "1Gi", `storageClassName: local,
			nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [sim-node-2]}]}]}}`)
		f.Create("persistentvolumeclaims", claimOfSize, "data", "1Gi", "storageClassName: local")
		f.Expect("persistentvolumeclaims/data", "status.phase", "Pending")
		f.CreatePod("db", "db", "", mountsData)
		f.Expect("pods/db", controllertest.Placement, "[sim-node-2]")
		f.Expect("persistentvolumeclaims/data", "spec.volumeName", "disk")
	})
}

func TestAClaimThatAsksForNoClassByAnnotationGetsNone(t *testing.T) {
	controllertest.Run(t, "persistentvolume-binder,simulated-provisioner", func(f *controllertest.Fixture) {
		f.Create("persistentvolumeclaims", claimOfSize, `data, annotations: {volume.beta.kubernetes.io/storage-class: ""}`, "1Gi", "")
		f.ExpectEvent("FailedBinding", "no storage class is set")
	})
}

func TestTerminatingClaimsAndPodsAreNotGone(t *testing.T) {
	controllertest.Run(t, "persistentvolume-binder,volume-protection", func(f *controllertest.Fixture) {
		f.Create("persistentvolumeclaims", claimOfSize, "data", "1Gi", "")
		f.Patch("persistentvolumeclaims/data", "{metadata: {finalizers: null}}")
		f.Expect("persistentvolumeclaims/data", "metadata.finalizers", "[kubernetes.io/pvc-protection]")
		f.CreatePod("db, finalizers: [example.com/hold]", "db", "", "nodeName: one, terminationGracePeriodSeconds: 0, "+mountsData)
		f.Delete("pods/db", metav1.DeletePropagationBackground)
		f.Delete("persistentvolumeclaims/data", metav1.DeletePropagationBackground)
		f.Create("persistentvolumes", volumeOfSize, "late", "1Gi", "")
		f.Expect("persistentvolumeclaims/data", "status.phase", "Bound")
		f.Patch("persistentvolumes/late", "{spec: {accessModes: [ReadWriteOnce, ReadOnlyMany]}}")
		f.Expect("persistentvolumeclaims/data", "status.accessModes.#", "2")
		f.ExpectIdle()
		f.Patch("pods/db", "{metadata: {finalizers: null}}")
		f.ExpectNames("persistentvolumeclaims", "")
	})
}

func TestTheBinderSaysWhatItWaitsForAndWhatFailed(t *testing.T) {
	controllertest.Run(t, "persistentvolume-binder", func(f *controllertest.Fixture) {
		f.Create("storageclasses", "{metadata: {name: late}, provisioner: a.test/b, volumeBindingMode: WaitForFirstConsumer}")
		f.Create("persistentvolumeclaims", claimOfSize, "data", "1Gi", "storageClassName: late")
		f.CreatePod("db", "db", "", mountsData)
		f.ExpectEvent("WaitForPodScheduled", "waiting for pod db to be scheduled")

		f.Create("persistentvolumeclaims", claimOfSize, `lost, annotations: {pv.kubernetes.io/bind-completed: "yes"}`, "1Gi", "")
		f.ExpectEvent("ClaimLost", "Bound claim has lost reference to PersistentVolume.")

		for name, source := range map[string]string{
			"nfs": "nfs: {server: a.test, path: /a}", "mnt": "hostPath: {path: /mnt/a}", "tmp": "hostPath: {path: /tmp/a}",
		} {
			f.Create("persistentvolumes", `{metadata: {name: %s}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi},
				persistentVolumeReclaimPolicy: Delete, claimRef: {namespace: default, name: %[1]s}, %s}}`, name, source)
			f.Create("persistentvolumeclaims", claimOfSize, name, "2Gi", "volumeName: "+name)
			f.Delete("persistentvolumeclaims/"+name, metav1.DeletePropagationBackground)
			f.Patch("persistentvolumeclaims/"+name, "{metadata: {finalizers: null}}")
		}
		f.ExpectEvent("ExternalExpanding", "waiting for an external controller to expand this PVC")
		f.Expect("persistentvolumes", "#.[metadata.name,status.phase,metadata.deletionGracePeriodSeconds]", "[mnt,Failed] [nfs,Failed] [tmp,Released,0]")
		f.ExpectEvent("VolumeFailedDelete", "no deletable volume plugin matched")
	})
}

func TestABoundClaimIsLostOnceItsVolumeDropsItsUID(t *testing.T) {
	controllertest.Run(t, "persistentvolume-binder", func(f *controllertest.Fixture) {
		f.Create("persistentvolumes", volumeOfSize, "disk", "1Gi", "")
		f.Create("persistentvolumeclaims", claimOfSize, "data", "1Gi", "")
		f.Patch("persistentvolumes/disk", "{spec: {claimRef: {uid: null}}}")
		f.Expect("persistentvolumes/disk", "status.phase", "Available")
		f.Expect("persistentvolumeclaims/data", "status.phase", "Lost")
		f.ExpectIdle()
	})
}
