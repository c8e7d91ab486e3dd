package scheduler_test

import (
	"testing"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
)

const (
	pvc   = `{metadata: {name: %s}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, storageClassName: %s}}`
	pv    = `{metadata: {name: %s}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, csi: {driver: d.test, volumeHandle: h}, %s}}`
	class = `{metadata: {name: %s}, provisioner: %s, volumeBindingMode: WaitForFirstConsumer}`
	inB   = `{nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [b]}]}]}`
)

func mounts(pvcs ...string) string {
	volumes := "volumes: ["
	for _, name := range pvcs {
		volumes += "{name: " + name + ", persistentVolumeClaim: {claimName: " + name + "}},"
	}
	return volumes + "]"
}

func TestPodsThatWaitForZonalVolumesKeepTheirPlaces(t *testing.T) {
	controllertest.Run(t, "scheduler,persistentvolume-binder,simulated-provisioner", func(f *controllertest.Fixture) {
		addNodes(f, "a1", "b1", "c1")
		f.Create("storageclasses", class, "ebs", "ebs.csi.aws.com")
		for _, name := range []string{"p", "q", "r"} {
			f.Create("persistentvolumeclaims", pvc, name, "ebs")
			f.CreatePod(name, "web", "", mounts(name)+", "+spread(hardSpread))
		}
		f.Expect("pods", "#.spec.nodeName", "")
		f.ExpectEvent("ExternalProvisioning", "kubectl label storageclass ebs mini-apiserver.io/simulated=true")
		f.Patch("storageclasses/ebs", `{metadata: {labels: {mini-apiserver.io/simulated: "true"}}}`)
		f.Expect("pods", "#.spec.nodeName", "a1 b1 c1")

		f.Patch("nodes/"+f.Read("pods/p", "spec.nodeName").Str, `{spec: {unschedulable: true}}`)
		f.CreatePod("again", "db", "", mounts("p"))
		f.ExpectEvent("FailedScheduling", "2 node(s) didn't match PersistentVolume's node affinity")
	})
}

func TestEachClaimNeedsAVolumeOfItsOwn(t *testing.T) {
	controllertest.Run(t, "scheduler,persistentvolume-binder", func(f *controllertest.Fixture) {
		addNodes(f, "a1", "b1")
		f.Create("storageclasses", class, "local", "kubernetes.io/no-provisioner")
		f.Create("persistentvolumes", pv, "one", "storageClassName: local, nodeAffinity: {required: "+inB+"}")
		f.Create("persistentvolumeclaims", pvc, "p", "local")
		f.Create("persistentvolumeclaims", pvc, "q", "local")
		f.CreatePod("db", "db", "", mounts("p", "q"))
		f.ExpectEvent("FailedScheduling", "2 node(s) didn't find available persistent volumes to bind")
		f.Expect("persistentvolumes/one", "status.phase", "Available")
		f.Create("persistentvolumes", pv, "two", "storageClassName: local")
		f.Expect("pods/db", "spec.nodeName", "b1")
	})
}

func TestStorageLimitsKeepAPodAway(t *testing.T) {
	controllertest.Run(t, "scheduler,persistentvolume-binder", func(f *controllertest.Fixture) {
		addNodes(f, "a1", "b1")
		f.Create("csidrivers", `{metadata: {name: d.test}, spec: {storageCapacity: true}}`)
		f.Create("storageclasses", class, "scarce", "d.test")
		f.Create("persistentvolumeclaims", pvc, "p", "scarce")
		f.CreatePod("new", "db", "", mounts("p"))
		f.ExpectEvent("FailedScheduling", "2 node(s) did not have enough free storage")
		f.ExpectEvent("FailedScheduling", "kubectl label storageclass scarce")
		f.Create("csistoragecapacities", `{metadata: {name: c}, storageClassName: scarce, capacity: 1Gi,
			nodeTopology: {matchLabels: {topology.kubernetes.io/zone: b}}}`)
		f.Expect("persistentvolumeclaims/p", `metadata.annotations.volume\.kubernetes\.io/selected-node`, "b1")

		f.Create("csinodes", `{metadata: {name: b1}, spec: {drivers: [{name: d.test, nodeID: b1, allocatable: {count: 1}}]}}`)
		f.Create("persistentvolumes", pv, "zonal, labels: {failure-domain.beta.kubernetes.io/zone: b__c}", "storageClassName: old")
		f.Create("persistentvolumeclaims", pvc, "q", "old")
		f.CreatePod("zonal", "db", "", mounts("q"))
		f.ExpectEvent("FailedScheduling", "1 node(s) exceed max volume count, 1 node(s) had no available volume zone")

		for _, name := range []string{"d1", "d2", "d3"} {
			f.CreatePod(name, "db", "", `volumes: [{name: d, iscsi: {targetPortal: "a:1", iqn: "iqn.2001-04.com.example:s", lun: 0}}]`)
		}
		f.ExpectEvent("FailedScheduling", "2 node(s) had no available disk")
	})
}

func TestAPodWaitsForItsResourceClaim(t *testing.T) {
	controllertest.Run(t, "scheduler", func(f *controllertest.Fixture) {
		addNodes(f, "a1", "b1")
		f.CreatePod("gpu", "web", "", "resourceClaims: [{name: r, resourceClaimName: card}]")
		f.ExpectEvent("FailedScheduling", `default/card\". Nothing here allocates`)
		f.Create("resourceclaims", `{metadata: {name: card}, spec: {devices: {requests: [{name: r, exactly: {deviceClassName: c}}]}}}`)
		f.ExpectEvent("FailedScheduling", "2 cannot allocate all claims")
		f.Patch("resourceclaims/card/status", `{status: {allocation: {nodeSelector: %s,
			devices: {results: [{request: r, driver: d.test, pool: p, device: d}]}}}}`, inB)
		f.Expect("pods/gpu", "spec.nodeName", "b1")
		f.Expect("resourceclaims/card", "status.reservedFor.#.name", "[gpu]")
	})
}

func TestAnyPodFitsAndAnyClaimIsMetOnRequest(t *testing.T) {
	controllertest.RunOnNodes(t, 1, "persistentvolume-binder,simulated-provisioner", func(f *controllertest.Fixture) {
		f.Options.AnyPodFits, f.Options.AnyClaimIsMet = true, true
		f.RestartWithNodes(1)
		f.Create("storageclasses", class, "local", "kubernetes.io/no-provisioner")
		f.Create("persistentvolumeclaims", pvc, "p", "unknown")
		f.Create("persistentvolumeclaims", pvc, "q", "local")
		f.Create("persistentvolumeclaims", pvc, "r", `"", volumeName: elsewhere`)
		for _, name := range []string{"a", "b"} {
			f.CreatePod(name, "db", "resources: {requests: {cpu: 99}}, ports: [{containerPort: 1, hostPort: 1}]", mounts("p", "q", "r")+
				", nodeSelector: {pool: gpu}, resourceClaims: [{name: r, resourceClaimTemplateName: t}], "+podRule("podAntiAffinity", "db"))
		}
		f.Expect("pods", "#.status.phase", "Running Running")
		f.Expect("events", `#(type=="Warning")#.message`, "")
	})
}
