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

// life is one step in a pod's life. It works out the next status, and when to look again.
type life struct {
	pod     *corev1.Pod
	status  *corev1.PodStatus
	script  script
	sources *sources
	now     metav1.Time
	// scriptFault and obstacle keep containers from starting.
	scriptFault error
	obstacle    string

	next  time.Time
	notes []note
}

// note is an Event, to be recorded once the status that it explains has been written.
type note struct {
	eventType, fieldPath, reason, message string
}

// reached reports whether a time has come, and otherwise asks to be called again by then.
func (l *life) reached(at time.Time) bool {
	if !at.After(l.now.Time) {
		return true
	}
	if at.Sub(l.now.Time) < forever/2 && (l.next.IsZero() || at.Before(l.next)) {
		l.next = at
	}
	return false
}

func (l *life) advance() {
	spec, status := &l.pod.Spec, l.status
	overdue := spec.ActiveDeadlineSeconds != nil && l.reached(status.StartTime.Add(loop.Seconds(*spec.ActiveDeadlineSeconds)))
	stopping := overdue || l.pod.DeletionTimestamp != nil

	var all []*container
	// A container may start once those that it waits for have, from the time at which the last of them did.
	blocked, since := false, status.StartTime.Time
	for spec, role := range containersOf(spec) {
		c := l.container(spec, role)
		if stopping {
			c.stop(overdue)
		} else {
			c.advance(blocked && role != ephemeral, since)
		}
		all = append(all, c)
		if role == initial || role == sidecar {
			at, done := c.clearedAt()
			blocked = blocked || !done
			if done && (role == initial || c.RestartCount == 0) {
				since = at
			}
		}
	}

	status.Phase = phaseOf(all, stopping)
	if overdue {
		status.Phase, status.Reason = corev1.PodFailed, "DeadlineExceeded"
		status.Message = "Pod was active on the node longer than the specified deadline"
		l.notes = append(l.notes, note{eventType: corev1.EventTypeNormal, reason: status.Reason, message: status.Message})
	}
	ended := status.Phase == corev1.PodSucceeded || status.Phase == corev1.PodFailed
	status.InitContainerStatuses, status.ContainerStatuses, status.EphemeralContainerStatuses = nil, nil, nil
	for _, c := range all {
		if ended && c.State.Running != nil {
			c.terminate(0) // a sidecar or a debugger
		}
		c.describe()
		list := c.role.statuses(status)
		*list = append(*list, c.ContainerStatus)
	}
	l.setConditions(all, ended)
}

func phaseOf(all []*container, stopping bool) corev1.PodPhase {
	var unstarted, active, failed bool
	for _, c := range all {
		exit := c.State.Terminated
		switch {
		case c.role == sidecar || c.role == ephemeral:
		case exit != nil && (stopping || !c.restartsAfter(exit.ExitCode)):
			failed = failed || exit.ExitCode != 0
			if failed && c.role == initial {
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

func (l *life) setConditions(all []*container, ended bool) {
	set := func(conditionType corev1.PodConditionType, holds bool, reason, message string) {
		condition := corev1.PodCondition{Type: conditionType, Status: corev1.ConditionTrue, ObservedGeneration: l.pod.Generation}
		if !holds {
			condition.Status, condition.Reason, condition.Message = corev1.ConditionFalse, reason, message
		} else if reason == "PodCompleted" {
			condition.Reason = reason
		}
		apiutil.SetPodCondition(l.status, condition)
	}
	var incomplete, unready []string
	begun := false
	for _, c := range all {
		if _, done := c.clearedAt(); !done && (c.role == initial || c.role == sidecar) {
			incomplete = append(incomplete, c.Name)
		}
		if !c.Ready && (c.role == regular || c.role == sidecar) {
			unready = append(unready, c.Name)
		}
		begun = begun || c.role == regular && c.ContainerID != ""
	}
	initReason, reason, message := "ContainersNotInitialized", "ContainersNotReady", fmt.Sprintf("containers with unready status: %s", unready)
	if l.status.Phase == corev1.PodSucceeded {
		initReason, reason, message = "PodCompleted", "PodCompleted", ""
	} else if ended {
		reason, message = "PodFailed", ""
	}
	set(corev1.PodReadyToStartContainers, l.status.PodIP != "" && !ended, "", "")
	set(corev1.PodInitialized, incomplete == nil || begun, initReason, fmt.Sprintf("containers with incomplete status: %s", incomplete))

	closed := slices.IndexFunc(l.pod.Spec.ReadinessGates, func(gate corev1.PodReadinessGate) bool {
		condition := apiutil.PodCondition(l.status, gate.ConditionType)
		return condition == nil || condition.Status != corev1.ConditionTrue
	})
	if unready == nil && closed >= 0 {
		set(corev1.PodReady, false, "ReadinessGatesNotReady", fmt.Sprintf("the readiness gate %q is not True", l.pod.Spec.ReadinessGates[closed].ConditionType))
	} else {
		set(corev1.PodReady, unready == nil, reason, message)
	}
	set(corev1.ContainersReady, unready == nil, reason, message)
	set(corev1.PodScheduled, true, "", "")
	l.status.ObservedGeneration = l.pod.Generation
}
