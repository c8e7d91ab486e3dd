package pods

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/core/nodeselector"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/core/volumes"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// podWarner gathers the warnings about a pod.
type podWarner struct {
	rule.Warnings
	profile.Profile
}

func podWarnings(p profile.Profile, pod, old *corev1.Pod, subresource string) []string {
	a := podWarner{Profile: p}
	if subresource == "status" {
		return statusAddresses(&pod.Status).Warnings(p)
	}
	if old != nil {
		return a.Warnings
	}
	// The name is a valid subdomain, so only these keep it from being a label.
	if len(pod.Name) > validation.DNS1123LabelMaxLength || strings.Contains(pod.Name, ".") {
		a.Add(field.NewPath("metadata", "name"), "this is used in the Pod's hostname, so a DNS label is recommended: %v", validation.IsDNS1123Label(pod.Name))
	}
	a.pod(pod.Annotations, &pod.Spec, nil)
	return a.Warnings
}

// TemplateWarnings returns what the writer of a valid pod template should be told.
func TemplateWarnings(p profile.Profile, template *corev1.PodTemplateSpec, path *field.Path) []string {
	a := podWarner{Profile: p}
	a.pod(template.Annotations, &template.Spec, path)
	return a.Warnings
}

func (a *podWarner) pod(annotations map[string]string, spec *corev1.PodSpec, root *field.Path) {
	path := root.Child("spec")
	a.annotations(annotations, spec, root)
	a.placement(spec, path)
	for i := range spec.Volumes {
		a.volume(&spec.Volumes[i], path.Child("volumes").Index(i))
	}
	a.containers(spec, path)

	aliases, secrets := rule.Seen[string]{}, rule.Seen[string]{}
	for i, alias := range spec.HostAliases {
		at := path.Child("hostAliases").Index(i).Child("ip")
		if aliases.Again(alias.IP) {
			a.Add(at, "duplicate ip %q", alias.IP)
		}
	}
	a.Warnings = append(a.Warnings, specAddresses(spec, path).Warnings(a.Profile)...)
	for i, secret := range spec.ImagePullSecrets {
		if at := path.Child("imagePullSecrets").Index(i).Child("name"); secret.Name == "" {
			a.Add(at, "invalid empty name %q", secret.Name)
		} else if secrets.Again(secret.Name) {
			a.Add(at, "duplicate name %q", secret.Name)
		}
	}
	if apiutil.Deref(spec.TerminationGracePeriodSeconds) < 0 {
		a.Add(path.Child("terminationGracePeriodSeconds"), "must be >= 0; negative values are invalid and will be treated as 1")
	}
}

func (a *podWarner) annotations(annotations map[string]string, spec *corev1.PodSpec, root *field.Path) {
	path, isTemplate := root.Child("metadata", "annotations"), root != nil
	ofPod := apiutil.Deref(spec.SecurityContext)
	for _, key := range keysOf(annotations) {
		_, name, _ := strings.Cut(key, "/")
		switch container := containerNamed(spec, name); {
		case key == "scheduler.alpha.kubernetes.io/critical-pod":
			a.Add(path.Key(key), `non-functional in v1.16+; use the "priorityClassName" field instead`)
		case key == "security.alpha.kubernetes.io/sysctls", key == "security.alpha.kubernetes.io/unsafe-sysctls":
			a.Add(path.Key(key), `non-functional in v1.11+; use the "sysctls" field instead`)
		case key == corev1.SeccompPodAnnotationKey && ofPod.SeccompProfile == nil,
			strings.HasPrefix(key, corev1.SeccompContainerAnnotationKeyPrefix) && container.Container != nil && apiutil.Deref(container.SecurityContext).SeccompProfile == nil:
			a.Add(path.Key(key), `non-functional in v1.27+; use the "seccompProfile" field instead`)
		case strings.HasPrefix(key, appArmorPrefix) && container.Container != nil && isTemplate &&
			apiutil.Deref(container.SecurityContext).AppArmorProfile == nil && ofPod.AppArmorProfile == nil:
			// A pod gets this warning when the annotation is copied to the field.
			a.Add(path.Key(key), `deprecated since v1.30; use the "appArmorProfile" field instead`)
		}
	}
}

