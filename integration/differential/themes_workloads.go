package main

import (
	"fmt"
	"slices"
	"strings"
)

func (g generator) replicaSet() string {
	return fmt.Sprintf("replicas: %d, %s, %s", 1+g.IntN(3), selector, template(onNode(0)))
}

func (g generator) replicationController() string {
	return fmt.Sprintf("replicas: %d, %s", 1+g.IntN(3), template(onNode(0)))
}

func (g generator) replicaSetSteps(resource string) []step {
	const child = "{metadata: {name: child, labels: {app: a}, ownerReferences: [$OWNER]}, %s}"
	return []step{
		g.scale(resource), g.scale(resource), g.setImage(resource),
		createPod("stray", bound),
		g.any(resource).own(g.referenceChanges(), "pods", fmt.Sprintf(child, podSpec(bound))),
		g.any("pods").patch(`{metadata: {annotations: {controller.kubernetes.io/pod-deletion-cost: "%d"}}}`, g.IntN(5)-2),
	}
}

func (g generator) deploymentStrategy() string {
	return "strategy: " + oneOf(g,
		"{type: Recreate, rollingUpdate: null}",
		"{type: RollingUpdate, rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}}",
		"{type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}",
		"{type: RollingUpdate, rollingUpdate: {maxSurge: 2, maxUnavailable: 50%}}")
}

func (g generator) deployment() string {
	return fmt.Sprintf("%s, %s, revisionHistoryLimit: %d", g.replicaSet(), g.deploymentStrategy(), oneOf(g, 0, 1, 10))
}

func (g generator) deploymentSteps(resource string) []step {
	const child = "{metadata: {name: child, labels: {app: a}, ownerReferences: [%s]}, spec: {replicas: 0, %s}}"
	other := strings.NewReplacer("app:1", "app:4", "app: a", "app: b").Replace(selector + ", " + template(onNode(0)))
	return []step{
		g.scale(resource), g.scale(resource), g.setImage(resource), g.setImage(resource), g.setImage(resource),
		patch("deployments/a", "{spec: {paused: %t}}", oneOf(g, true, false)),
		oneOf(g,
			patch("deployments/a", "{spec: {%s}}", g.deploymentStrategy()),
			patch("deployments/a", "{metadata: {annotations: {note: n%d}}}", g.IntN(2)),
			patch("deployments/a", `{metadata: {annotations: {deprecated.deployment.rollback.to: "%d"}}}`, g.IntN(3))),
		oneOf(g, g.childSteps("replicasets")...),
		oneOf(g,
			g.any("replicasets").patch("{spec: {replicas: %d}}", g.IntN(4)),
			create("replicasets", child, "", other),
			g.any(resource).own(g.referenceChanges(), "replicasets", fmt.Sprintf(child, "$OWNER", other))),
	}
}

const pvcSpec = "accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}"

func (g generator) statefulSetPolicies() string {
	return oneOf(g,
		"updateStrategy: {type: OnDelete, rollingUpdate: null}",
		"updateStrategy: {type: RollingUpdate, rollingUpdate: null}",
		fmt.Sprintf("updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: %d}}", g.IntN(3)),
		fmt.Sprintf("ordinals: {start: %d}", g.IntN(3)),
		fmt.Sprintf("persistentVolumeClaimRetentionPolicy: {whenScaled: %s, whenDeleted: %s}",
			oneOf(g, "Retain", "Delete"), oneOf(g, "Retain", "Delete")))
}

// statefulSet names the node, so that its pods run although nothing binds their PersistentVolumeClaims.
func (g generator) statefulSet() string {
	const pvc = "{metadata: {name: d}, spec: {" + pvcSpec + "}}"
	return fmt.Sprintf(`replicas: %d, podManagementPolicy: %s, revisionHistoryLimit: %d, volumeClaimTemplates: [%s],
	  %s, %s, %s`, 1+g.IntN(3), oneOf(g, "OrderedReady", "Parallel"), oneOf(g, 0, 10), oneOf(g, "", pvc, pvc),
		g.statefulSetPolicies(), selector, template(bound))
}

