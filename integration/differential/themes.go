package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// generator draws steps. Every pod is tied to one node, since the real scheduler picks at random among equals.
type generator struct{ *rand.Rand }

func oneOf[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) any(resources ...string) target { return target{oneOf(g, resources...), g.IntN(4)} }

// theme is a part of the cluster to try.
type theme struct {
	name string
	// controllers are those of ours whose absence this theme would show, separated by spaces.
	controllers string
	// first returns the steps to begin with, and next those from which one is drawn each time.
	first, next func(generator) []step
	// last is for a theme that would disturb the others.
	last bool
}

var themes = []theme{
	workloadTheme("replicasets", "replicaset", generator.replicaSet, generator.replicaSetSteps),
	workloadTheme("replicationcontrollers", "replicationcontroller",
		generator.replicationController, generator.replicaSetSteps),
	workloadTheme("deployments", "deployment", generator.deployment, generator.deploymentSteps),
	workloadTheme("statefulsets", "statefulset", generator.statefulSet, generator.statefulSetSteps),
	workloadTheme("daemonsets", "daemonset", generator.daemonSet, generator.daemonSetSteps),
	workloadTheme("jobs", "job ttl-after-finished", generator.job, generator.jobSteps),
	{name: "cronjobs", controllers: "cronjob", first: generator.cronJobStart, next: generator.cronJobSteps},
	{name: "disruption", controllers: "disruption", first: generator.disruptionStart, next: generator.disruptionSteps},
	{
		name: "autoscaling", controllers: "horizontalpodautoscaling",
		first: generator.autoscalingStart, next: generator.autoscalingSteps,
	},
	{
		name: "services", controllers: "endpoint endpointslice endpointslicemirroring",
		first: generator.serviceStart, next: generator.serviceSteps,
	},
	{
		name: "volumes", controllers: "persistentvolume-binder volume-protection ephemeral-volume",
		first: generator.volumeStart, next: generator.volumeSteps,
	},
	{name: "scheduling", controllers: "scheduler", first: generator.schedulingStart, next: generator.schedulingSteps},
	{
		name: "nodes", controllers: "nodelifecycle taint-eviction podgc",
		first: generator.nodeStart, next: generator.nodeSteps,
	},
	{name: "quotas", controllers: "resourcequota", first: generator.quotaStart, next: generator.quotaSteps},
	{name: "ownership", controllers: "garbagecollector", first: generator.ownershipStart, next: generator.ownershipSteps},
	{
		name: "accounts", controllers: "namespace serviceaccount serviceaccount-token csrsigning root-ca-cert-publisher",
		first: generator.accountStart, next: generator.accountSteps,
	},
	{
		name: "extensions", controllers: "validatingadmissionpolicy-status apiservice-availability",
		first: generator.extensionStart, next: generator.extensionSteps,
		last: true, // no real namespace can be deleted while an APIService is unavailable
	},
}

func themeOf(seed int) theme { return themes[seed%len(themes)] }

// scenario returns the steps of a seed.
func scenario(seed, length int) []step {
	g, theme := generator{rand.New(rand.NewPCG(uint64(seed), 0))}, themeOf(seed)
	steps := theme.first(g)
	for range length {
		steps = append(steps, oneOf(g, theme.next(g)...))
	}
	return steps
}

func createNamespace() step { return create("namespaces", "{metadata: {name: $NS}}") }

// clusterSetUp makes what all scenarios share. With no ready node, the real controller would stop evicting.
func clusterSetUp() []step {
	steps := []step{
		createNamespace(), createNode(0),
		create("replicasets", "{metadata: {name: a}, spec: {replicas: 0, %s, %s}}", selector, template(onNode(0))),
	}
	for value := range priorityClasses {
		steps = append(steps, create("priorityclasses", "{metadata: {name: p%d}, value: %[1]d}", value))
	}
	return steps
}

func createNode(n int) step {
	return create("nodes", `{metadata: {name: $NS-%d, labels: {scenario: $NS, $NS: z%[1]d}},
	  status: {capacity: {cpu: "4", memory: 8Gi, pods: "110"}, conditions: [{type: Ready, status: "True"}]}}`, n)
}

