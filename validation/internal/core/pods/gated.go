package pods

import (
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/core/nodeselector"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// ValidateGatedTemplate applies the rules of a pod template, which may be nil, that depend on the profile.
func ValidateGatedTemplate(p profile.Profile, template *corev1.PodTemplateSpec, path *field.Path) field.ErrorList {
	if template == nil {
		return nil
	}
	c := validateGatedSpec(p, &template.Spec, path.Child("spec"))
	for i := range template.Spec.Volumes {
		if image := template.Spec.Volumes[i].Image; image != nil && image.Reference == "" &&
			p.Enabled("TemplateImageVolumeValidation") {
			c.Required(c.path.Child("volumes").Index(i).Child("image", "reference"), "")
		}
	}
	return c.List
}

func validateGatedPod(p profile.Profile, pod *corev1.Pod) field.ErrorList {
	c := validateGatedSpec(p, &pod.Spec, rule.Spec())
	c.Add(statusAddresses(&pod.Status).Validate(p)...)
	if len(pod.Spec.ResourceClaims) > 0 && isStatic(pod) && p.Enabled("StaticPodResourceClaimValidation") {
		c.Forbidden(field.NewPath(""), "static pods do not support resource claims")
	}
	for i, status := range pod.Status.ContainerStatuses {
		if uid := apiutil.Deref(apiutil.Deref(status.User).Linux).UID; uid > math.MaxInt32 &&
			!p.Enabled("UnsignedContainerStatusUID") {
			c.Invalid(rule.Status("containerStatuses").Index(i).Child("user", "linux", "uid"), uid,
				validation.IsValidUserID(uid)...)
		}
	}
	return c.List
}

// gatedChecker is a [specChecker] for the rules that depend on the profile.
type gatedChecker struct {
	specChecker
	profile.Profile
}

func validateGatedSpec(p profile.Profile, spec *corev1.PodSpec, path *field.Path) *gatedChecker {
	c := &gatedChecker{specChecker{spec: spec, path: path}, p}
	c.Add(specAddresses(spec, path).Validate(p)...)
	c.gatedPlacement()
	c.gatedSecurity()
	c.gatedPodResources()
	for i, search := range apiutil.Deref(spec.DNSConfig).Searches {
		if !c.Enabled("RelaxedDNSSearchValidation") {
			search = strings.TrimSuffix(search, ".")
			c.Invalid(path.Child("dnsConfig", "searches").Index(i), search, validation.IsDNS1123Subdomain(search)...)
		}
	}
	for container := range containersOf(spec, path) {
		c.gatedEnvironment(container)
		c.gatedLifecycle(container)
		c.gatedRestarts(container)
		c.gatedResizePolicy(container)
		c.gatedVolumeUse(container)
	}
	return c
}

func (c *gatedChecker) gatedPlacement() {
	if nodes := apiutil.Deref(c.spec.Affinity).NodeAffinity; nodes != nil {
		path := c.path.Child("affinity", "nodeAffinity", requiredTerms)
		c.Add(nodeselector.ValidateValues(c.Profile, nodes.RequiredDuringSchedulingIgnoredDuringExecution, path)...)
	}
	for i, constraint := range c.spec.TopologySpreadConstraints {
		selector := apiutil.Deref(constraint.LabelSelector)
		for j, key := range constraint.MatchLabelKeys {
			_, used := selector.MatchLabels[key]
			used = used || slices.ContainsFunc(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool {
				return r.Key == key
			})
			if used && !c.Enabled("MatchLabelKeysInPodTopologySpreadSelectorMerge") {
				path := c.path.Child("topologySpreadConstraints").Index(i).Child("matchLabelKeys").Index(j)
				c.Invalid(path, key, "exists in both matchLabelKeys and labelSelector")
			}
		}
	}
}

func (c *gatedChecker) gatedPodResources() {
	if c.spec.Resources == nil {
		return
	}
	path := c.path.Child("resources")
	if apiutil.Deref(c.spec.OS).Name == corev1.Windows && c.Enabled("PodLevelResourcesLinuxOnly") {
		c.Forbidden(path, "cannot be set for a windows pod")
	}
	for _, name := range rule.ResourceNames(c.spec.Resources.Limits) {
		if rule.IsHugePages(name) && !c.Enabled("PodLevelHugePages") {
			c.Add(field.NotSupported(path.Child("limits").Key(string(name)), name, []string{"cpu", "memory"}))
		}
	}
}

func (c *gatedChecker) hasOwnUsers() bool { return !ptr.Deref(c.spec.HostUsers, true) }

func (c *gatedChecker) gatedSecurity() {
	if c.hasOwnUsers() && c.spec.HostNetwork && !c.Enabled("UserNamespacesHostNetworkSupport") {
		c.Forbidden(c.path.Child("hostNetwork"), needsHostUsers)
	}
	if context := c.spec.SecurityContext; context != nil && context.SELinuxChangePolicy != nil &&
		*context.SELinuxChangePolicy == corev1.SELinuxChangePolicyMountOption && !c.Enabled("SELinuxMount") {
		path := c.path.Child("securityContext", "seLinuxChangePolicy")
		c.Add(field.NotSupported(path, *context.SELinuxChangePolicy, []string{"Recursive"}))
	}
}

func (c *gatedChecker) gatedEnvironment(container placed) {
	if c.Enabled("RelaxedEnvironmentVariableValidation") {
		return
	}
	check := func(name string, path *field.Path) {
		if name != "" {
			c.Invalid(path, name, validation.IsEnvVarName(name)...)
		}
	}
	for i, variable := range container.Env {
		check(variable.Name, container.path.Child("env").Index(i).Child("name"))
	}
	for i, source := range container.EnvFrom {
		check(source.Prefix, container.path.Child("envFrom").Index(i).Child("prefix"))
	}
}

func (c *gatedChecker) gatedLifecycle(container placed) {
	if container.Lifecycle == nil || c.Enabled("PodLifecycleSleepActionAllowZero") {
		return
	}
	check := func(name string, handler *corev1.LifecycleHandler) {
		if sleep := apiutil.Deref(handler).Sleep; sleep != nil && sleep.Seconds == 0 {
			c.Invalid(container.path.Child("lifecycle", name, "sleep"), 0, "must be greater than 0")
		}
	}
	check("postStart", container.Lifecycle.PostStart)
	check("preStop", container.Lifecycle.PreStop)
}

func (c *gatedChecker) gatedRestarts(container placed) {
	if container.RestartPolicy == nil {
		return
	}
	switch path := container.path.Child("restartPolicy"); {
	case c.Enabled("ContainerRestartRules"):
	case container.role == regular:
		c.Forbidden(path, "may not be set for non-init containers")
	case container.role == initial && !container.isSidecar():
		c.Add(field.NotSupported(path, *container.RestartPolicy, []string{"Always"}))
	}
	for i, restart := range container.RestartPolicyRules {
		switch path, all := container.path.Child("restartPolicyRules"),
			restart.Action == corev1.ContainerRestartRuleActionRestartAllContainers; {
		case all && !c.Enabled("RestartAllContainersOnContainerExits"):
			c.Add(field.NotSupported(path.Index(i).Child("action"), restart.Action, []string{"Restart"}))
		case !all && container.isSidecar():
			c.Forbidden(path, "restartPolicyRules are not allowed for init containers with restart policy Always")
		}
	}
}

func (c *gatedChecker) gatedResizePolicy(container placed) {
	if container.role != initial || container.isSidecar() || !c.Enabled("InitContainerResizePolicyValidation") {
		return
	}
	for i, policy := range container.ResizePolicy {
		if policy.RestartPolicy == corev1.RestartContainer {
			c.Invalid(container.path.Child("resizePolicy").Index(i).Child("restartPolicy"), policy.RestartPolicy,
				"must not be set to 'RestartContainer' for non-sidecar initContainers")
		}
	}
}

func (c *gatedChecker) gatedVolumeUse(container placed) {
	if len(container.VolumeDevices) > 0 && c.hasOwnUsers() && c.Enabled("UserNamespacesVolumeDeviceValidation") {
		c.Forbidden(container.path.Child("volumeDevices"), needsHostUsers)
	}
	for i, mount := range container.VolumeMounts {
		if mount.SubPath+mount.SubPathExpr == "" || c.Enabled("ImageVolumeSubPaths") {
			continue
		}
		if volume := c.volumeNamed(mount.Name); volume != nil && volume.Image != nil {
			c.forbidFields(&mount, container.path.Child("volumeMounts").Index(i), "not allowed in image volume sources",
				"subPath", "subPathExpr")
		}
	}
}

func specAddresses(spec *corev1.PodSpec, path *field.Path) (addresses rule.Addresses) {
	for i, alias := range spec.HostAliases {
		addresses.AddIP(path.Child("hostAliases").Index(i).Child("ip"), alias.IP)
	}
	for i, server := range apiutil.Deref(spec.DNSConfig).Nameservers {
		addresses.AddIP(path.Child("dnsConfig", "nameservers").Index(i), server)
	}
	return addresses
}

func statusAddresses(status *corev1.PodStatus) (addresses rule.Addresses) {
	for i, address := range status.PodIPs {
		addresses.AddIP(rule.Status("podIPs").Index(i), address.IP)
	}
	for i, address := range status.HostIPs {
		addresses.AddIP(rule.Status("hostIPs").Index(i), address.IP)
	}
	return addresses
}
