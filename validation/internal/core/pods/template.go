package pods

import (
	"fmt"
	"iter"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// Template validates a pod template.
func Template(template *corev1.PodTemplateSpec, path *field.Path) field.ErrorList {
	c := validateSpec(&template.Spec, path.Child("spec"))
	c.Add(metavalidation.ValidateLabels(template.Labels, path.Child("labels"))...)
	c.Add(apivalidation.ValidateAnnotations(template.Annotations, path.Child("annotations"))...)
	c.annotations(template.Annotations, path.Child("annotations"))
	c.profilesAgree(template.Annotations)
	if len(template.Spec.EphemeralContainers) > 0 {
		c.Forbidden(c.path.Child("ephemeralContainers"), "ephemeral containers not allowed in pod template")
	}
	return c.List
}

// report gathers the errors of the parts of a pod that can be validated alone.
type report struct{ rule.Errors }

// specChecker is the report on one pod spec, which many rules need to see whole.
type specChecker struct {
	report
	spec *corev1.PodSpec
	path *field.Path
	// volumesByName is made on first use.
	volumesByName map[string]*corev1.Volume
}

func validateSpec(spec *corev1.PodSpec, path *field.Path) *specChecker {
	c := &specChecker{spec: spec, path: path}
	c.volumes()
	c.containers()
	c.podResources()
	c.placement()
	c.dns()
	c.podSecurity()
	c.operatingSystem()
	c.hostProcesses()
	c.hostnameOverride()
	c.schedulingGates()
	c.evictionResponders()
	return c
}

// role says in which of a pod's lists a container is. Its value is the list's name.
type role string

const (
	regular   role = "containers"
	initial   role = "initContainers"
	ephemeral role = "ephemeralContainers"
)

// placed is a container with its place in a pod.
type placed struct {
	*corev1.Container
	role role
	path *field.Path
}

func (p placed) isSidecar() bool {
	return p.role == initial && apiutil.IsSidecar(p.Container)
}

// containersOf yields the regular, init and ephemeral containers, in that order.
func containersOf(spec *corev1.PodSpec, path *field.Path) iter.Seq[placed] {
	return func(yield func(placed) bool) {
		next := func(container *corev1.Container, in role, i int) bool {
			return yield(placed{container, in, path.Child(string(in)).Index(i)})
		}
		for i := range spec.Containers {
			if !next(&spec.Containers[i], regular, i) {
				return
			}
		}
		for i := range spec.InitContainers {
			if !next(&spec.InitContainers[i], initial, i) {
				return
			}
		}
		for i := range spec.EphemeralContainers {
			if !next((*corev1.Container)(&spec.EphemeralContainers[i].EphemeralContainerCommon), ephemeral, i) {
				return
			}
		}
	}
}

// containerNamed returns a container whose Container is nil if the pod has none of that name.
func containerNamed(spec *corev1.PodSpec, name string) placed {
	for container := range containersOf(spec, nil) {
		if container.Name == name {
			return container
		}
	}
	return placed{}
}

func (c *specChecker) dns() {
	const maxNameservers, maxSearches, maxSearchLength = 3, 32, 2048
	config, path := c.spec.DNSConfig, c.path.Child("dnsConfig")
	if c.spec.DNSPolicy == corev1.DNSNone {
		if config == nil {
			c.Required(path, "must provide `dnsConfig` when `dnsPolicy` is None")
		} else if len(config.Nameservers) == 0 {
			c.Required(path.Child("nameservers"), "must provide at least one DNS nameserver when `dnsPolicy` is None")
		}
	}
	if config == nil {
		return
	}
	if len(config.Nameservers) > maxNameservers {
		c.Invalid(path.Child("nameservers"), config.Nameservers, fmt.Sprintf("must not have more than %d nameservers", maxNameservers))
	}
	if len(config.Searches) > maxSearches || len(strings.Join(config.Searches, " ")) > maxSearchLength {
		c.Invalid(path.Child("searches"), config.Searches,
			fmt.Sprintf("must not have more than %d search paths, or %d characters with spaces between them", maxSearches, maxSearchLength))
	}
	for i, search := range config.Searches {
		if search != "." {
			c.Invalid(path.Child("searches").Index(i), search, validation.IsDNS1123SubdomainWithUnderscore(strings.TrimSuffix(search, "."))...)
		}
	}
	for i, option := range config.Options {
		if option.Name == "" {
			c.Required(path.Child("options").Index(i), "must have a name")
		}
	}
}

func (c *specChecker) hostnameOverride() {
	if c.spec.HostnameOverride != nil && (c.spec.HostNetwork || ptr.Equal(c.spec.SetHostnameAsFQDN, new(true))) {
		c.Forbidden(c.path.Child("hostnameOverride"), "may not be set when hostNetwork or setHostnameAsFQDN is true")
	}
}

func (c *specChecker) schedulingGates() {
	names := rule.Seen[string]{}
	for i, gate := range c.spec.SchedulingGates {
		path := c.path.Child("schedulingGates").Index(i)
		c.Invalid(path, gate.Name, content.IsLabelKey(gate.Name)...)
		if names.Again(gate.Name) {
			c.Add(field.Duplicate(path, gate.Name))
		}
	}
}

func (c *specChecker) evictionResponders() {
	const lowestOpenPriority = 1000
	names := rule.Seen[string]{}
	for i, responder := range c.spec.EvictionResponders {
		list := c.path.Child("evictionResponders")
		if c.spec.SchedulingGroup != nil {
			c.Forbidden(list, "may not be set when schedulingGroup is")
		}
		if names.Again(responder.Name) {
			c.Add(field.Duplicate(list.Index(i), responder.Name))
		}
		domain, _, _ := strings.Cut("."+responder.Name, "/")
		if strings.HasSuffix(domain, ".k8s.io") || strings.HasSuffix(domain, ".kubernetes.io") {
			c.Invalid(list.Index(i).Child("name"), responder.Name, "the domains k8s.io and kubernetes.io are reserved")
		} else if priority := responder.Priority; priority != nil && *priority < lowestOpenPriority {
			c.Invalid(list.Index(i).Child("priority"), *priority, "priorities below 1000 are reserved")
		}
	}
}
