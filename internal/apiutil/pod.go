package apiutil

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/utils/ptr"
)

// PodCondition returns a pod's condition of a type, or nil.
func PodCondition(status *corev1.PodStatus, conditionType corev1.PodConditionType) *corev1.PodCondition {
	return Find(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == conditionType })
}

// SetPodCondition adds or replaces a condition, and keeps the time of its last transition right.
func SetPodCondition(status *corev1.PodStatus, condition corev1.PodCondition) {
	condition.LastTransitionTime = metav1.Now().Rfc3339Copy()
	before := PodCondition(status, condition.Type)
	if before == nil {
		status.Conditions = append(status.Conditions, condition)
		return
	}
	if before.Status == condition.Status {
		condition.LastTransitionTime = before.LastTransitionTime
	}
	*before = condition
}

// PodReadySince says whether a pod is ready, and when it became so.
func PodReadySince(pod *corev1.Pod) (since time.Time, ready bool) {
	if condition := PodCondition(&pod.Status, corev1.PodReady); condition != nil && condition.Status == corev1.ConditionTrue {
		return condition.LastTransitionTime.Time, true
	}
	return time.Time{}, false
}

// IsPodReady reports whether a pod's Ready condition is true.
func IsPodReady(pod *corev1.Pod) bool {
	_, ready := PodReadySince(pod)
	return ready
}

// IsPodTerminal reports whether a pod has succeeded or failed.
func IsPodTerminal(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// IsSidecar reports whether an init container keeps running beside the others.
func IsSidecar(container *corev1.Container) bool {
	return ptr.Equal(container.RestartPolicy, new(corev1.ContainerRestartPolicyAlways))
}

// LongRunningContainers yields the containers that run for all of a pod's life, which are those whose ports count.
func LongRunningContainers(spec *corev1.PodSpec) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for i := range spec.Containers {
			if !yield(&spec.Containers[i]) {
				return
			}
		}
		for i := range spec.InitContainers {
			if IsSidecar(&spec.InitContainers[i]) && !yield(&spec.InitContainers[i]) {
				return
			}
		}
	}
}

// PodPVCs returns the claims that a pod mounts.
func PodPVCs(pod *corev1.Pod) (claims []types.NamespacedName) {
	for i := range pod.Spec.Volumes {
		if volume := &pod.Spec.Volumes[i]; volume.PersistentVolumeClaim != nil {
			claims = append(claims, types.NamespacedName{Namespace: pod.Namespace, Name: volume.PersistentVolumeClaim.ClaimName})
		} else if volume.Ephemeral != nil {
			claims = append(claims, types.NamespacedName{Namespace: pod.Namespace, Name: ephemeral.VolumeClaimName(pod, volume)})
		}
	}
	return claims
}

// RequiredNodeTerms returns the terms of a pod's node affinity, of which a node must meet one.
func RequiredNodeTerms(spec *corev1.PodSpec) []corev1.NodeSelectorTerm {
	affinity := Deref(Deref(spec.Affinity).NodeAffinity)
	return Deref(affinity.RequiredDuringSchedulingIgnoredDuringExecution).NodeSelectorTerms
}

// PinnedNode returns the one node that a pod's affinity allows by name, as that of a DaemonSet's pod does, or "".
func PinnedNode(spec *corev1.PodSpec) (name string) {
	for _, term := range RequiredNodeTerms(spec) {
		i := slices.IndexFunc(term.MatchFields, func(field corev1.NodeSelectorRequirement) bool {
			return field.Operator == corev1.NodeSelectorOpIn && len(field.Values) == 1
		})
		if i < 0 || name != "" && name != term.MatchFields[i].Values[0] {
			return ""
		}
		name = term.MatchFields[i].Values[0]
	}
	return name
}

// Tolerates reports whether a pod puts up with a taint.
func Tolerates(spec *corev1.PodSpec, taint *corev1.Taint) bool {
	return schedulinghelpers.TolerationsTolerateTaint(logr.Discard(), spec.Tolerations, taint, true)
}

// IsResizing reports whether a pod's containers may have other resources than its spec asks for.
func IsResizing(pod *corev1.Pod) bool {
	differ := func(a, b corev1.ResourceList) bool { return !maps.EqualFunc(a, b, resource.Quantity.Equal) }
	have := func(containers []corev1.Container, statuses []corev1.ContainerStatus) bool {
		for i := range statuses {
			status := &statuses[i]
			container := Find(containers, func(c corev1.Container) bool { return c.Name == status.Name })
			if container == nil ||
				status.AllocatedResources != nil && differ(status.AllocatedResources, container.Resources.Requests) ||
				status.Resources != nil && differ(status.Resources.Requests, container.Resources.Requests) ||
				status.Resources != nil && differ(status.Resources.Limits, container.Resources.Limits) {
				return false
			}
		}
		return true
	}
	return PodCondition(&pod.Status, corev1.PodResizePending) != nil ||
		!have(pod.Spec.Containers, pod.Status.ContainerStatuses) ||
		!have(pod.Spec.InitContainers, pod.Status.InitContainerStatuses)
}
