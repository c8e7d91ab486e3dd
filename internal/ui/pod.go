package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podresources "k8s.io/component-helpers/resource"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// podPatience is how long a pod may take to start without a known cause.
const podPatience = 10 * time.Second

// amounts are CPU in cores, memory in bytes, and pods.
type amounts struct {
	CPU    float64 `json:"cpu"`
	Memory float64 `json:"memory"`
	Pods   float64 `json:"pods"`
}

func amountsOf(list corev1.ResourceList) amounts {
	return amounts{
		CPU:    list.Cpu().AsApproximateFloat64(),
		Memory: list.Memory().AsApproximateFloat64(),
		Pods:   list.Pods().AsApproximateFloat64(),
	}
}

func (a *amounts) add(more amounts) {
	a.CPU += more.CPU
	a.Memory += more.Memory
	a.Pods += more.Pods
}

func (f *facts) readPod(object []byte) {
	pod := &corev1.Pod{Spec: *pick[corev1.PodSpec](object, "spec"), Status: *pick[corev1.PodStatus](object, "status")}
	if !apiutil.IsPodTerminal(pod) {
		f.node = pod.Spec.NodeName
		f.requests = amountsOf(podresources.PodRequests(pod, podresources.PodResourcesOptions{}))
		f.requests.Pods = 1
	}
	f.status.Text, f.trouble = diagnosePod(pod)
	switch {
	case f.trouble == nil:
		f.status.Tone = toneGood
	case f.trouble.patience > 0:
		f.status.Tone = toneBusy
	default:
		f.status.Tone = toneBad
	}
	isOfJob := slices.ContainsFunc(f.owners, func(owner metav1.OwnerReference) bool { return owner.Kind == "Job" })
	if isOfJob && pod.Status.Phase == corev1.PodFailed {
		f.trouble = nil // the Job tries again, or fails itself
	}
	if f.trouble != nil && f.trouble.since.IsZero() {
		f.trouble.since = f.created
	}
}

// diagnosePod returns a pod's state in a word, and why it is not running, or nil.
func diagnosePod(pod *corev1.Pod) (string, *trouble) {
	waiting := func(cause string) *trouble {
		return &trouble{what: "does not start", cause: cause, patience: podPatience, seeEvents: true}
	}
	scheduled := apiutil.Deref(apiutil.PodCondition(&pod.Status, corev1.PodScheduled))
	switch {
	case pod.Status.Phase == corev1.PodSucceeded:
		return "Completed", nil
	case pod.Status.Phase == corev1.PodFailed:
		return cmp.Or(pod.Status.Reason, "Failed"), &trouble{what: "has failed", cause: failureOf(pod)}
	case apiutil.IsPodReady(pod):
		return "Running", nil
	case len(pod.Spec.SchedulingGates) > 0:
		gate := pod.Spec.SchedulingGates[0].Name
		return "SchedulingGated", waiting("It waits for the scheduling gate " + gate + " to be removed")
	case pod.Spec.NodeName == "" && scheduled.Status == corev1.ConditionFalse:
		// The rest is about what else the scheduler has tried in vain, and the pod's Events have it.
		cause, _, _ := strings.Cut(cmp.Or(scheduled.Message, scheduled.Reason), " preemption: ")
		cause = strings.TrimSuffix(cause, " no new claims to deallocate,")
		return "Unschedulable", &trouble{what: "cannot be scheduled", cause: cause}
	case pod.Spec.NodeName == "":
		cause := fmt.Sprintf("The scheduler %q has not looked at it, and may not be running", pod.Spec.SchedulerName)
		return "Pending", waiting(cause)
	}
	containers := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	for _, container := range containers {
		if state, cause := diagnoseContainer(container); cause != nil {
			return state, cause
		}
	}
	ready := apiutil.Deref(apiutil.PodCondition(&pod.Status, corev1.PodReady))
	switch initialized := apiutil.Deref(apiutil.PodCondition(&pod.Status, corev1.PodInitialized)); {
	case pod.Status.Phase == corev1.PodRunning:
		unready := waiting(cmp.Or(ready.Message, "Its Ready condition is not true"))
		unready.what, unready.since, unready.seeEvents = "is not ready", ready.LastTransitionTime.Time, false
		return "NotReady", unready
	case len(containers) == 0:
		return "Pending", waiting(fmt.Sprintf("No kubelet on the node %s has reported on it", pod.Spec.NodeName))
	case initialized.Status == corev1.ConditionFalse:
		return "Initializing", waiting("Its init containers have not finished")
	default:
		return "ContainerCreating", waiting("Its containers are still being created")
	}
}

func diagnoseContainer(container corev1.ContainerStatus) (string, *trouble) {
	waiting, exit := apiutil.Deref(container.State.Waiting), container.State.Terminated
	if waiting.Reason == "CrashLoopBackOff" {
		exit = container.LastTerminationState.Terminated
	}
	switch {
	case exit != nil && (exit.ExitCode != 0 || waiting.Reason != ""):
		crashing := &trouble{what: "keeps crashing", cause: exitOf(container.Name, exit)}
		return cmp.Or(waiting.Reason, exit.Reason, "Error"), crashing
	case waiting.Reason == "", waiting.Reason == "ContainerCreating", waiting.Reason == "PodInitializing":
		return "", nil
	case waiting.Reason == "ErrImagePull", waiting.Reason == "ImagePullBackOff":
		cause := fmt.Sprintf("The image %s of the container %s cannot be pulled", container.Image, container.Name)
		return waiting.Reason, &trouble{what: "does not start", cause: cause}
	default:
		cause := fmt.Sprintf("The container %s waits: %s", container.Name, cmp.Or(waiting.Message, waiting.Reason))
		return waiting.Reason, &trouble{what: "does not start", cause: cause}
	}
}

func exitOf(container string, exit *corev1.ContainerStateTerminated) string {
	text := fmt.Sprintf("The container %s exited with code %d", container, exit.ExitCode)
	if exit.Reason != "" && exit.Reason != "Error" {
		text += " (" + exit.Reason + ")"
	}
	return text
}

func failureOf(pod *corev1.Pod) string {
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if exit := container.State.Terminated; pod.Status.Message == "" && exit != nil && exit.ExitCode != 0 {
			return exitOf(container.Name, exit)
		}
	}
	return cmp.Or(pod.Status.Message, "Its status gives no reason")
}
