package pods

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func validatePodStatus(p profile.Profile, pod, old *corev1.Pod) field.ErrorList {
	c := specChecker{spec: &pod.Spec, path: rule.Spec()}
	status, path := &pod.Status, rule.Status()
	c.fixedAnnotations(pod.Annotations, old.Annotations)
	c.annotations(pod.Annotations, rule.Annotations())
	if p.Enabled("ImmutablePodQOSClass") {
		c.Add(rule.Immutable(status.QOSClass, old.Status.QOSClass, path.Child("qosClass"))...)
	}
	if name := status.NominatedNodeName; name != "" && name != old.Status.NominatedNodeName &&
		old.Spec.NodeName != "" &&
		p.Enabled("ClearingNominatedNodeNameAfterBinding") {
		c.Forbidden(path.Child("nominatedNodeName"), "may not be set on pods that are already bound to a node")
	}

	c.addresses(podIPs(status), path.Child("podIPs"))
	c.addresses(hostIPs(status), path.Child("hostIPs"))
	if len(status.HostIPs) > 0 && status.HostIPs[0].IP != status.HostIP {
		c.Invalid(path.Child("hostIPs").Index(0).Child("ip"), status.HostIPs[0].IP, "must be equal to `hostIP`")
	}

	c.containerStatuses(status.ContainerStatuses, old.Status.ContainerStatuses, path.Child("containerStatuses"))
	c.containerStatuses(status.InitContainerStatuses, old.Status.InitContainerStatuses, path.Child("initContainerStatuses"))
	c.containerStatuses(status.EphemeralContainerStatuses, old.Status.EphemeralContainerStatuses, path.Child("ephemeralContainerStatuses"))

	claims := rule.Seen[string]{}
	for i, claim := range status.ResourceClaimStatuses {
		path := path.Child("resourceClaimStatuses").Index(i).Child("name")
		if !hasClaim(c.spec, claim.Name) {
			c.Invalid(path, claim.Name, "must match the name of an entry in `spec.resourceClaims`")
		} else if claims.Again(claim.Name) {
			c.Add(field.Duplicate(path, claim.Name))
		}
	}
	for i, mapping := range apiutil.Deref(status.ExtendedResourceClaimStatus).RequestMappings {
		path := path.Child("extendedResourceClaimStatus", "requestMappings").Index(i)
		if container := containerNamed(c.spec, mapping.ContainerName); container.Container == nil {
			c.Invalid(path.Child("containerName"), mapping.ContainerName, "must match the name of a container")
		} else if !usesResource(container, corev1.ResourceName(mapping.ResourceName)) {
			c.Invalid(path.Child("resourceName"), mapping.ResourceName,
				"must match one of the container's resource requests")
		}
	}
	for i, health := range status.VolumeHealth {
		if c.volumeNamed(health.Name) == nil {
			c.Add(field.NotFound(path.Child("volumeHealth").Index(i).Child("name"), health.Name))
		}
	}
	return c.List
}

func podIPs(status *corev1.PodStatus) (addresses []string) {
	for _, address := range status.PodIPs {
		addresses = append(addresses, address.IP)
	}
	return addresses
}

func hostIPs(status *corev1.PodStatus) (addresses []string) {
	for _, address := range status.HostIPs {
		addresses = append(addresses, address.IP)
	}
	return addresses
}

func (r *report) addresses(addresses []string, path *field.Path) {
	for i, address := range addresses {
		r.Add(validation.IsValidIPForLegacyField(path.Index(i), address, false, nil)...)
	}
	if len(addresses) > 1 {
		if dual, err := netutils.IsDualStackIPStrings(addresses); err != nil || !dual || len(addresses) > 2 {
			r.Invalid(path, addresses, "may specify no more than one IP for each IP family")
		}
	}
}

func (c *specChecker) containerStatuses(statuses, old []corev1.ContainerStatus, path *field.Path) {
	for i, status := range statuses {
		if status.User != nil && status.User.Linux != nil && apiutil.Deref(c.spec.OS).Name == corev1.Windows {
			c.Forbidden(path.Index(i).Child("user", "linux"), "cannot be set for a windows pod")
		}
		c.resourceHealth(status, path.Index(i).Child("allocatedResourcesStatus"))
		j := slices.IndexFunc(old, func(before corev1.ContainerStatus) bool { return before.Name == status.Name })
		if j >= 0 && old[j].State.Terminated != nil && status.State.Terminated == nil && !c.mayRestart(status.Name, old[j].State.Terminated.ExitCode) {
			c.Forbidden(path.Index(i).Child("state"), "may not be transitioned to non-terminated state")
		}
	}
}

func (c *specChecker) resourceHealth(status corev1.ContainerStatus, path *field.Path) {
	for i, health := range status.AllocatedResourcesStatus {
		path := path.Index(i)
		if container := containerNamed(c.spec, status.Name); container.Container != nil &&
			!usesResource(container, health.Name) {
			c.Invalid(path.Child("name"), health.Name, "must match one of the container's resource requests or claims")
		}
		c.Add(rule.Repeats(health.Resources, path.Child("resources"), "resourceID",
			func(r corev1.ResourceHealth) string { return string(r.ResourceID) })...)
	}
}

// usesResource takes a claim as "claim:NAME" or "claim:NAME/REQUEST".
func usesResource(container placed, name corev1.ResourceName) bool {
	_, requested := container.Resources.Requests[name]
	return requested || slices.ContainsFunc(container.Resources.Claims, func(claim corev1.ResourceClaim) bool {
		return string(name) == strings.TrimSuffix("claim:"+claim.Name+"/"+claim.Request, "/")
	})
}

// mayRestart reports whether a container that has ended with this code can run again.
func (c *specChecker) mayRestart(name string, exitCode int32) bool {
	policy := c.spec.RestartPolicy
	for container := range containersOf(c.spec, nil) {
		for _, rule := range container.RestartPolicyRules {
			codes := apiutil.Deref(rule.ExitCodes)
			matches := slices.Contains(codes.Values, exitCode) == (codes.Operator == corev1.ContainerRestartRuleOnExitCodesOpIn)
			if rule.Action == corev1.ContainerRestartRuleActionRestartAllContainers || container.Name == name && matches {
				return true
			}
		}
		if container.Name == name && container.role == ephemeral {
			return false
		}
		if container.Name == name && container.RestartPolicy != nil {
			policy = corev1.RestartPolicy(*container.RestartPolicy)
		}
	}
	return policy == corev1.RestartPolicyAlways || policy == corev1.RestartPolicyOnFailure && exitCode != 0
}