const (
	selector = "selector: {matchLabels: {app: a}}"
	// ownedBy is a patch for [target.own].
	ownedBy = "{metadata: {ownerReferences: [$OWNER]}}"
)

func onNode(n int) string { return fmt.Sprintf("nodeSelector: {$NS: z%d}", n) }

// bound is for a pod that may be deleted at once: it would otherwise stay or go as the scheduler is quick or slow.
const bound = "nodeName: $NS-0"

func podSpec(more string) string {
	return `spec: {containers: [{name: c, image: "app:1"}], ` + more + "}"
}

func template(more string) string {
	return "template: {metadata: {labels: {app: a}}, " + podSpec(more) + "}"
}

func createPod(name, more string) step {
	return create("pods", "{metadata: {name: %s, labels: {app: a}}, %s}", name, podSpec(more))
}

func (g generator) setImage(resource string) step {
	return patch(resource+"/a", `{spec: {template: {spec: {containers: [{name: c, image: "app:%d"}]}}}}`, 1+g.IntN(3))
}

func (g generator) scale(resource string) step {
	return patch(resource+"/a", "{spec: {replicas: %d}}", g.IntN(5))
}

// deletionSteps delete objects in all ways, and hold them with a finalizer.
func (g generator) deletionSteps(resources ...string) []step {
	t := g.any(resources...)
	policy := oneOf[metav1.DeletionPropagation](g, "Background", "Foreground", "Orphan")
	hold, remove := t.hold(), t.delete(policy)
	return []step{
		remove,
		t.step("hold and delete "+string(policy), func(s *space, path string, _ object) error {
			return errors.Join(
				s.patch(path, "{metadata: {finalizers: ["+finalizer+"]}}"),
				s.delete(path, metav1.DeleteOptions{PropagationPolicy: &policy}))
		}),
		oneOf(g, hold, releaseHolds(t.resource), releaseHolds(t.resource)),
	}
}

func (g generator) podSteps() []step {
	pod := g.any("pods")
	return []step{
		runKubelet(9), runKubelet(9), runKubelet(1),
		pod.exit(oneOf(g, 0, 1)),
		oneOf(g, g.deletionSteps("pods")...),
		oneOf(g, pod.delete("Background"), pod.forceDelete()),
		oneOf(g,
			pod.patchAt("/status", `{status: {conditions: [{type: Ready, status: "False"}]}}`),
			pod.patch("{metadata: {labels: {app: %s}}}", oneOf(g, "a", "other", "other")),
			pod.patch("{metadata: {ownerReferences: null}}")),
	}
}

// referenceChanges are for [target.own].
func (g generator) referenceChanges() string {
	return oneOf(g, "", "", "", "kind: Other", "name: other", "apiVersion: example.com/v1", "controller: false")
}

// childSteps take from an owner the children that are not pods.
func (g generator) childSteps(resource string) []step {
	child := g.any(resource)
	return append(g.deletionSteps(resource),
		child.patch("{metadata: {ownerReferences: null}}"),
		child.patch("{metadata: {labels: {app: other}}}"))
}

// wake brings a sync, for the changes that a real controller does not watch.
func (g generator) wake(resource string) step {
	return patch(resource+"/a", "{metadata: {labels: {wake: w%d}}}", g.Uint32())
}

func (g generator) taintSteps() []step {
	node := g.any("nodes")
	return []step{
		node.patch("{spec: {taints: [{key: k, effect: %s}]}}", oneOf(g, "NoSchedule", "NoExecute")),
		node.patch("{spec: {taints: null}}"),
	}
}

// workloadTheme tries an owner of pods that is named a.
func workloadTheme(
	resource, controllers string, spec func(generator) string, own func(generator, string) []step,
) theme {
	createWorkload := func(g generator) step { return create(resource, "{metadata: {name: a}, spec: {%s}}", spec(g)) }
	return theme{
		name:        resource,
		controllers: controllers,
		first:       func(g generator) []step { return []step{createNode(0), createWorkload(g), runKubelet(9)} },
		next: func(g generator) []step {
			remove := oneOf(g, g.deletionSteps(resource)...)
			return slices.Concat(own(g, resource), g.podSteps(), []step{remove, createWorkload(g)})
		},
	}
}
