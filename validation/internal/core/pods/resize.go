package pods

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func validateResize(p profile.Profile, pod, old *corev1.Pod) field.ErrorList {
	refuse := func(path *field.Path, why string) field.ErrorList { return field.ErrorList{field.Forbidden(path, why)} }
	switch {
	case isStatic(pod):
		return refuse(field.NewPath(""), "static pods cannot be resized")
	case apiutil.Deref(pod.Spec.OS).Name == corev1.Windows:
		return refuse(field.NewPath(""), "windows pods cannot be resized")
	case pod.Spec.Resources != nil && !p.Enabled("InPlacePodLevelResourcesVerticalScaling"):
		return refuse(rule.Spec(), "pods with pod-level resources cannot be resized")
	}
	c := specChecker{report: report{rule.Errors{List: validatePod(pod)}}, spec: &pod.Spec, path: rule.Spec()}
	if !c.sameContainerCount(&old.Spec) {
		return c.List
	}
	// A kubelet that can resize says what each running container has.
	statuses := old.Status.ContainerStatuses
	if i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.State.Running != nil }); i >= 0 && statuses[i].Resources == nil {
		c.Forbidden(c.path, "Pod running on node without support for resize")
	}
	before := slices.Collect(containersOf(&old.Spec, nil))
	for i, container := range slices.Collect(containersOf(c.spec, c.path)) {
		c.resizedContainer(p, container, before[i].Container)
	}
	c.resizedResources(new(apiutil.Deref(pod.Spec.Resources)), new(apiutil.Deref(old.Spec.Resources)),
		c.path.Child("resources"))
	return c.List
}

func (c *specChecker) resizedContainer(p profile.Profile, container placed, old *corev1.Container) {
	if container.Name != old.Name {
		c.Forbidden(container.path.Child("name"), "containers may not be renamed or reordered on resize")
		return
	}
	if container.role == initial && !container.isSidecar() && !p.Enabled("InPlacePodVerticalScalingInitContainers") {
		if !rule.Equal(container.Container, old) {
			c.Forbidden(c.path, "resources for non-sidecar init containers are immutable")
		}
		return
	}
	if !rule.Equal(container.ResizePolicy, old.ResizePolicy) {
		c.Forbidden(c.path, "only cpu and memory resources are mutable")
	}
	path := container.path.Child("resources")
	c.resizedResources(&container.Resources, &old.Resources, path)

	restarts := slices.Contains(container.ResizePolicy,
		corev1.ContainerResizePolicy{ResourceName: corev1.ResourceMemory, RestartPolicy: corev1.RestartContainer})
	limit, before := container.Resources.Limits.Memory(), old.Resources.Limits.Memory()
	if !limit.IsZero() && (before.IsZero() || limit.Cmp(*before) < 0) && !restarts &&
		!p.Enabled("InPlaceMemoryLimitDecrease") {
		c.Forbidden(path.Child("limits").Key("memory"),
			"memory limits cannot be added or decreased unless resizePolicy is RestartContainer")
	}
}

func (c *specChecker) resizedResources(resources, old *corev1.ResourceRequirements, path *field.Path) {
	fixedPart := func(list corev1.ResourceList) corev1.ResourceList {
		list = maps.Clone(list)
		maps.DeleteFunc(list, func(name corev1.ResourceName, _ resource.Quantity) bool { return isCompute(name) })
		return list
	}
	othersKept := rule.Equal(resources.Claims, old.Claims)
	check := func(bound string, list, before corev1.ResourceList) {
		othersKept = othersKept && rule.Equal(fixedPart(list), fixedPart(before))
		for name := range before {
			if _, kept := list[name]; !kept {
				c.Forbidden(path.Child(bound), "resource "+bound+" cannot be removed")
			}
		}
	}
	check("requests", resources.Requests, old.Requests)
	check("limits", resources.Limits, old.Limits)
	if !othersKept {
		c.Forbidden(c.path, "only cpu and memory resources are mutable")
	}
}
