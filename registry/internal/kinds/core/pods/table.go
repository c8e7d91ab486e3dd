package pods

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

func podTable() kind.Table {
	return kind.Table{
		Columns: []kind.Column{
			kind.NameColumn(),
			kind.Cells("Ready", "How many of the lasting containers are ready.", readyCell),
			kind.Cells("Status", "The most telling state of the pod or its containers.", statusCell),
			kind.Cells("Restarts", "How often containers have restarted, and when last.", restartsCell),
			kind.AgeColumn(),
			kind.Cells("IP", "The pod's first address.", func(p *corev1.Pod) string { return kind.OrNone(p.Status.PodIP) }).Wide(),
			kind.Cells("Node", "The node that has the pod.", func(p *corev1.Pod) string { return kind.OrNone(p.Spec.NodeName) }).Wide(),
			kind.Cells("Nominated Node", "The node that is being cleared for the pod.", func(p *corev1.Pod) string {
				return kind.OrNone(p.Status.NominatedNodeName)
			}).Wide(),
			kind.Cells("Readiness Gates", "How many of the readiness gates are open.", gatesCell).Wide(),
		},
		Conditions: rowConditions,
	}
}

func rowConditions(object kind.Object) []metav1.TableRowCondition {
	pod := object.(*corev1.Pod)
	if !apiutil.IsPodTerminal(pod) {
		return nil
	}
	message := "The pod has completed successfully."
	if pod.Status.Phase == corev1.PodFailed {
		message = "The pod failed."
	}
	return []metav1.TableRowCondition{{Type: metav1.RowCompleted, Status: metav1.ConditionTrue, Reason: string(pod.Status.Phase), Message: message}}
}

func isTrue(pod *corev1.Pod, conditionType corev1.PodConditionType) bool {
	found := apiutil.PodCondition(&pod.Status, conditionType)
	return found != nil && found.Status == corev1.ConditionTrue
}

// progress is how far a pod has come through its init containers.
type progress struct {
	// reached are the init containers up to the one that holds the pod back, and sidecars those of them that last.
	reached, sidecars []corev1.ContainerStatus
	// waitsFor describes the one that holds the pod back, if any.
	waitsFor string
	// begun says that the regular containers count.
	begun bool
}

func progressOf(pod *corev1.Pod) (p progress) {
	for i, status := range pod.Status.InitContainerStatuses {
		lasts := slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool {
			return c.Name == status.Name && apiutil.IsSidecar(&c)
		})
		p.reached = append(p.reached, status)
		if lasts {
			p.sidecars = append(p.sidecars, status)
		}
		ended := status.State.Terminated
		if ended != nil && ended.ExitCode == 0 || lasts && hasStarted(status) {
			continue
		}
		p.waitsFor = trouble(status)
		if p.waitsFor == "" || p.waitsFor == "PodInitializing" {
			p.waitsFor = fmt.Sprintf("%d/%d", i, len(pod.Spec.InitContainers))
		}
		break
	}
	p.begun = p.waitsFor == "" || isTrue(pod, corev1.PodInitialized)
	return p
}

func hasStarted(status corev1.ContainerStatus) bool { return status.Started != nil && *status.Started }

func isServing(status corev1.ContainerStatus) bool {
	return status.Ready && status.State.Running != nil && trouble(status) == ""
}

// trouble says why a container is not running, if it says so itself.
func trouble(status corev1.ContainerStatus) string {
	waiting, ended := status.State.Waiting, status.State.Terminated
	switch {
	case waiting != nil && waiting.Reason != "":
		return waiting.Reason
	case ended == nil:
		return ""
	case ended.Reason != "":
		return ended.Reason
	case ended.Signal != 0:
		return fmt.Sprintf("Signal:%d", ended.Signal)
	}
	return fmt.Sprintf("ExitCode:%d", ended.ExitCode)
}

func readyCell(pod *corev1.Pod) string {
	p := progressOf(pod)
	ready := apiutil.Count(p.sidecars, func(s corev1.ContainerStatus) bool { return s.Ready && hasStarted(s) })
	if p.begun {
		ready += apiutil.Count(pod.Status.ContainerStatuses, isServing)
	}
	sidecars := apiutil.Count(pod.Spec.InitContainers, func(c corev1.Container) bool { return apiutil.IsSidecar(&c) })
	return fmt.Sprintf("%d/%d", ready, len(pod.Spec.Containers)+int(sidecars))
}

func statusCell(pod *corev1.Pod) string {
	switch {
	case pod.DeletionTimestamp != nil && pod.Status.Reason == "NodeLost":
		return "Unknown"
	case pod.DeletionTimestamp != nil && !apiutil.IsPodTerminal(pod):
		return "Terminating"
	}
	status := cmp.Or(pod.Status.Reason, string(pod.Status.Phase))
	if scheduled := apiutil.PodCondition(&pod.Status, corev1.PodScheduled); scheduled != nil && scheduled.Reason == corev1.PodReasonSchedulingGated {
		status = scheduled.Reason
	}
	p := progressOf(pod)
	if p.waitsFor != "" {
		status = "Init:" + p.waitsFor
	}
	if !p.begun {
		return status
	}
	containers := pod.Status.ContainerStatuses
	if i := slices.IndexFunc(containers, func(s corev1.ContainerStatus) bool { return trouble(s) != "" }); i >= 0 {
		status = trouble(containers[i])
	}
	switch {
	case status != "Completed" || !slices.ContainsFunc(containers, isServing):
		return status
	case apiutil.IsPodReady(pod): // one container's completion says little while another runs
		return "Running"
	}
	return "NotReady"
}

func restartsCell(pod *corev1.Pod) string {
	p := progressOf(pod)
	counted := p.reached
	if p.begun {
		counted = slices.Concat(p.sidecars, pod.Status.ContainerStatuses)
	}
	var restarts int
	var last time.Time
	for _, status := range counted {
		restarts += int(status.RestartCount)
		if ended := status.LastTerminationState.Terminated; ended != nil && ended.FinishedAt.After(last) {
			last = ended.FinishedAt.Time
		}
	}
	if restarts == 0 || last.IsZero() {
		return strconv.Itoa(restarts)
	}
	return fmt.Sprintf("%d (%s ago)", restarts, kind.Since(last))
}

func gatesCell(pod *corev1.Pod) string {
	gates := pod.Spec.ReadinessGates
	if len(gates) == 0 {
		return kind.OrNone("")
	}
	return fmt.Sprintf("%d/%d", apiutil.Count(gates, func(g corev1.PodReadinessGate) bool { return isTrue(pod, g.ConditionType) }), len(gates))
}
