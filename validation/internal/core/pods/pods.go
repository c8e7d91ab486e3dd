// Package pods validates Pod, PodTemplate and the pod templates of workloads, as far as
// schemas/constraints/core/pods.yaml cannot. Start reading at [Rules], then at template.go.
//
// An error names the field that a real server names, even where that is not quite the right one.
package pods

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// Rules returns the rules of Pod and PodTemplate.
func Rules(p profile.Profile) []rule.Set {
	template := field.NewPath("template")
	return []rule.Set{
		rule.For[*corev1.Pod]{
			Object: validatePod, Create: validateNewPod, Update: validatePodUpdate,
			Gated: func(pod *corev1.Pod) field.ErrorList { return validateGatedPod(p, pod) },
			Warnings: func(pod, old *corev1.Pod, subresource string) []string {
				return podWarnings(p, pod, old, subresource)
			},
			Subresources: map[string]func(pod, old *corev1.Pod) field.ErrorList{
				"ephemeralcontainers": validateEphemeralUpdate,
				"status": func(pod, old *corev1.Pod) field.ErrorList {
					return validatePodStatus(p, pod, old)
				},
				"resize": func(pod, old *corev1.Pod) field.ErrorList {
					return validateResize(p, pod, old)
				},
			},
		},
		rule.For[*corev1.PodTemplate]{
			Object: func(t *corev1.PodTemplate) field.ErrorList { return Template(&t.Template, template) },
			Gated: func(t *corev1.PodTemplate) field.ErrorList {
				return ValidateGatedTemplate(p, &t.Template, template)
			},
			Warnings: func(t, old *corev1.PodTemplate, _ string) []string {
				if old != nil && rule.Equal(&t.Template, &old.Template) {
					return nil
				}
				return TemplateWarnings(p, &t.Template, template)
			},
		},
	}
}
