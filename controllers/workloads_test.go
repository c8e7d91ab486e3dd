package controllers_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	podImages      = "#.spec.containers.0.image"
	setSizes       = "#.[spec.template.spec.containers.0.image,spec.replicas]"
	progressReason = `status.conditions.#(type=="Progressing").reason`
)

// createWorkload makes an object named w whose pods have the image a.
func (s *stage) createWorkload(resource, spec string) {
	s.Helper()
	s.create(resource, `{metadata: {name: w}, spec: {selector: {matchLabels: {app: w}},
	  template: {metadata: {labels: {app: w}}, spec: {containers: [{name: c, image: a, resources: {requests: {cpu: 100m}}}]}}, %s}}`, spec)
}

func (s *stage) setImage(resource, image string) {
	s.Helper()
	s.patch(resource+"/w", "{spec: {template: {spec: {containers: [{name: c, image: %s, resources: {requests: {cpu: 100m}}}]}}}}", image)
}

// staysWithin returns a check on the number of ready pods and of all pods.
func (s *stage) staysWithin(leastReady, most int) func() {
	return func() {
		if ready, all := len(s.podNames(`status.phase=="Running"`)), int(s.read("pods", "#").Int()); ready < leastReady || all > most {
			s.Errorf("%d of %d pods are ready; want at least %d of at most %d", ready, all, leastReady, most)
		}
	}
}

func TestAReplicaSetAdoptsReleasesAndScales(t *testing.T) {
	onStage(t, "replicaset", func(s *stage) {
		s.create("pods", "{metadata: {name: stray, labels: {app: w}}, spec: {containers: [{name: c, image: z}]}}")
		s.createWorkload("replicasets", "replicas: 3, minReadySeconds: 10")
		s.expect("pods", podImages, "a a z")
		s.makeReady("stray")
		s.expect("replicasets/w", "status", "{replicas:3,fullyLabeledReplicas:3,readyReplicas:1,observedGeneration:1}")
		s.pass(10 * time.Second)
		s.expect("replicasets/w", "status.availableReplicas", "1")

		s.patch("replicasets/w", "{spec: {replicas: 1}}")
		s.expectNames("pods", "stray")
		s.patch("pods/stray", "{metadata: {labels: {app: other}}}")
		s.expect("pods/stray", "metadata.ownerReferences", "")
		s.expect("pods", podImages, "a z")
		s.expectIdle()

		s.patch("replicasets/w", "{spec: {replicas: 600}}")
		s.pass(time.Second)
		s.expect("pods", "#", "601")
		s.expect("events", `#(reason=="SuccessfulDelete")#|#`, "2") // so none was made twice
	})
}

func TestAReplicationControllerSaysWhyItIsShort(t *testing.T) {
	onStage(t, "replicationcontroller,resourcequota", func(s *stage) {
		s.create("resourcequotas", `{metadata: {name: q}, spec: {hard: {pods: "2"}}}`)
		s.create("replicationcontrollers", "{metadata: {name: w}, spec: {replicas: 3, template: {metadata: {labels: {app: w}}, spec: {containers: [{name: c, image: a}]}}}}")
		s.expect("replicationcontrollers/w", "status.[replicas,conditions.0.type,conditions.0.reason]", "[2,ReplicaFailure,FailedCreate]")
		s.expectEvent("FailedCreate", "exceeded quota")
		s.delete("resourcequotas/q", metav1.DeletePropagationBackground)
		s.pass(time.Minute)
		s.expect("replicationcontrollers/w", "status.[replicas,conditions]", "[3]")
	})
}

