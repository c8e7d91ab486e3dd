package simulator

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

const (
	containerRuntime             = "simulated"
	firstBackOff, longestBackOff = 10 * time.Second, 5 * time.Minute
	crashLoop                    = "CrashLoopBackOff"
	// The codes of a process that SIGTERM has ended, and of one that SIGKILL has.
	exitTerminated, exitKilled = 143, 137
)

type role int

const (
	initial role = iota
	sidecar
	regular
	ephemeral
)

func (r role) statuses(status *corev1.PodStatus) *[]corev1.ContainerStatus {
	switch r {
	case regular:
		return &status.ContainerStatuses
	case ephemeral:
		return &status.EphemeralContainerStatuses
	default:
		return &status.InitContainerStatuses
	}
}

// field is the name of the role's list in a pod's spec.
func (r role) field() string {
	return [...]string{initial: "initContainers", sidecar: "initContainers", regular: "containers", ephemeral: "ephemeralContainers"}[r]
}

// containersOf yields a pod's containers in the order in which they start.
func containersOf(spec *corev1.PodSpec) iter.Seq2[*corev1.Container, role] {
	return func(yield func(*corev1.Container, role) bool) {
		more := true
		for i := range spec.InitContainers {
			r := initial
			if apiutil.IsSidecar(&spec.InitContainers[i]) {
				r = sidecar
			}
			more = more && yield(&spec.InitContainers[i], r)
		}
		for i := range spec.Containers {
			more = more && yield(&spec.Containers[i], regular)
		}
		for i := range spec.EphemeralContainers {
			more = more && yield((*corev1.Container)(&spec.EphemeralContainers[i].EphemeralContainerCommon), ephemeral)
		}
	}
}

func statusIn(statuses []corev1.ContainerStatus, name string) *corev1.ContainerStatus {
	return apiutil.Find(statuses, func(status corev1.ContainerStatus) bool { return status.Name == name })
}

// container is one container's part in a step of its pod's life.
type container struct {
	corev1.ContainerStatus
	life     *life
	spec     *corev1.Container
	role     role
	behavior behavior
}

func (l *life) container(spec *corev1.Container, role role) *container {
	c := &container{life: l, spec: spec, role: role, behavior: l.script.behaviorOf(spec, role)}
	c.ContainerStatus = ptr.Deref(statusIn(*role.statuses(l.status), spec.Name), corev1.ContainerStatus{Name: spec.Name})
	return c
}

// advance makes one change of state, so that watchers see each. Only an init container goes through at once.
func (c *container) advance(blocked bool, since time.Time) {
	switch running, exit := c.State.Running, c.State.Terminated; {
	case running != nil && c.Image != c.spec.Image && strings.HasPrefix(c.ContainerID, containerRuntime):
		c.note(corev1.EventTypeNormal, "Killing", "Container %s definition changed, will be restarted", c.Name)
		c.terminate(0)
		c.LastTerminationState, c.State = c.State, corev1.ContainerState{}
		c.start(since)
	case running != nil:
		if c.life.reached(running.StartedAt.Add(c.behavior.runFor)) {
			c.terminate(c.behavior.exitCode)
		}
	case exit != nil:
		if c.restartsAfter(exit.ExitCode) {
			c.LastTerminationState, c.State = c.State, corev1.ContainerState{}
			c.start(since)
		}
	case blocked:
		c.wait("PodInitializing", "")
	default:
		c.start(since)
		if c.role == initial && c.State.Running != nil {
			c.advance(blocked, since)
		}
	}
}

// start runs the container, or else says what it waits for.
func (c *container) start(since time.Time) {
	l, last := c.life, c.LastTerminationState.Terminated
	switch fault := l.sources.environmentFault(l.pod.Namespace, c.spec); {
	case l.scriptFault != nil:
		c.wait(invalidScript, l.scriptFault.Error())
	case l.obstacle != "" || last == nil && !l.reached(since.Add(c.behavior.startDelay)):
		c.wait("ContainerCreating", "")
	case !c.behavior.pulls:
		c.failPull()
	case fault != "":
		if c.wait("CreateContainerConfigError", fault) {
			c.note(corev1.EventTypeWarning, "Failed", "Error: %s", fault)
		}
	case last != nil && c.Image == c.spec.Image && !l.reached(last.FinishedAt.Add(c.backOff())):
		if c.wait(crashLoop, fmt.Sprintf("back-off %v restarting failed container=%s pod=%s_%s(%s)", c.backOff(), c.Name, l.pod.Name, l.pod.Namespace, l.pod.UID)) {
			c.note(corev1.EventTypeWarning, "BackOff", "Back-off restarting failed container %s in pod %s_%s(%s)", c.Name, l.pod.Name, l.pod.Namespace, l.pod.UID)
		}
	default:
		if last != nil {
			c.RestartCount++
		}
		c.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: l.now}}
		c.Image, c.ImageID = c.spec.Image, containerRuntime+"://"+c.spec.Image
		c.ContainerID = fmt.Sprintf("%s://%.16x", containerRuntime, sha256.Sum256(fmt.Append(nil, l.pod.UID, c.Name, c.RestartCount)))
		c.note(corev1.EventTypeNormal, "Pulled", "Container image %q already present on machine", c.Image)
		c.note(corev1.EventTypeNormal, "Created", "Created container: %s", c.Name)
		c.note(corev1.EventTypeNormal, "Started", "Started container %s", c.Name)
	}
}

