package pods

import (
	"slices"
	"strings"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/core/volumes"
)

// DefaultTemplate fills in what a pod template may leave out.
func DefaultTemplate(template *corev1.PodTemplateSpec) { defaultSpec(&template.Spec) }

// fillResources copies the wanted resources that a list lacks.
func fillResources(list *corev1.ResourceList, from corev1.ResourceList, wanted func(corev1.ResourceName) bool) {
	for name, quantity := range from {
		if _, has := (*list)[name]; has || !wanted(name) {
			continue
		}
		if *list == nil {
			*list = corev1.ResourceList{}
		}
		(*list)[name] = quantity.DeepCopy()
	}
}

// defaultPod adds the defaults that templates do not get, so that a template keeps saying what its author wrote.
func defaultPod(pod *corev1.Pod) {
	spec := &pod.Spec
	defaultSpec(spec)
	kind.FillPointer(&spec.EnableServiceLinks, corev1.DefaultEnableServiceLinks)
	if *spec.TerminationGracePeriodSeconds < 0 {
		*spec.TerminationGracePeriodSeconds = 1
	}
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			container := &containers[i]
			fillResources(&container.Resources.Requests, container.Resources.Limits, func(corev1.ResourceName) bool { return true })
			for j := range container.Ports {
				if port := &container.Ports[j]; spec.HostNetwork {
					kind.Fill(&port.HostPort, port.ContainerPort)
				}
			}
		}
	}
	defaultPodStatus(&pod.Status)
}

// defaultPodLimits limits a new pod that has resources of its own wherever all its containers are limited.
func defaultPodLimits(pod *corev1.Pod) {
	whole := pod.Spec.Resources
	if whole == nil || len(whole.Limits)+len(whole.Requests) == 0 {
		return
	}
	limits := resourcehelper.AggregateContainerLimits(pod, resourcehelper.PodResourcesOptions{})
	for name, request := range whole.Requests {
		if request.Cmp(limits[name]) > 0 {
			limits[name] = request
		}
	}
	fillResources(&whole.Limits, limits, func(name corev1.ResourceName) bool {
		isUnlimited := func(c *corev1.Container) bool { return c.Resources.Limits.Name(name, "").IsZero() }
		return slices.Contains(computeResources(), name) && !slices.ContainsFunc(AllContainers(&pod.Spec), isUnlimited)
	})
}

// defaultPodResources completes the resources of the pod as a whole from those of its containers.
func defaultPodResources(p profile.Profile, pod *corev1.Pod) {
	whole := pod.Spec.Resources
	if whole == nil {
		return
	}
	isHugePages := func(name corev1.ResourceName) bool {
		return strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
	}
	if len(whole.Limits)+len(whole.Requests) > 0 && p.Enabled("PodLevelHugePages") {
		fillResources(&whole.Limits, resourcehelper.AggregateContainerLimits(pod, resourcehelper.PodResourcesOptions{}),
			func(name corev1.ResourceName) bool {
				_, requested := whole.Requests[name]
				return isHugePages(name) && !requested
			})
	}
	if len(whole.Limits) > 0 {
		fillResources(&whole.Requests, resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{}),
			func(name corev1.ResourceName) bool { return slices.Contains(computeResources(), name) })
		fillResources(&whole.Requests, whole.Limits, resourcehelper.IsSupportedPodLevelResource)
	}
}

func defaultPodStatus(status *corev1.PodStatus) {
	// The older field wins, because a client that knows only it sends the list back unchanged.
	if status.PodIP != "" && (len(status.PodIPs) == 0 || status.PodIPs[0].IP != status.PodIP) {
		status.PodIPs = []corev1.PodIP{{IP: status.PodIP}}
	}
	if len(status.PodIPs) > 0 {
		status.PodIP = status.PodIPs[0].IP
	}
	kind.RoundUp(status.AllocatedResources)
	roundRequirements(status.Resources)
	for _, list := range [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses, status.EphemeralContainerStatuses} {
		for i := range list {
			kind.RoundUp(list[i].AllocatedResources)
			roundRequirements(list[i].Resources)
		}
	}
}

func roundRequirements(requirements *corev1.ResourceRequirements) {
	if requirements != nil {
		kind.RoundUp(requirements.Limits)
		kind.RoundUp(requirements.Requests)
	}
}

