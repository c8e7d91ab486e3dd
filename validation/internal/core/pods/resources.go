package pods

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func isCompute(name corev1.ResourceName) bool {
	return name == corev1.ResourceCPU || name == corev1.ResourceMemory
}

// Overhead validates the resources that a runtime adds to each pod.
func Overhead(overhead corev1.ResourceList, path *field.Path) field.ErrorList {
	var r report
	r.requirements(&corev1.ResourceRequirements{Limits: overhead}, path)
	return r.List
}

func (r *report) requirements(wanted *corev1.ResourceRequirements, path *field.Path) {
	limits, requests := path.Child("limits"), path.Child("requests")
	var hasHugePages, hasCompute bool
	for _, name := range rule.ResourceNames(wanted.Limits) {
		r.amount(name, wanted.Limits[name], limits)
		hasHugePages, hasCompute = hasHugePages || rule.IsHugePages(name), hasCompute || isCompute(name)
	}
	for _, name := range rule.ResourceNames(wanted.Requests) {
		request := wanted.Requests[name]
		r.amount(name, request, requests)
		hasHugePages, hasCompute = hasHugePages || rule.IsHugePages(name), hasCompute || isCompute(name)
		limit, limited := wanted.Limits[name]
		switch exact := rule.IsExtended(name) || rule.IsHugePages(name); {
		case exact && !limited:
			r.Required(limits, "Limit must be set for non overcommitable resources")
		case exact && request.Cmp(limit) != 0:
			r.Invalid(requests, request.String(), fmt.Sprintf("must be equal to %s limit of %s", name, &limit))
		case limited && request.Cmp(limit) > 0:
			r.Invalid(requests, request.String(), fmt.Sprintf("must be less than or equal to %s limit of %s", name, &limit))
		}
	}
	if hasHugePages && !hasCompute {
		r.Forbidden(path, "HugePages require cpu or memory")
	}
}

func (r *report) amount(name corev1.ResourceName, amount resource.Quantity, list *field.Path) {
	path := list.Key(string(name))
	if amount.Sign() < 0 {
		r.Invalid(path, amount.String(), "must be greater than or equal to 0")
	}
	if isCompute(name) {
		return
	}
	r.Invalid(path, name, content.IsLabelKey(string(name))...)
	switch {
	case !strings.Contains(string(name), "/") && !rule.IsContainerResource(name):
		r.Invalid(path, name, "must be a standard resource for containers")
	case rule.IsHugePages(name):
		page, err := apiutil.ParseQuantity(strings.TrimPrefix(string(name), corev1.ResourceHugePagesPrefix))
		if err != nil || page.Value() <= 0 || rule.IsFractional(page) || amount.Value()%page.Value() != 0 {
			r.Invalid(path, amount.String(), fmt.Sprintf("%s is not positive integer multiple of %s", &amount, name))
		}
	case !rule.IsExtended(name):
	case !rule.CanHaveQuota(name):
		r.Invalid(path, name, "doesn't follow extended resource name standard")
	case rule.IsFractional(amount):
		r.Invalid(path, amount.String(), "must be an integer")
	}
}

func (c *specChecker) containerResources(container placed) {
	path := container.path.Child("resources")
	c.requirements(&container.Resources, path)
	for i, claim := range container.Resources.Claims {
		path := path.Child("claims").Index(i)
		overlaps := func(earlier corev1.ResourceClaim) bool {
			return earlier.Name == claim.Name && (earlier.Request == claim.Request || earlier.Request == "" || claim.Request == "")
		}
		switch {
		case claim.Name == "":
			c.Required(path, "")
		case slices.ContainsFunc(container.Resources.Claims[:i], overlaps):
			c.Add(field.Duplicate(path, claim.Name))
		case !hasClaim(c.spec, claim.Name):
			c.Add(field.NotFound(path, claim.Name))
		}
		if claim.Request != "" {
			c.Invalid(path.Child("request"), claim.Request, validation.IsDNS1123Label(claim.Request)...)
		}
	}
}

func hasClaim(spec *corev1.PodSpec, name string) bool {
	return slices.ContainsFunc(spec.ResourceClaims, func(claim corev1.PodResourceClaim) bool { return claim.Name == name })
}

func (c *specChecker) podResources() {
	names := rule.Seen[string]{}
	for i, claim := range c.spec.ResourceClaims {
		path := c.path.Child("resourceClaims").Index(i)
		if names.Again(claim.Name) {
			c.Add(field.Duplicate(path.Child("name"), claim.Name))
		}
		if (claim.ResourceClaimName == nil) == (claim.ResourceClaimTemplateName == nil) {
			c.Invalid(path, claim.Name, "must specify exactly one of: `resourceClaimName`, `resourceClaimTemplateName`")
		}
	}
	if len(c.spec.Overhead) > 0 {
		c.Add(Overhead(c.spec.Overhead, c.path.Child("overhead"))...)
	}
	if c.spec.Resources != nil {
		c.sharedResources(c.spec.Resources, c.path.Child("resources"))
	}
}

// sharedResources validates the resources of the pod as a whole, which must cover those of its containers.
func (c *specChecker) sharedResources(whole *corev1.ResourceRequirements, path *field.Path) {
	if whole.Claims != nil {
		c.Forbidden(path.Child("claims"), "claims may not be set for Resources at pod-level")
	}
	c.requirements(whole, path)
	check := func(list, containers corev1.ResourceList, bound string) {
		for _, name := range rule.ResourceNames(list) {
			at, amount, needed := path.Child(bound).Key(string(name)), list[name], containers[name]
			if !resourcehelper.IsSupportedPodLevelResource(name) {
				c.Add(field.NotSupported(at, name, []string{"cpu", "hugepages-", "memory"}))
			} else if amount.Cmp(needed) < 0 && !needed.IsZero() && (bound == "requests" || rule.IsHugePages(name)) {
				c.Invalid(at, amount.String(), fmt.Sprintf("must be greater than or equal to aggregate container %s of %s", bound, &needed))
			}
		}
	}
	pod := &corev1.Pod{Spec: *c.spec}
	check(whole.Requests, resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{}), "requests")
	check(whole.Limits, resourcehelper.AggregateContainerLimits(pod, resourcehelper.PodResourcesOptions{}), "limits")
	for i := range c.spec.Containers {
		limits := c.spec.Containers[i].Resources.Limits
		for _, name := range rule.ResourceNames(limits) {
			own := limits[name]
			if shared, limited := whole.Limits[name]; limited && own.Cmp(shared) > 0 {
				c.Invalid(path.Child("containers").Index(i).Key(string(name)).Child("limits"), own.String(),
					"must be less than or equal to pod limits of "+shared.String())
			}
		}
	}
}