func (g generator) statefulSetSteps(resource string) []step {
	wake := g.wake(resource)
	return []step{
		g.scale(resource), g.scale(resource), g.setImage(resource), g.setImage(resource), runKubelet(9),
		patch("statefulsets/a", "{spec: {%s}}", g.statefulSetPolicies()),
		oneOf(g,
			createPod(fmt.Sprint("a-", g.IntN(4)), bound),
			g.any("pods").patch("{metadata: {labels: {statefulset.kubernetes.io/pod-name: null}}}"),
			g.any("nodes").own(g.referenceChanges(), "persistentvolumeclaims/d-a-0", ownedBy).then(wake)),
		oneOf(g, slices.Concat(g.childSteps("controllerrevisions"), g.deletionSteps("persistentvolumeclaims"))...).then(wake),
	}
}

// daemonSetStrategy allows as many nodes as there are, since the real controller takes them in random order.
func (g generator) daemonSetStrategy() string {
	return "updateStrategy: " + oneOf(g,
		"{type: OnDelete}",
		"{type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 2}}",
		"{type: RollingUpdate, rollingUpdate: {maxSurge: 2, maxUnavailable: 0}}")
}

func (g generator) daemonSet() string {
	return fmt.Sprintf("revisionHistoryLimit: %d, %s, %s, %s",
		oneOf(g, 0, 10), g.daemonSetStrategy(), selector, template("nodeSelector: {scenario: $NS}"))
}

func (g generator) daemonSetSteps(resource string) []step {
	node := g.any("nodes")
	return []step{
		oneOf(g, g.taintSteps()...).then(g.wake(resource)), oneOf(g, g.taintSteps()...).then(g.wake(resource)),
		g.setImage(resource), g.setImage(resource), createNode(1),
		patch("daemonsets/a", "{spec: {%s}}", g.daemonSetStrategy()),
		oneOf(g,
			node.patch("{metadata: {labels: {scenario: %s}}}", oneOf(g, "$NS", "none")),
			node.delete("Background"),
			createPod("stray", bound)),
		oneOf(g, g.childSteps("controllerrevisions")...).then(g.wake(resource)),
	}
}

func (g generator) job() string {
	const indexed = "completionMode: Indexed, completions: 3, parallelism: 3"
	size := oneOf(g, "completions: 3, parallelism: 2", "parallelism: 2", "completions: 1", indexed,
		indexed+", backoffLimitPerIndex: 1"+oneOf(g, "", ", maxFailedIndexes: 0"),
		indexed+", successPolicy: {rules: [{succeededCount: 1}]}")
	policy := oneOf(g, "suspend: true", "podReplacementPolicy: Failed", "ttlSecondsAfterFinished: 0",
		"manualSelector: true, "+selector, "manualSelector: true, "+selector,
		fmt.Sprintf("podFailurePolicy: {rules: [{action: %s, onExitCodes: {operator: In, values: [1, 137]}}]}",
			oneOf(g, "Ignore", "FailJob")),
		"podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: 'True'}]}]}")
	return fmt.Sprintf("backoffLimit: %d, %s, %s, %s", g.IntN(4), size, policy, oneOffTemplate())
}

func oneOffTemplate() string { return template("restartPolicy: Never, " + onNode(0)) }

func (g generator) jobSteps(string) []step {
	return []step{
		g.any("pods").exit(0), g.any("pods").exit(0), g.any("pods").exit(1),
		oneOf(g, g.any("pods").evict(), g.any("pods").patch("{metadata: {finalizers: null}}")),
		patch("jobs/a", "{spec: {suspend: %t}}", oneOf(g, true, false, false)),
		create("jobs", "{metadata: {name: empty}, spec: {completions: 0, ttlSecondsAfterFinished: 0, %s}}", oneOffTemplate()),
		oneOf(g,
			patch("jobs/a", "{spec: {parallelism: %d}}", g.IntN(4)),
			patch("jobs/a", "{spec: {parallelism: %d, completions: %[1]d}}", 1+g.IntN(4)),
			patch("jobs/a", "{spec: {activeDeadlineSeconds: 1}}"),
			createPod("stray", "restartPolicy: Never, "+bound)),
	}
}

// missRuns has a CronJob catch up with its yearly schedule, which saves waiting for the clock.
func missRuns() step { return patch("cronjobs/a/status", "{status: {lastScheduleTime: %s}}", longAgo) }

func jobTemplateSpec() string { return "spec: {backoffLimit: 0, " + oneOffTemplate() + "}" }