func defaultSpec(spec *corev1.PodSpec) {
	kind.Fill(&spec.DNSPolicy, corev1.DNSClusterFirst)
	kind.Fill(&spec.RestartPolicy, corev1.RestartPolicyAlways)
	kind.Fill(&spec.SchedulerName, corev1.DefaultSchedulerName)
	kind.FillPointer(&spec.SecurityContext, corev1.PodSecurityContext{})
	kind.FillPointer(&spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	kind.Fill(&spec.ServiceAccountName, spec.DeprecatedServiceAccount)
	spec.DeprecatedServiceAccount = spec.ServiceAccountName
	kind.RoundUp(spec.Overhead)
	roundRequirements(spec.Resources)
	for i := range spec.Volumes {
		defaultVolumeSource(&spec.Volumes[i].VolumeSource)
	}
	for _, container := range AllContainers(spec) {
		defaultContainer(container)
	}
}

func defaultContainer(container *corev1.Container) {
	defaultPullPolicy(&container.ImagePullPolicy, container.Image)
	kind.Fill(&container.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	kind.Fill(&container.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
	roundRequirements(&container.Resources)
	for i := range container.Ports {
		kind.Fill(&container.Ports[i].Protocol, corev1.ProtocolTCP)
	}
	for _, variable := range container.Env {
		if source := variable.ValueFrom; source != nil {
			defaultFieldRef(source.FieldRef)
			if source.FileKeyRef != nil {
				kind.FillPointer(&source.FileKeyRef.Optional, false)
			}
		}
	}
	for _, probe := range []*corev1.Probe{container.LivenessProbe, container.ReadinessProbe, container.StartupProbe} {
		if probe != nil {
			defaultProbe(probe)
		}
	}
	if lifecycle := container.Lifecycle; lifecycle != nil {
		for _, handler := range []*corev1.LifecycleHandler{lifecycle.PostStart, lifecycle.PreStop} {
			if handler != nil {
				defaultHTTPGet(handler.HTTPGet)
			}
		}
	}
}

func defaultPullPolicy(policy *corev1.PullPolicy, image string) {
	if *policy != "" {
		return
	}
	*policy = corev1.PullIfNotPresent
	// Parsing is costly, and a tag or digest other than "latest" settles it whether or not the rest is well formed.
	if last := image[strings.LastIndexByte(image, '/')+1:]; strings.Contains(last, ":") && !strings.Contains(last, ":latest") {
		return
	}
	if named, err := reference.ParseNormalizedNamed(image); err == nil {
		if tagged, ok := reference.TagNameOnly(named).(reference.Tagged); ok && tagged.Tag() == "latest" {
			*policy = corev1.PullAlways
		}
	}
}

func defaultProbe(probe *corev1.Probe) {
	kind.Fill(&probe.TimeoutSeconds, 1)
	kind.Fill(&probe.PeriodSeconds, 10)
	kind.Fill(&probe.SuccessThreshold, 1)
	kind.Fill(&probe.FailureThreshold, 3)
	defaultHTTPGet(probe.HTTPGet)
	if probe.GRPC != nil {
		kind.FillPointer(&probe.GRPC.Service, "")
	}
}

func defaultHTTPGet(action *corev1.HTTPGetAction) {
	if action != nil {
		kind.Fill(&action.Path, "/")
		kind.Fill(&action.Scheme, corev1.URISchemeHTTP)
	}
}

func defaultFieldRef(selector *corev1.ObjectFieldSelector) {
	if selector != nil {
		kind.Fill(&selector.APIVersion, "v1")
	}
}

func defaultVolumeSource(source *corev1.VolumeSource) {
	volumes.DefaultSource(source)
	if s := source.DownwardAPI; s != nil {
		kind.FillPointer(&s.DefaultMode, corev1.DownwardAPIVolumeSourceDefaultMode)
		defaultDownwardFiles(s.Items)
	}
	if s := source.Projected; s != nil {
		defaultProjected(s)
	}
	if s := source.Image; s != nil {
		defaultPullPolicy(&s.PullPolicy, s.Reference)
	}
}

func defaultProjected(volume *corev1.ProjectedVolumeSource) {
	const hour = 3600
	kind.FillPointer(&volume.DefaultMode, corev1.ProjectedVolumeSourceDefaultMode)
	for _, source := range volume.Sources {
		if source.DownwardAPI != nil {
			defaultDownwardFiles(source.DownwardAPI.Items)
		}
		if source.ServiceAccountToken != nil {
			kind.FillPointer(&source.ServiceAccountToken.ExpirationSeconds, hour)
		}
	}
}

func defaultDownwardFiles(files []corev1.DownwardAPIVolumeFile) {
	for _, file := range files {
		defaultFieldRef(file.FieldRef)
	}
}
