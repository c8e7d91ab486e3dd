package controllers_test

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

func TestAReplicaSetAdoptsReleasesAndScales(t *testing.T) {
	controllertest.Run(t, "replicaset", func(f *controllertest.Fixture) {
		f.Create("pods", "{metadata: {name: stray, labels: {app: w}}, spec: {containers: [{name: c, image: z}]}}")
		f.CreateWorkload("replicasets", "replicas: 3, minReadySeconds: 10")
		f.Expect("pods", podImages, "a a z")
		f.MakeReady("stray")
		f.Expect("replicasets/w", "status", "{replicas:3,fullyLabeledReplicas:3,readyReplicas:1,observedGeneration:1}")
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

func TestADaemonSetFollowsNodesAndRolls(t *testing.T) {
	controllertest.Run(t, "daemonset", func(f *controllertest.Fixture) {
		const pinnedTo = "#.spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms.0.matchFields.0.values.0"
		f.CreateWorkload("daemonsets", "minReadySeconds: 0")
		for _, node := range []string{"n1", "n2", "n3"} {
			f.Create("nodes", "{metadata: {name: %s}}", node) // tainted as not ready
		}
		f.ExpectNames("pods", "")
		f.Patch("nodes/n1", "{spec: {taints: []}}")
		f.Patch("nodes/n2", "{spec: {taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}]}}")
		f.Expect("pods", pinnedTo, "n1 n2")
		f.RunPods()

		f.SetImage("daemonsets", "b")
		f.Expect("pods", podImages, "a b")
		f.RunPods(staysWithin(f, 1, 2))
		f.Patch("daemonsets/w", "{spec: {updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}}}")
		f.SetImage("daemonsets", "a")
		f.Expect("pods", podImages, "a b b")
		f.RunPods(staysWithin(f, 2, 3))
		f.Expect("controllerrevisions", "#.revision", "2 3")

		f.Patch("nodes/n1", "{spec: {taints: [{key: k, effect: NoSchedule}]}}")
		f.Expect("daemonsets/w", "status.[desiredNumberScheduled,numberMisscheduled,updatedNumberScheduled]", "[1,1,1]")
		f.Patch("nodes/n1", "{spec: {taints: [{key: k, effect: NoExecute}]}}")
		f.Expect("pods", pinnedTo, "n2")
		f.ExpectIdle()
		f.EndPod(f.PodNames(`status.phase=="Running"`)[0], 1)
		f.Expect("pods", "#.status.phase", "Pending")
	})
}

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