func TestADeploymentRollsAndRollsBack(t *testing.T) {
	onStage(t, "deployment,replicaset,garbagecollector", func(s *stage) {
		const revisions = `#.[spec.template.spec.containers.0.image,metadata.annotations.deployment\.kubernetes\.io/revision]`
		s.createWorkload("deployments", "replicas: 4, revisionHistoryLimit: 1")
		s.runPods()
		s.expect("deployments/w", "status.conditions.#.reason", "[MinimumReplicasAvailable,NewReplicaSetAvailable]")

		s.setImage("deployments", "b")
		s.expect("replicasets", setSizes, "[a,3] [b,2]")
		s.runPods(s.staysWithin(3, 5))
		s.expect("pods", podImages, "b b b b")
		s.setImage("deployments", "a")
		s.runPods(s.staysWithin(3, 5))
		s.expect("replicasets", revisions, "[a,3] [b,2]")
		s.expect("deployments/w", "metadata.annotations", "{deployment.kubernetes.io/revision:3}")
		s.expectEvent("ScalingReplicaSet", "from 1 to 0")

		s.patch("deployments/w", "{spec: {paused: true, replicas: 2}}")
		s.setImage("deployments", "c")
		s.expect("replicasets", setSizes, "[a,2]")
		s.expect("deployments/w", progressReason, "DeploymentPaused")
		s.expectIdle()
		s.patch("deployments/w", "{spec: {paused: false}}")
		s.runPods(s.staysWithin(2, 3))
		s.expect("replicasets", revisions, "[a,3] [c,4]")
		s.expectIdle()

		s.delete("deployments/w", metav1.DeletePropagationForeground)
		s.expectNames("deployments", "")
		s.expectNames("pods", "")
	})
}

func TestAStuckDeploymentScalesInProportionAndTimesOut(t *testing.T) {
	onStage(t, "deployment,replicaset", func(s *stage) {
		s.createWorkload("deployments", "replicas: 10, strategy: {rollingUpdate: {maxSurge: 3, maxUnavailable: 2}}")
		s.runPods()
		s.setImage("deployments", "b")
		s.expect("replicasets", setSizes, "[a,8] [b,5]")
		s.patch("deployments/w", "{spec: {replicas: 15}}")
		s.expect("replicasets", setSizes, "[a,11] [b,7]")
		s.pass(598 * time.Second)
		s.expect("deployments/w", progressReason, "ReplicaSetUpdated")
		s.pass(3 * time.Second)
		s.expect("deployments/w", progressReason, "ProgressDeadlineExceeded")
		s.expectIdle()
		s.runPods()
		s.expect("deployments/w", progressReason, "NewReplicaSetAvailable")
	})
}

func TestRecreateWaitsForTerminatingPods(t *testing.T) {
	onStage(t, "deployment,replicaset", func(s *stage) {
		s.createWorkload("deployments", "strategy: {type: Recreate}")
		old := "pods/" + s.podNames(pendingPods)[0]
		s.patch(old, "{metadata: {finalizers: [example.com/hold]}}")
		s.setImage("deployments", "b")
		s.expect("replicasets", setSizes, "[a,0]")
		s.patch(old, "{metadata: {finalizers: []}}")
		s.expect("pods", podImages, "b")
	})
}

func TestAStatefulSetKeepsOrderClaimsAndPartition(t *testing.T) {
	onStage(t, "statefulset,garbagecollector", func(s *stage) {
		const images, condemned = "#.[metadata.name,spec.containers.0.image]", "#(metadata.deletionTimestamp)#.metadata.name"
		s.createWorkload("statefulsets", `replicas: 3, serviceName: peers, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete},
		  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]`)
		s.expectNames("pods", "w-0")
		s.expect("pods/w-0", "spec.[hostname,subdomain,volumes.0.persistentVolumeClaim.claimName]", "[w-0,peers,data-w-0]")
		s.runPods()

		s.patch("statefulsets/w", "{spec: {updateStrategy: {rollingUpdate: {partition: 1}}}}")
		s.setImage("statefulsets", "b")
		s.expect("pods", images, "[w-0,a] [w-1,a] [w-2,b]")
		s.delete("pods/w-0", metav1.DeletePropagationBackground)
		s.runPods()
		s.expect("pods", images, "[w-0,a] [w-1,b] [w-2,b]")
		s.expect("statefulsets/w", "status.[readyReplicas,currentReplicas,updatedReplicas]", "[3,1,2]")
		s.expectIdle()

		s.patch("statefulsets/w", "{spec: {replicas: 2, revisionHistoryLimit: 0, updateStrategy: {rollingUpdate: {partition: 0}}}}")
		s.runPods()
		s.expect("pods", images, "[w-0,b] [w-1,b]")
		s.expect("controllerrevisions", "#.revision", "2")
		s.expect("persistentvolumeclaims", condemned, "data-w-2")
		s.delete("statefulsets/w", metav1.DeletePropagationBackground)
		s.expectNames("pods", "")
		s.expect("persistentvolumeclaims", condemned, "data-w-2")
	})
}

