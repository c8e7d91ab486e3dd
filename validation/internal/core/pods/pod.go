package pods

import (
	"encoding/json"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// validatePod adds what a template may leave for admission or its controller to settle.
func validatePod(pod *corev1.Pod) field.ErrorList {
	c := validateSpec(&pod.Spec, rule.Spec())
	c.annotations(pod.Annotations, rule.Annotations())
	for container := range containersOf(c.spec, c.path) {
		c.unpadded(container.Image, container.path.Child("image"))
	}
	for i := range pod.Spec.Volumes {
		c.podVolume(pod.Name, &pod.Spec.Volumes[i], c.path.Child("volumes").Index(i))
	}
	return c.List
}

func (c *specChecker) podVolume(pod string, volume *corev1.Volume, path *field.Path) {
	for i, source := range apiutil.Deref(volume.Projected).Sources {
		if source.ServiceAccountToken != nil && c.spec.ServiceAccountName == "" {
			c.Forbidden(path.Child("projected", "sources").Index(i).Child("serviceAccountToken"), "must not be specified when serviceAccountName is not set")
		}
	}
	if volume.Image != nil && volume.Image.Reference == "" {
		c.Required(path.Child("image", "reference"), "")
	}
	if volume.Ephemeral == nil {
		return
	}
	claim := pod + "-" + volume.Name
	for _, problem := range validation.IsDNS1123Subdomain(claim) {
		c.Invalid(path.Child("name"), volume.Name, "PVC name "+claim+": "+problem)
	}
	for i := range c.spec.Volumes {
		if apiutil.Deref(c.spec.Volumes[i].PersistentVolumeClaim).ClaimName == claim {
			c.Invalid(c.path.Child("volumes").Index(i).Child("persistentVolumeClaim", "claimName"), claim,
				"must not reference a PVC that gets created for an ephemeral volume")
		}
	}
}

func validateNewPod(pod *corev1.Pod) field.ErrorList {
	c := specChecker{spec: &pod.Spec, path: rule.Spec()}
	if len(pod.Spec.EphemeralContainers) > 0 {
		c.Forbidden(c.path.Child("ephemeralContainers"), "cannot be set on create; use the ephemeralcontainers subresource instead")
	}
	if pod.Spec.NodeName != "" && len(pod.Spec.SchedulingGates) > 0 {
		c.Forbidden(c.path.Child("nodeName"), "cannot be set until all schedulingGates have been cleared")
	}
	c.profilesAgree(pod.Annotations)
	return c.List
}

// validatePodUpdate validates each change that a pod allows, and then asks that nothing else has changed.
func validatePodUpdate(pod, old *corev1.Pod) field.ErrorList {
	c := specChecker{spec: &pod.Spec, path: rule.Spec()}
	c.fixedAnnotations(pod.Annotations, old.Annotations)
	if !c.sameContainerCount(&old.Spec) {
		return c.List
	}
	deadline, before := pod.Spec.ActiveDeadlineSeconds, old.Spec.ActiveDeadlineSeconds
	if before != nil && (deadline == nil || *deadline > *before) {
		c.Invalid(c.path.Child("activeDeadlineSeconds"), deadline, "must be less than or equal to previous value")
	}
	c.tolerationsKept(old.Spec.Tolerations)
	for i, gate := range pod.Spec.SchedulingGates {
		if !slices.Contains(old.Spec.SchedulingGates, gate) {
			c.Forbidden(c.path.Child("schedulingGates").Index(i).Child("name"), "only deletion is allowed, but found new scheduling gate '"+gate.Name+"'")
		}
	}

	rest := pod.Spec
	rest.Containers = withImagesOf(rest.Containers, old.Spec.Containers)
	rest.InitContainers = withImagesOf(rest.InitContainers, old.Spec.InitContainers)
	rest.ActiveDeadlineSeconds, rest.Tolerations, rest.SchedulingGates = before, old.Spec.Tolerations, old.Spec.SchedulingGates
	if len(old.Spec.SchedulingGates) > 0 {
		c.placementNarrowed(&old.Spec)
		rest.NodeSelector = old.Spec.NodeSelector
		affinity, oldAffinity := apiutil.Deref(rest.Affinity), apiutil.Deref(old.Spec.Affinity)
		affinity.NodeAffinity = oldAffinity.NodeAffinity
		if rule.Equal(&affinity, &oldAffinity) {
			rest.Affinity = old.Spec.Affinity
		}
	}
	if !rule.Equal(&rest, &old.Spec) {
		c.Forbidden(c.path, "pod updates may not change fields other than `spec.containers[*].image`,`spec.initContainers[*].image`,"+
			"`spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations),`spec.schedulingGates` (only removals)\n"+
			"changed: "+specChanges(&old.Spec, &rest))
	}
	return c.List
}

// specChanges shows the fields that differ, as a JSON merge patch.
func specChanges(old, spec *corev1.PodSpec) string {
	// A PodSpec always encodes, and always as an object, so none of these can fail.
	before, _ := json.Marshal(old)
	after, _ := json.Marshal(spec)
	patch, _ := jsonpatch.CreateMergePatch(before, after)
	return string(patch)
}

func (c *specChecker) sameContainerCount(old *corev1.PodSpec) bool {
	const why = "pod updates may not add or remove containers"
	switch {
	case len(c.spec.Containers) != len(old.Containers):
		c.Forbidden(c.path.Child(string(regular)), why)
	case len(c.spec.InitContainers) != len(old.InitContainers):
		c.Forbidden(c.path.Child(string(initial)), why)
	default:
		return true
	}
	return false
}

func withImagesOf(containers, old []corev1.Container) []corev1.Container {
	containers = slices.Clone(containers)
	for i := range containers {
		containers[i].Image = old[i].Image
	}
	return containers
}

func (c *specChecker) tolerationsKept(old []corev1.Toleration) {
	for _, before := range old {
		if !slices.ContainsFunc(c.spec.Tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&before) }) {
			c.Forbidden(c.path.Child("tolerations"), "existing toleration can not be modified except its tolerationSeconds")
			return
		}
	}
}

