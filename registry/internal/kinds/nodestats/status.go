package nodestats

import (
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// heartbeat is how often a Node is written although nothing about it changes.
const heartbeat = 5 * time.Minute

// conditionState is a Node's condition in a kubelet's words, with the reason of the Event that announces it.
type conditionState struct {
	condition              corev1.NodeConditionType
	status                 corev1.ConditionStatus
	reason, message, event string
}

func desiredConditions(node *nodeStats, thresholds []kind.Threshold) []conditionState {
	const yes, no = corev1.ConditionTrue, corev1.ConditionFalse
	const memory, disk, pid = corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure
	either := func(pressure, noPressure conditionState) conditionState {
		if node.hasPressure(pressure.condition, thresholds) {
			return pressure
		}
		return noPressure
	}
	return []conditionState{
		either(
			conditionState{memory, yes, "KubeletHasInsufficientMemory", "kubelet has insufficient memory available",
				"NodeHasInsufficientMemory"},
			conditionState{memory, no, "KubeletHasSufficientMemory", "kubelet has sufficient memory available",
				"NodeHasSufficientMemory"}),
		either(
			conditionState{disk, yes, "KubeletHasDiskPressure", "kubelet has disk pressure", "NodeHasDiskPressure"},
			conditionState{disk, no, "KubeletHasNoDiskPressure", "kubelet has no disk pressure", "NodeHasNoDiskPressure"}),
		either(
			conditionState{pid, yes, "KubeletHasInsufficientPID", "kubelet has insufficient PID available", "NodeHasInsufficientPID"},
			conditionState{pid, no, "KubeletHasSufficientPID", "kubelet has sufficient PID available", "NodeHasSufficientPID"}),
		{corev1.NodeReady, yes, "KubeletReady", "kubelet is posting ready status", "NodeReady"},
	}
}

// updateStatus brings a status in line with a node's stats. It returns the Event reasons of the transitions,
// and leaves the status alone unless it reports a change.
func updateStatus(status *corev1.NodeStatus, node *nodeStats, thresholds []kind.Threshold, now time.Time) (transitions []string, changed bool) {
	filledMemory := fillCapacity(status, corev1.ResourceMemory, node.memory().capacity)
	filledStorage := fillCapacity(status, corev1.ResourceEphemeralStorage, node.Fs.Capacity)
	desired := desiredConditions(node, thresholds)
	needsWrite := func(v conditionState) bool {
		shown := conditionOf(status, v.condition)
		return shown == nil || shown.Status != v.status || shown.Reason != v.reason ||
			now.Sub(shown.LastHeartbeatTime.Time).Abs() >= heartbeat
	}
	if !filledMemory && !filledStorage && !slices.ContainsFunc(desired, needsWrite) {
		return nil, false
	}

	stamp := metav1.NewTime(now).Rfc3339Copy()
	for _, v := range desired {
		if conditionOf(status, v.condition) == nil {
			status.Conditions = append(status.Conditions, corev1.NodeCondition{Type: v.condition})
		}
		condition := conditionOf(status, v.condition)
		if condition.Status != v.status {
			transitions = append(transitions, v.event)
		}
		if condition.Status != v.status || condition.LastTransitionTime.IsZero() {
			condition.LastTransitionTime = stamp
		}
		condition.Status, condition.Reason, condition.Message = v.status, v.reason, v.message
		condition.LastHeartbeatTime = stamp
	}
	return transitions, true
}

func conditionOf(status *corev1.NodeStatus, conditionType corev1.NodeConditionType) *corev1.NodeCondition {
	if i := slices.IndexFunc(status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == conditionType }); i >= 0 {
		return &status.Conditions[i]
	}
	return nil
}

// fillCapacity gives a node a capacity that it lacks, and makes it allocatable, since percentages are of that.
func fillCapacity(status *corev1.NodeStatus, name corev1.ResourceName, bytes *uint64) bool {
	if _, has := status.Capacity[name]; has || bytes == nil || *bytes == 0 {
		return false
	}
	for _, list := range []*corev1.ResourceList{&status.Capacity, &status.Allocatable} {
		if *list == nil {
			*list = corev1.ResourceList{}
		}
		if _, has := (*list)[name]; !has {
			(*list)[name] = byteQuantity(*bytes)
		}
	}
	return true
}

func byteQuantity(bytes uint64) resource.Quantity {
	return *resource.NewQuantity(capped(bytes), resource.BinarySI)
}

// capped fits a counter to a quantity.
func capped(counter uint64) int64 { return int64(min(counter, math.MaxInt64)) }
