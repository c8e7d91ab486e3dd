package simulator

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// podSync is one sync of a pod. It works out the pod's next status, and when to sync it again.
type podSync struct {
	pod     *corev1.Pod
	status  *corev1.PodStatus
	script  script
	sources *sources
	now     metav1.Time
	// reportsResources is set if the kubelet tells what it has given each container.
	reportsResources bool
	// No container starts while either of these is set.
	scriptErr      error
	sandboxFailure string
	// eviction, if set, is the message with which the pod is killed.
	eviction string

	next   time.Time
	events []event
}

// event is recorded once the status that it explains has been written.
type event struct {
	eventType, fieldPath, reason, message string
}

func (p *podSync) event(eventType, reason, message string) {
	p.events = append(p.events, event{eventType: eventType, reason: reason, message: message})
}

// reached reports whether a time has come. If not, it schedules a sync for that time.
func (p *podSync) reached(at time.Time) bool {
	if !at.After(p.now.Time) {
		return true
	}
	if at.Sub(p.now.Time) < forever/2 && (p.next.IsZero() || at.Before(p.next)) {
		p.next = at
	}
	return false
}

func (p *podSync) advance() {
	spec, status := &p.pod.Spec, p.status
	overdue := spec.ActiveDeadlineSeconds != nil &&
		p.reached(status.StartTime.Add(loop.Seconds(*spec.ActiveDeadlineSeconds)))
	stopping := overdue || p.eviction != "" || p.pod.DeletionTimestamp != nil

	var all []*container
	// A container is blocked until the init containers before it have finished and the sidecars have started.
	// Its start delay counts from then.
	blocked, since := false, status.StartTime.Time
	for spec, role := range containersOf(spec) {
		c := p.container(spec, role)
		if stopping {
			c.stop(overdue || p.eviction != "")
		} else {
			c.advance(blocked && role != ephemeral, since)
		}
		all = append(all, c)
		if role == initContainer || role == sidecar {
			at, done := c.unblockedAt()
			blocked = blocked || !done
			if done && (role == initContainer || c.RestartCount == 0) {
				since = at
			}
		}
	}

	status.Phase = phaseOf(all, stopping)
	if p.eviction != "" {
		status.Phase, status.Reason, status.Message = corev1.PodFailed, reasonEvicted, p.eviction
		apiutil.SetPodCondition(status, corev1.PodCondition{
			Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, ObservedGeneration: p.pod.Generation,
			Reason: corev1.PodReasonTerminationByKubelet, Message: p.eviction,
		})
		p.event(corev1.EventTypeWarning, status.Reason, status.Message)
	} else if overdue {
		status.Phase, status.Reason = corev1.PodFailed, "DeadlineExceeded"
		status.Message = "Pod was active on the node longer than the specified deadline"
		p.event(corev1.EventTypeNormal, status.Reason, status.Message)
	}
	ended := status.Phase == corev1.PodSucceeded || status.Phase == corev1.PodFailed
	status.InitContainerStatuses, status.ContainerStatuses, status.EphemeralContainerStatuses = nil, nil, nil
	for _, c := range all {
		if ended && c.State.Running != nil {
			c.terminate(0) // a sidecar or a debugger
		}
		c.fillStatus()
		list := c.role.statuses(status)
		*list = append(*list, c.ContainerStatus)
	}
	p.setConditions(all, ended)
}

func phaseOf(all []*container, stopping bool) corev1.PodPhase {
	var unstarted, active, failed bool
	for _, c := range all {
		exit := c.State.Terminated
		switch {
		case c.role == sidecar || c.role == ephemeral:
		case exit != nil && (stopping || !c.restartsAfter(exit.ExitCode)):
			failed = failed || exit.ExitCode != 0
			if failed && c.role == initContainer {
				return corev1.PodFailed
			}
		case c.role == regular && (c.State.Waiting == nil || c.LastTerminationState.Terminated != nil):
			active = true
		default:
			unstarted = true
		}
	}
	switch {
	case unstarted:
		return corev1.PodPending
	case active:
		return corev1.PodRunning
	case failed:
		return corev1.PodFailed
	}
	return corev1.PodSucceeded
}

func (p *podSync) setConditions(all []*container, ended bool) {
	set := func(conditionType corev1.PodConditionType, holds bool, reason, message string) {
		condition := corev1.PodCondition{Type: conditionType, Status: corev1.ConditionTrue, ObservedGeneration: p.pod.Generation}
		if !holds {
			condition.Status, condition.Reason, condition.Message = corev1.ConditionFalse, reason, message
		} else if reason == "PodCompleted" {
			condition.Reason = reason
		}
		apiutil.SetPodCondition(p.status, condition)
	}
	var incomplete, unready []string
	begun := false
	for _, c := range all {
		if _, done := c.unblockedAt(); !done && (c.role == initContainer || c.role == sidecar) {
			incomplete = append(incomplete, c.Name)
		}
		if !c.Ready && (c.role == regular || c.role == sidecar) {
			unready = append(unready, c.Name)
		}
		begun = begun || c.role == regular && c.ContainerID != ""
	}
	initReason := "ContainersNotInitialized"
	reason, message := "ContainersNotReady", fmt.Sprintf("containers with unready status: %s", unready)
	if p.status.Phase == corev1.PodSucceeded {
		initReason, reason, message = "PodCompleted", "PodCompleted", ""
	} else if ended {
		reason, message = "PodFailed", ""
	}
	set(corev1.PodReadyToStartContainers, p.status.PodIP != "" && !ended, "", "")
	initMessage := fmt.Sprintf("containers with incomplete status: %s", incomplete)
	set(corev1.PodInitialized, incomplete == nil || begun, initReason, initMessage)

	closed := slices.IndexFunc(p.pod.Spec.ReadinessGates, func(gate corev1.PodReadinessGate) bool {
		condition := apiutil.PodCondition(p.status, gate.ConditionType)
		return condition == nil || condition.Status != corev1.ConditionTrue
	})
	if unready == nil && closed >= 0 {
		gate := p.pod.Spec.ReadinessGates[closed].ConditionType
		set(corev1.PodReady, false, "ReadinessGatesNotReady", fmt.Sprintf("the readiness gate %q is not True", gate))
	} else {
		set(corev1.PodReady, unready == nil, reason, message)
	}
	set(corev1.ContainersReady, unready == nil, reason, message)
	set(corev1.PodScheduled, true, "", "")
	p.status.ObservedGeneration = p.pod.Generation
}
