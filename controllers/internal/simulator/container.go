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
	containerRuntime           = "simulated"
	initialBackOff, maxBackOff = 10 * time.Second, 5 * time.Minute
	crashLoop                  = "CrashLoopBackOff"
	// The codes of a process that SIGTERM has ended, and of one that SIGKILL has.
	exitTerminated, exitKilled = 143, 137
)

type role int

const (
	initContainer role = iota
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
	switch r {
	case regular:
		return "containers"
	case ephemeral:
		return "ephemeralContainers"
	default:
		return "initContainers"
	}
}

// containersOf yields a pod's containers in the order in which they start.
func containersOf(spec *corev1.PodSpec) iter.Seq2[*corev1.Container, role] {
	return func(yield func(*corev1.Container, role) bool) {
		more := true
		for i := range spec.InitContainers {
			r := initContainer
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

// container works out one container's status during a [podSync].
type container struct {
	corev1.ContainerStatus
	sync     *podSync
	spec     *corev1.Container
	role     role
	behavior behavior
}

func (p *podSync) container(spec *corev1.Container, role role) *container {
	c := &container{sync: p, spec: spec, role: role, behavior: p.script.behaviorOf(spec, role)}
	c.ContainerStatus = ptr.Deref(statusIn(*role.statuses(p.status), spec.Name), corev1.ContainerStatus{Name: spec.Name})
	return c
}

// advance makes one change of state, so that watchers see each. Only an init container goes through at once.
func (c *container) advance(blocked bool, since time.Time) {
	switch running, exit := c.State.Running, c.State.Terminated; {
	case running != nil && c.Image != c.spec.Image && strings.HasPrefix(c.ContainerID, containerRuntime):
		c.event(corev1.EventTypeNormal, "Killing", "Container %s definition changed, will be restarted", c.Name)
		c.terminate(0)
		c.LastTerminationState, c.State = c.State, corev1.ContainerState{}
		c.start(since)
	case running != nil:
		if c.sync.reached(running.StartedAt.Add(c.behavior.runFor)) {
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
		if c.role == initContainer && c.State.Running != nil {
			c.advance(blocked, since)
		}
	}
}

// start runs the container, or else says what it waits for.
func (c *container) start(since time.Time) {
	p := c.sync
	last := c.LastTerminationState.Terminated
	switch missing := p.sources.missing(p.pod.Namespace, apiutil.EnvSources(c.spec)); {
	case p.scriptErr != nil:
		c.wait(invalidScript, p.scriptErr.Error())
	case p.sandboxFailure != "" || last == nil && !p.reached(since.Add(c.behavior.startDelay)):
		c.wait("ContainerCreating", "")
	case !c.behavior.pulls:
		c.failPull()
	case missing != "":
		if c.wait("CreateContainerConfigError", missing) {
			c.event(corev1.EventTypeWarning, "Failed", "Error: %s", withHint(missing))
		}
	case last != nil && c.Image == c.spec.Image && !p.reached(last.FinishedAt.Add(c.backOff())):
		pod := fmt.Sprintf("%s_%s(%s)", p.pod.Name, p.pod.Namespace, p.pod.UID)
		if c.wait(crashLoop, fmt.Sprintf("back-off %v restarting failed container=%s pod=%s", c.backOff(), c.Name, pod)) {
			c.event(corev1.EventTypeWarning, "BackOff", "Back-off restarting failed container %s in pod %s", c.Name, pod)
		}
	default:
		if last != nil {
			c.RestartCount++
		}
		c.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: p.now}}
		c.Image, c.ImageID = c.spec.Image, containerRuntime+"://"+c.spec.Image
		id := sha256.Sum256(fmt.Append(nil, p.pod.UID, c.Name, c.RestartCount))
		c.ContainerID = fmt.Sprintf("%s://%.16x", containerRuntime, id)
		c.event(corev1.EventTypeNormal, "Pulled", "Container image %q already present on machine", c.Image)
		c.event(corev1.EventTypeNormal, "Created", "Created container: %s", c.Name)
		c.event(corev1.EventTypeNormal, "Started", "Started container %s", c.Name)
	}
}

// backOff returns the delay before a restart. As in a kubelet, the first has none, and nor has one after a long run.
func (c *container) backOff() time.Duration {
	last := c.LastTerminationState.Terminated
	if c.RestartCount == 0 || last.FinishedAt.Sub(last.StartedAt.Time) > 2*maxBackOff {
		return 0
	}
	return min(initialBackOff<<min(c.RestartCount-1, 10), maxBackOff)
}

func (c *container) failPull() {
	const failed, backingOff = "ErrImagePull", "ImagePullBackOff"
	if waiting := c.State.Waiting; waiting == nil || waiting.Reason != failed && waiting.Reason != backingOff {
		c.wait(failed, "simulated by the annotation "+prefix+"image-pull")
		c.event(corev1.EventTypeWarning, "Failed", "Failed to pull image %q: %s", c.spec.Image, c.State.Waiting.Message)
	} else if c.wait(backingOff, fmt.Sprintf("Back-off pulling image %q", c.spec.Image)) {
		c.event(corev1.EventTypeNormal, "BackOff", "%s", c.State.Waiting.Message)
	}
}

func (c *container) wait(reason, message string) (changed bool) {
	waiting := corev1.ContainerStateWaiting{Reason: reason, Message: message}
	changed = c.State.Waiting == nil || *c.State.Waiting != waiting
	c.State = corev1.ContainerState{Waiting: &waiting}
	return changed
}

func (c *container) terminate(code int32) {
	exit := &corev1.ContainerStateTerminated{ExitCode: code, Reason: "Error", FinishedAt: c.sync.now, ContainerID: c.ContainerID}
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

// stop terminates a container. Unless atOnce is set, it waits for the stop delay or the end of the grace period.
func (c *container) stop(atOnce bool) {
	pod := c.sync.pod
	if c.State.Terminated != nil {
		return
	}
	if c.State.Running == nil {
		c.terminate(exitKilled)
		return
	}
	code := int32(0)
	if c.sync.script.completes || atOnce {
		code = exitTerminated // it was interrupted
	}
	if c.sync.eviction != "" {
		code = exitKilled
	}
	if !atOnce {
		grace := loop.Seconds(ptr.Deref(pod.DeletionGracePeriodSeconds, 0))
		if !c.sync.reached(pod.DeletionTimestamp.Add(min(c.behavior.stopDelay-grace, 0))) {
			return
		}
		if c.behavior.stopDelay > grace {
			code = exitKilled
		}
	}
	c.event(corev1.EventTypeNormal, "Killing", "Stopping container %s", c.Name)
	c.terminate(code)
}

func (c *container) restartsAfter(code int32) bool {
	if c.role == ephemeral || c.role == initContainer && code == 0 {
		return false
	}
	for _, rule := range c.spec.RestartPolicyRules {
		codes := rule.ExitCodes
		if codes == nil {
			continue
		}
		if slices.Contains(codes.Values, code) == (codes.Operator == corev1.ContainerRestartRuleOnExitCodesOpIn) {
			return true
		}
	}
	policy := cmp.Or(corev1.RestartPolicy(ptr.Deref(c.spec.RestartPolicy, "")), c.sync.pod.Spec.RestartPolicy)
	return policy == corev1.RestartPolicyAlways || policy == corev1.RestartPolicyOnFailure && code != 0
}

// unblockedAt says whether, and since when, an init container or a sidecar lets the next container start.
func (c *container) unblockedAt() (time.Time, bool) {
	if exit := c.State.Terminated; c.role == initContainer && exit != nil {
		return exit.FinishedAt.Time, exit.ExitCode == 0
	}
	if c.role == sidecar && c.State.Running != nil {
		return c.State.Running.StartedAt.Time, true
	}
	return time.Time{}, false
}

// fillStatus sets the fields that follow from the state. A container that exits at once is never ready.
func (c *container) fillStatus() {
	running := c.State.Running
	c.Image = cmp.Or(c.Image, c.spec.Image)
	c.Started = new(running != nil)
	switch c.role {
	case initContainer:
		_, c.Ready = c.unblockedAt()
	case ephemeral:
		return
	default:
		c.Ready = running != nil && c.behavior.ready && c.behavior.runFor > 0 &&
			c.sync.reached(running.StartedAt.Add(c.behavior.readyDelay))
	}
	if running != nil {
		c.sync.reached(running.StartedAt.Add(c.behavior.runFor)) // schedules the sync for its exit
	}
	if running != nil && c.sync.reportsResources {
		c.AllocatedResources = c.spec.Resources.Requests
		c.Resources = &corev1.ResourceRequirements{Limits: c.spec.Resources.Limits, Requests: c.spec.Resources.Requests}
	}
}

func (c *container) event(eventType, reason, format string, args ...any) {
	fieldPath := "spec." + c.role.field() + "{" + c.Name + "}"
	c.sync.events = append(c.sync.events, event{eventType, fieldPath, reason, fmt.Sprintf(format, args...)})
}