func TestAParallelStatefulSetStartsAtOnce(t *testing.T) {
	onStage(t, "statefulset", func(s *stage) {
		s.createWorkload("statefulsets", "replicas: 2, podManagementPolicy: Parallel, ordinals: {start: 5}, updateStrategy: {type: OnDelete}")
		s.expectNames("pods", "w-5 w-6")
		s.setImage("statefulsets", "b")
		s.endPod("w-5", 1)
		s.expect("pods", podImages, "a b")
	})
}

func TestANegativeHistoryLimitKeepsEveryRevision(t *testing.T) {
	onStage(t, "statefulset", func(s *stage) {
		s.createWorkload("statefulsets", "replicas: 0, revisionHistoryLimit: -1")
		s.setImage("statefulsets", "b")
		s.setImage("statefulsets", "c")
		s.expect("controllerrevisions", "#.revision", "1 2 3")
	})
}

func TestADaemonSetFollowsNodesAndRolls(t *testing.T) {
	onStage(t, "daemonset", func(s *stage) {
		const pinnedTo = "#.spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms.0.matchFields.0.values.0"
		s.createWorkload("daemonsets", "minReadySeconds: 0")
		for _, node := range []string{"n1", "n2", "n3"} {
			s.create("nodes", "{metadata: {name: %s}}", node) // tainted as not ready
		}
		s.expectNames("pods", "")
		s.patch("nodes/n1", "{spec: {taints: []}}")
		s.patch("nodes/n2", "{spec: {taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}]}}")
		s.expect("pods", pinnedTo, "n1 n2")
		s.runPods()

		s.setImage("daemonsets", "b")
		s.expect("pods", podImages, "a b")
		s.runPods(s.staysWithin(1, 2))
		s.patch("daemonsets/w", "{spec: {updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}}}")
		s.setImage("daemonsets", "a")
		s.expect("pods", podImages, "a b b")
		s.runPods(s.staysWithin(2, 3))
		s.expect("controllerrevisions", "#.revision", "2 3")

		s.patch("nodes/n1", "{spec: {taints: [{key: k, effect: NoSchedule}]}}")
		s.expect("daemonsets/w", "status.[desiredNumberScheduled,numberMisscheduled,updatedNumberScheduled]", "[1,1,1]")
		s.patch("nodes/n1", "{spec: {taints: [{key: k, effect: NoExecute}]}}")
		s.expect("pods", pinnedTo, "n2")
		s.expectIdle()
		s.endPod(s.podNames(`status.phase=="Running"`)[0], 1)
		s.expect("pods", "#.status.phase", "Pending")
	})
}

func TestABudgetCountsItsPodsAndEvictions(t *testing.T) {
	onStage(t, "deployment,replicaset,disruption", func(s *stage) {
		const status = "status.[expectedPods,desiredHealthy,currentHealthy,disruptionsAllowed,conditions.0.reason]"
		s.createWorkload("deployments", "replicas: 4")
		s.create("poddisruptionbudgets", "{metadata: {name: b}, spec: {maxUnavailable: 20%%, selector: {matchLabels: {app: w}}}}")
		s.runPods()
		s.expect("poddisruptionbudgets/b", status, "[4,3,4,1,SufficientPods]")
		victim := s.podNames(`status.phase=="Running"`)[0]
		s.create("pods/"+victim+"/eviction", "{apiVersion: policy/v1, kind: Eviction, metadata: {name: %s}}", victim)
		s.expect("poddisruptionbudgets/b", status, "[4,3,3,0,InsufficientPods]")
		s.runPods()
		s.expect("poddisruptionbudgets/b", "status.[disruptionsAllowed,disruptedPods]", "[1]")
		s.expectIdle()
	})
}