// placementNarrowed lets a pod that waits at a gate rule out more nodes, but not fewer.
func (c *specChecker) placementNarrowed(old *corev1.PodSpec) {
	for key, before := range old.NodeSelector {
		if value, has := c.spec.NodeSelector[key]; !has || value != before {
			c.Invalid(c.path.Child("nodeSelector"), c.spec.NodeSelector, "only additions to spec.nodeSelector are allowed (no mutations or deletions)")
			break
		}
	}
	terms, before := apiutil.RequiredNodeTerms(c.spec), apiutil.RequiredNodeTerms(old)
	path := c.path.Child("affinity", "nodeAffinity", requiredTerms, "nodeSelectorTerms")
	if len(before) > 0 && len(terms) != len(before) {
		c.Invalid(path, terms, "no additions/deletions to non-empty NodeSelectorTerms list are allowed")
		return
	}
	extends := func(list, start []corev1.NodeSelectorRequirement) bool {
		return len(list) >= len(start) && rule.Equal(list[:len(start)], start)
	}
	for i, was := range before {
		wasEmpty := len(was.MatchExpressions)+len(was.MatchFields) == 0 // and so matched no node
		if term := terms[i]; !extends(term.MatchExpressions, was.MatchExpressions) || !extends(term.MatchFields, was.MatchFields) || wasEmpty && !rule.Equal(term, was) {
			c.Invalid(path.Index(i), term, "only additions are allowed (no mutations or deletions)")
		}
	}
}

func isStatic(pod *corev1.Pod) bool {
	return metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey)
}

func validateEphemeralUpdate(pod, old *corev1.Pod) field.ErrorList {
	if isStatic(pod) {
		return field.ErrorList{field.Forbidden(field.NewPath(""), "static pods do not support ephemeral containers")}
	}
	r := report{rule.Errors{List: validatePod(pod)}}
	for _, before := range old.Spec.EphemeralContainers {
		if !slices.ContainsFunc(pod.Spec.EphemeralContainers, func(c corev1.EphemeralContainer) bool { return rule.Equal(&c, &before) }) {
			r.Forbidden(rule.Spec(string(ephemeral)), "existing ephemeral containers \""+before.Name+"\" may not be changed or removed")
		}
	}
	return r.List
}
