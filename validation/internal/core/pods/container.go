package pods

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func (c *specChecker) containers() {
	names, hostPorts := rule.Seen[string]{}, rule.Seen[string]{}
	for container := range containersOf(c.spec, c.path) {
		if names.Again(container.Name) {
			c.Add(field.Duplicate(container.path.Child("name"), container.Name))
		}
		if container.role != regular {
			clear(hostPorts) // init containers run one at a time
		}
		c.ports(container, hostPorts)
		c.environment(container)
		c.mounts(container)
		c.devices(container)
		c.containerResources(container)
		c.containerSecurity(container)
		c.restarts(container)
		switch {
		case container.role == ephemeral:
			c.ephemeralContainer(container)
		case container.role == regular || container.isSidecar():
			c.probes(container)
			c.lifecycle(container)
		default:
			c.forbidFields(container.Container, container.path, "may not be set for init containers without restartPolicy=Always",
				"lifecycle", "livenessProbe", "readinessProbe", "startupProbe")
		}
	}
	for i, container := range c.spec.EphemeralContainers {
		if name := container.TargetContainerName; name != "" {
			if target := containerNamed(c.spec, name); target.Container == nil || target.role == ephemeral {
				c.Add(field.NotFound(c.path.Child(string(ephemeral)).Index(i).Child("targetContainerName"), name))
			}
		}
	}
}

// forbidFields refuses those of the named fields that are set in the struct pointed to.
func (r *report) forbidFields(pointer any, path *field.Path, why string, names ...string) {
	for _, name := range rule.SetFields(pointer) {
		if slices.Contains(names, name) {
			r.Forbidden(path.Child(name), why)
		}
	}
}

func (c *specChecker) ephemeralContainer(container placed) {
	const why = "cannot be set for an Ephemeral Container"
	c.forbidFields(container.Container, container.path, why, "ports", "resources", "resizePolicy", "restartPolicy",
		"restartPolicyRules", "lifecycle", "livenessProbe", "readinessProbe", "startupProbe")
	for i := range container.VolumeMounts {
		c.forbidFields(&container.VolumeMounts[i], container.path.Child("volumeMounts").Index(i), why, "subPath", "subPathExpr")
	}
}

func (c *specChecker) ports(container placed, hostPorts rule.Seen[string]) {
	names := rule.Seen[string]{}
	for i, port := range container.Ports {
		path := container.path.Child("ports").Index(i)
		if names.Again(port.Name) {
			c.Add(field.Duplicate(path.Child("name"), port.Name))
		}
		if port.HostPort == 0 {
			continue
		}
		if address := fmt.Sprintf("%s/%s/%d", port.Protocol, port.HostIP, port.HostPort); hostPorts.Again(address) {
			c.Add(field.Duplicate(path.Child("hostPort"), address))
		}
		if c.spec.HostNetwork && container.role == regular && port.HostPort != port.ContainerPort {
			c.Invalid(path.Child("hostPort"), port.HostPort, "must match `containerPort` when `hostNetwork` is true")
		}
	}
}

func (c *specChecker) restarts(container placed) {
	if len(container.RestartPolicyRules) > 0 && container.RestartPolicy == nil {
		c.Required(container.path.Child("restartPolicy"), "must specify restartPolicy when restart rules are used")
	}
	resources := rule.Seen[corev1.ResourceName]{}
	for i, policy := range container.ResizePolicy {
		path := container.path.Child("resizePolicy")
		if resources.Again(policy.ResourceName) {
			c.Add(field.Duplicate(path.Index(i), policy.ResourceName))
		}
		if c.spec.RestartPolicy == corev1.RestartPolicyNever && policy.RestartPolicy != corev1.NotRequired {
			c.Invalid(path, policy.RestartPolicy, "must be 'NotRequired' when `restartPolicy` is 'Never'")
		}
	}
}

func (c *specChecker) probes(container placed) {
	check := func(name string, probe *corev1.Probe) {
		if probe != nil {
			path := container.path.Child(name)
			c.ExactlyOne(&probe.ProbeHandler, "handler type", path)
			c.requests(probe.HTTPGet, probe.TCPSocket, path)
		}
	}
	check("livenessProbe", container.LivenessProbe)
	check("readinessProbe", container.ReadinessProbe)
	check("startupProbe", container.StartupProbe)
	if probe := container.ReadinessProbe; probe != nil && probe.TerminationGracePeriodSeconds != nil {
		c.Invalid(container.path.Child("readinessProbe", "terminationGracePeriodSeconds"), *probe.TerminationGracePeriodSeconds,
			"must not be set for readinessProbes")
	}
}

func (c *specChecker) lifecycle(container placed) {
	lifecycle := container.Lifecycle
	if lifecycle == nil {
		return
	}
	check := func(name string, handler *corev1.LifecycleHandler) {
		if handler == nil {
			return
		}
		path := container.path.Child("lifecycle", name)
		c.ExactlyOne(handler, "handler type", path)
		c.requests(handler.HTTPGet, handler.TCPSocket, path)
		if sleep, grace := handler.Sleep, apiutil.Deref(c.spec.TerminationGracePeriodSeconds); sleep != nil && (sleep.Seconds < 0 || sleep.Seconds > grace) {
			c.Invalid(path.Child("sleep"), sleep.Seconds, fmt.Sprintf("must be non-negative and less than terminationGracePeriodSeconds (%d)", grace))
		}
	}
	check("postStart", lifecycle.PostStart)
	check("preStop", lifecycle.PreStop)

	onWindows := []corev1.Signal{corev1.SIGKILL, corev1.SIGTERM}
	switch signal, path := lifecycle.StopSignal, container.path.Child("lifecycle", "stopSignal"); {
	case signal == nil:
	case c.spec.OS == nil:
		c.Forbidden(path, "may not be set for containers with empty `spec.os.name`")
	case c.spec.OS.Name == corev1.Windows && !slices.Contains(onWindows, *signal):
		c.Add(field.NotSupported(path, *signal, onWindows))
	}
}

// requests validates the network calls that a probe or a hook can make.
func (r *report) requests(get *corev1.HTTPGetAction, socket *corev1.TCPSocketAction, path *field.Path) {
	if socket != nil {
		r.port(socket.Port, path.Child("tcpSocket", "port"))
	}
	if get != nil {
		r.port(get.Port, path.Child("httpGet", "port"))
		for _, header := range get.HTTPHeaders {
			r.Invalid(path.Child("httpGet", "httpHeaders"), header.Name, validation.IsHTTPHeaderName(header.Name)...)
		}
	}
}

func (r *report) port(port intstr.IntOrString, path *field.Path) {
	if port.Type == intstr.Int {
		r.Invalid(path, port.IntVal, validation.IsValidPortNum(port.IntValue())...)
	} else {
		r.Invalid(path, port.StrVal, validation.IsValidPortName(port.StrVal)...)
	}
}
