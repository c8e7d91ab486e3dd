package pods

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func validateResize(pod, old *corev1.Pod) field.ErrorList {
	refuse := func(path *field.Path, why string) field.ErrorList { return field.ErrorList{field.Forbidden(path, why)} }
	switch {
	case isStatic(pod):
		return refuse(field.NewPath(""), "static pods cannot be resized")
	case apiutil.Deref(pod.Spec.OS).Name == corev1.Windows:
		return refuse(field.NewPath(""), "windows pods cannot be resized")
	case pod.Spec.Resources != nil:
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
		c.resizedContainer(container, before[i].Container)
	}
	return c.List
}

func (c *specChecker) resizedContainer(container placed, old *corev1.Container) {
	if container.Name != old.Name {
		c.Forbidden(container.path.Child("name"), "containers may not be renamed or reordered on resize")
		return
	}
	if container.role == initial && !container.isSidecar() {
		if !rule.Equal(container.Container, old) {
			c.Forbidden(c.path, "resources for non-sidecar init containers are immutable")
		}
		return
	}
	fixedPart := func(list corev1.ResourceList) corev1.ResourceList {
		list = maps.Clone(list)
		maps.DeleteFunc(list, func(name corev1.ResourceName, _ resource.Quantity) bool { return isCompute(name) })
		return list
	}
	othersKept := rule.Equal(container.Resources.Claims, old.Resources.Claims)
	check := func(bound string, list, before corev1.ResourceList) {
		othersKept = othersKept && rule.Equal(fixedPart(list), fixedPart(before))
		for name := range before {
			if _, kept := list[name]; !kept {
				c.Forbidden(container.path.Child("resources", bound), "resource "+bound+" cannot be removed")
			}
		}
	}
	check("requests", container.Resources.Requests, old.Resources.Requests)
	check("limits", container.Resources.Limits, old.Resources.Limits)
	if !othersKept {
		c.Forbidden(c.path, "only cpu and memory resources are mutable")
	}
}