// backOff is a kubelet's: the first restart is at once, and so is one after a long run.
func (c *container) backOff() time.Duration {
	if last := c.LastTerminationState.Terminated; c.RestartCount == 0 || last.FinishedAt.Sub(last.StartedAt.Time) > 2*longestBackOff {
		return 0
	}
	return min(firstBackOff<<min(c.RestartCount-1, 10), longestBackOff)
}

func (c *container) failPull() {
	const failed, backingOff = "ErrImagePull", "ImagePullBackOff"
	if waiting := c.State.Waiting; waiting == nil || waiting.Reason != failed && waiting.Reason != backingOff {
		c.wait(failed, "simulated by the annotation "+prefix+"image-pull")
		c.note(corev1.EventTypeWarning, "Failed", "Failed to pull image %q: %s", c.spec.Image, c.State.Waiting.Message)
	} else if c.wait(backingOff, fmt.Sprintf("Back-off pulling image %q", c.spec.Image)) {
		c.note(corev1.EventTypeNormal, "BackOff", "%s", c.State.Waiting.Message)
	}
}

func (c *container) wait(reason, message string) (changed bool) {
	waiting := corev1.ContainerStateWaiting{Reason: reason, Message: message}
	changed = c.State.Waiting == nil || *c.State.Waiting != waiting
	c.State = corev1.ContainerState{Waiting: &waiting}
	return changed
}

func (c *container) terminate(code int32) {
	exit := &corev1.ContainerStateTerminated{ExitCode: code, Reason: "Error", FinishedAt: c.life.now, ContainerID: c.ContainerID}
	if code == 0 {
		exit.Reason = "Completed"
	}
	if c.State.Running == nil {
		exit.Reason, exit.FinishedAt = "ContainerStatusUnknown", metav1.Time{}
	} else {
		exit.StartedAt = c.State.Running.StartedAt
	}
	c.State = corev1.ContainerState{Terminated: exit}
}

// stop ends a container whose pod is being deleted, or at once one whose pod is overdue.
func (c *container) stop(atOnce bool) {
	pod := c.life.pod
	if c.State.Terminated != nil {
		return
	}
	if c.State.Running == nil {
		c.terminate(exitKilled)
		return
	}
	code := int32(0)
	if c.life.script.completes || atOnce {
		code = exitTerminated // its task is not done
	}
	if !atOnce {
		grace := loop.Seconds(ptr.Deref(pod.DeletionGracePeriodSeconds, 0))
		if !c.life.reached(pod.DeletionTimestamp.Add(min(c.behavior.stopDelay-grace, 0))) {
			return
		}
		if c.behavior.stopDelay > grace {
			code = exitKilled
		}
	}
	c.note(corev1.EventTypeNormal, "Killing", "Stopping container %s", c.Name)
	c.terminate(code)
}

func (c *container) restartsAfter(code int32) bool {
	if c.role == ephemeral || c.role == initial && code == 0 {
		return false
	}
	for _, rule := range c.spec.RestartPolicyRules {
		if codes := rule.ExitCodes; codes != nil && slices.Contains(codes.Values, code) == (codes.Operator == corev1.ContainerRestartRuleOnExitCodesOpIn) {
			return true
		}
	}
	policy := cmp.Or(corev1.RestartPolicy(ptr.Deref(c.spec.RestartPolicy, "")), c.life.pod.Spec.RestartPolicy)
	return policy == corev1.RestartPolicyAlways || policy == corev1.RestartPolicyOnFailure && code != 0
}

// clearedAt says whether, and since when, an init container or a sidecar lets the next container start.
func (c *container) clearedAt() (time.Time, bool) {
	if exit := c.State.Terminated; c.role == initial && exit != nil {
		return exit.FinishedAt.Time, exit.ExitCode == 0
	}
	if c.role == sidecar && c.State.Running != nil {
		return c.State.Running.StartedAt.Time, true
	}
	return time.Time{}, false
}

// describe fills in what follows from the state. A task that exits at once is never ready.
func (c *container) describe() {
	running := c.State.Running
	c.Image, c.Started = cmp.Or(c.Image, c.spec.Image), new(running != nil)
	switch c.role {
	case initial:
		_, c.Ready = c.clearedAt()
	case ephemeral:
		return
	default:
		c.Ready = running != nil && c.behavior.ready && c.behavior.runFor > 0 && c.life.reached(running.StartedAt.Add(c.behavior.readyDelay))
	}
	if running != nil {
		c.life.reached(running.StartedAt.Add(c.behavior.runFor)) // for the call at its exit
		c.AllocatedResources, c.Resources = c.spec.Resources.Requests, &corev1.ResourceRequirements{Limits: c.spec.Resources.Limits, Requests: c.spec.Resources.Requests}
	}
}

func (c *container) note(eventType, reason, format string, args ...any) {
	c.life.notes = append(c.life.notes, note{eventType, "spec." + c.role.field() + "{" + c.Name + "}", reason, fmt.Sprintf(format, args...)})
}
