// Package podstate answers the questions that several layers ask of a pod, such as whether it is ready or has ended.
package podstate

import (
	"iter"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/storage/ephemeral"

	"github.com/mini-apiserver/mini-apiserver/internal/lists"
	"github.com/mini-apiserver/mini-apiserver/internal/opt"
)

// Condition returns a pod's condition of a type, or nil.
func Condition(status *corev1.PodStatus, conditionType corev1.PodConditionType) *corev1.PodCondition {
	return lists.Find(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == conditionType })
}

// SetCondition adds or replaces a condition, and keeps the time of its last transition right.
func SetCondition(status *corev1.PodStatus, condition corev1.PodCondition) {
	condition.LastTransitionTime = metav1.Now().Rfc3339Copy()
	before := Condition(status, condition.Type)
	if before == nil {
		status.Conditions = append(status.Conditions, condition)
		return
	}
	if before.Status == condition.Status {
		condition.LastTransitionTime = before.LastTransitionTime
	}
	*before = condition
}

// ReadySince says whether a pod is ready, and when it became so.
func ReadySince(pod *corev1.Pod) (since time.Time, ready bool) {
	if condition := Condition(&pod.Status, corev1.PodReady); condition != nil && condition.Status == corev1.ConditionTrue {
		return condition.LastTransitionTime.Time, true
	}
	return time.Time{}, false
}

// IsReady reports whether a pod's Ready condition is true.
func IsReady(pod *corev1.Pod) bool {
	_, ready := ReadySince(pod)
	return ready
}

// HasEnded reports whether a pod has succeeded or failed.
func HasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// IsSidecar reports whether an init container keeps running beside the others.
func IsSidecar(container *corev1.Container) bool {
	return opt.Is(container.RestartPolicy, corev1.ContainerRestartPolicyAlways)
}

// LastingContainers yields the containers that run for all of a pod's life, which are those whose ports count.
func LastingContainers(spec *corev1.PodSpec) iter.Seq[*corev1.Container] {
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

// Claims returns the claims that a pod mounts.
func Claims(pod *corev1.Pod) (claims []types.NamespacedName) {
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
	affinity := opt.Value(opt.Value(spec.Affinity).NodeAffinity)
	return opt.Value(affinity.RequiredDuringSchedulingIgnoredDuringExecution).NodeSelectorTerms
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