func (g generator) cronJobStart() []step {
	return []step{createNode(0), create("cronjobs", `{metadata: {name: a}, spec: {schedule: "0 0 1 1 *", timeZone: UTC,
	  concurrencyPolicy: %s, successfulJobsHistoryLimit: %d, failedJobsHistoryLimit: %d, jobTemplate: {%s}}}`,
		oneOf(g, "Allow", "Forbid", "Replace"), g.IntN(2), g.IntN(2), jobTemplateSpec()), missRuns()}
}

func (g generator) cronJobSteps() []step {
	reschedule := patch("cronjobs/a", `{spec: {schedule: "0 0 %d 1 *"}}`, 2+g.IntN(20))
	return []step{
		missRuns(), missRuns(), reschedule, reschedule, runKubelet(9), runKubelet(9),
		g.any("pods").exit(0), g.any("pods").exit(oneOf(g, 0, 1)),
		oneOf(g, g.deletionSteps("jobs", "jobs", "cronjobs")...),
		oneOf(g,
			patch("cronjobs/a", "{spec: {suspend: %t}}", oneOf(g, true, false)),
			patch("cronjobs/a", "{spec: {startingDeadlineSeconds: %s}}", oneOf(g, "60", "null")),
			g.any("jobs").patch("{metadata: {ownerReferences: null}}"),
			g.any("cronjobs").own(oneOf(g, "", "kind: Other"), "jobs",
				"{metadata: {name: manual, ownerReferences: [$OWNER]}, "+jobTemplateSpec()+"}")),
	}
}

func (g generator) disruptionLimit() string {
	amount := oneOf(g, "1", "2", "50%")
	return oneOf(g, "maxUnavailable: null, minAvailable: ", "minAvailable: null, maxUnavailable: ") + amount
}

func (g generator) disruptionStart() []step {
	return []step{
		createNode(0),
		oneOf(g,
			create("deployments", "{metadata: {name: a}, spec: {%s}}", g.replicaSet()),
			create("replicationcontrollers", "{metadata: {name: a}, spec: {%s}}", g.replicationController()),
			create("statefulsets", "{metadata: {name: a}, spec: {podManagementPolicy: Parallel, %s}}", g.replicaSet()),
			create("jobs", "{metadata: {name: a}, spec: {parallelism: 2, %s}}", oneOffTemplate())),
		runKubelet(9),
		create("poddisruptionbudgets", "{metadata: {name: a}, spec: {%s, %s}}", selector, g.disruptionLimit()),
	}
}

func (g generator) disruptionSteps() []step {
	return append(g.podSteps()[:3],
		oneOf(g, g.podSteps()[3:]...).then(g.wake("poddisruptionbudgets")),
		oneOf(g, g.podSteps()[3:]...).then(g.wake("poddisruptionbudgets")),
		g.any("pods").evict(), g.any("pods").evict(), createPod("stray", bound),
		patch("poddisruptionbudgets/a", "{spec: {%s}}", g.disruptionLimit()),
		g.scale("deployments"),
		patch("poddisruptionbudgets/a", "{spec: {%s}}", oneOf(g, "unhealthyPodEvictionPolicy: AlwaysAllow",
			"selector: {}", "selector: null", "minAvailable: null, maxUnavailable: null")),
		oneOf(g, g.deletionSteps("deployments", "replicasets", "statefulsets", "poddisruptionbudgets")...))
}

// The real side has no metrics server, so autoscalers are tried only on their limits and their failures.
func (g generator) autoscalingStart() []step {
	return []step{createNode(0), create("horizontalpodautoscalers", `{metadata: {name: a}, spec: {minReplicas: 2,
	  maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: ReplicaSet, name: a}}}`), g.createReplicaSet()}
}

func (g generator) createReplicaSet() step {
	return create("replicasets", "{metadata: {name: a}, spec: {%s}}", g.replicaSet())
}

func (g generator) autoscalingSteps() []step {
	least := 1 + g.IntN(3)
	return slices.Concat(g.deletionSteps("replicasets", "horizontalpodautoscalers")[:2], []step{
		g.scale("replicasets"), g.scale("replicasets"), g.createReplicaSet(), runKubelet(9),
		patch("horizontalpodautoscalers/a", "{spec: {minReplicas: %d, maxReplicas: %d}}", least, least+g.IntN(2)),
	})
}