func (a *podWarner) placement(spec *corev1.PodSpec, path *field.Path) {
	const matchesNothing = "a null labelSelector results in matching no pod"
	for _, label := range keysOf(spec.NodeSelector) {
		nodeselector.WarnAboutLabel(&a.Warnings, label, path.Child("nodeSelector").Key(label))
	}
	for i, constraint := range spec.TopologySpreadConstraints {
		at := path.Child("topologySpreadConstraints").Index(i)
		nodeselector.WarnAboutLabel(&a.Warnings, constraint.TopologyKey, at.Child("topologyKey"))
		if constraint.LabelSelector == nil {
			a.Add(at.Child("labelSelector"), matchesNothing)
		}
	}
	if spec.Affinity == nil {
		return
	}
	nodes, at := apiutil.Deref(spec.Affinity.NodeAffinity), path.Child("affinity", "nodeAffinity")
	nodeselector.Warn(&a.Warnings, nodes.RequiredDuringSchedulingIgnoredDuringExecution, at.Child(requiredTerms))
	for i, term := range nodes.PreferredDuringSchedulingIgnoredDuringExecution {
		at := at.Child(preferredTerms).Index(i).Child("preference")
		nodeselector.WarnAboutTerm(&a.Warnings, term.Preference, at)
		if a.Enabled("NodeAffinityValueValidation") {
			nodeselector.WarnAboutValues(&a.Warnings, term.Preference, at)
		}
	}
	for term, at := range podTerms(spec.Affinity, path) {
		if term.LabelSelector == nil {
			a.Add(at.Child("labelSelector"), matchesNothing)
		}
	}
}

func (a *podWarner) volume(volume *corev1.Volume, path *field.Path) {
	volumes.WarnAboutRetiredSources(&a.Warnings, &volume.VolumeSource, path)
	if template := apiutil.Deref(volume.Ephemeral).VolumeClaimTemplate; template != nil {
		volumes.WarnAboutPVCSpec(&a.Warnings, &template.Spec, path.Child("ephemeral", "volumeClaimTemplate", "spec"))
	}
	if !a.Enabled("VolumeProjectionWarnings") {
		return
	}
	files := projectedFiles(&corev1.VolumeProjection{
		Secret:      &corev1.SecretProjection{Items: apiutil.Deref(volume.Secret).Items},
		ConfigMap:   &corev1.ConfigMapProjection{Items: apiutil.Deref(volume.ConfigMap).Items},
		DownwardAPI: &corev1.DownwardAPIProjection{Items: apiutil.Deref(volume.DownwardAPI).Items},
	})
	for i, source := range apiutil.Deref(volume.Projected).Sources {
		if source == (corev1.VolumeProjection{}) {
			a.Add(path.Child("projected", "sources").Index(i), "has no sources provided")
		}
		files = append(append(files, projectedFiles(&source)...), apiutil.Deref(source.ServiceAccountToken).Path)
	}
	// With a slash at its end, a path sorts just before those that it holds.
	files = slices.DeleteFunc(files, func(file string) bool { return file == "" })
	for i, file := range files {
		files[i] = strings.TrimRight(file, "/") + "/"
	}
	slices.Sort(files)
	for i := 1; i < len(files); i++ {
		if strings.HasPrefix(files[i], files[i-1]) {
			a.Add(path, "overlapping paths: %q with %q", strings.TrimSuffix(files[i-1], "/"), strings.TrimSuffix(files[i], "/"))
		}
	}
}

func (a *podWarner) containers(spec *corev1.PodSpec, path *field.Path) {
	ports := map[int32][]corev1.ContainerPort{}
	portNames := rule.Seen[string]{}
	for container := range containersOf(spec, path) {
		for _, name := range []corev1.ResourceName{corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
			a.WholeBytes(container.Resources.Limits, container.Resources.Requests, name, container.path)
		}
		a.hiddenVariables(container)
		for i, port := range container.Ports {
			at := container.path.Child("ports").Index(i)
			if port.HostIP != "" && port.HostPort == 0 {
				a.Add(at, "hostIP set without hostPort")
			}
			if slices.ContainsFunc(ports[port.ContainerPort], func(earlier corev1.ContainerPort) bool { return portsOverlap(port, earlier) }) {
				a.Add(at, "duplicate port definition for %d/%s", port.ContainerPort, port.Protocol)
			}
			if portNames.Again(port.Name) && a.Enabled("DuplicatePortNameWarning") {
				a.Add(at, "duplicate port name %q; services and probes that select ports by name will use the first", port.Name)
			}
			ports[port.ContainerPort] = append(ports[port.ContainerPort], port)
		}
	}
}

func portsOverlap(a, b corev1.ContainerPort) bool {
	if a.ContainerPort != b.ContainerPort || a.Protocol != b.Protocol {
		return false
	}
	if a.HostPort != b.HostPort {
		return a.HostPort == 0 || b.HostPort == 0
	}
	return a.HostIP == b.HostIP || a.HostIP == "" || b.HostIP == ""
}

// hiddenVariables warns of a second definition, unless it or one in between builds on the first.
func (a *podWarner) hiddenVariables(container placed) {
	unused := rule.Seen[string]{}
	for i, variable := range container.Env {
		for _, reference := range strings.Split(variable.Value, "$(")[1:] {
			name, _, _ := strings.Cut(reference, ")")
			delete(unused, name)
		}
		if unused.Again(variable.Name) {
			a.Add(container.path.Child("env").Index(i), "hides previous definition of %q, which may be dropped when using apply", variable.Name)
		}
	}
}
