// Package pods validates Pod, PodTemplate and the pod templates of workloads, as far as
// schemas/constraints/core/pods.yaml cannot. Start reading at [Rules], then at template.go.
//
// An error names the field that a real server names, even where that is not quite the right one.
package pods

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// Rules returns the rules of Pod and PodTemplate.
func Rules() []rule.Set {
	template := field.NewPath("template")
	return []rule.Set{
		rule.For[*corev1.Pod]{
			Object: validatePod, Create: validateNewPod, Update: validatePodUpdate, Warnings: podWarnings,
			Subresources: map[string]func(pod, old *corev1.Pod) field.ErrorList{
				"status": validatePodStatus, "ephemeralcontainers": validateEphemeralUpdate, "resize": validateResize,
			},
		},
		rule.For[*corev1.PodTemplate]{
			Object: func(t *corev1.PodTemplate) field.ErrorList { return Template(&t.Template, template) },
			Warnings: func(t, old *corev1.PodTemplate, _ string) []string {
				if old != nil && rule.Equal(&t.Template, &old.Template) {
					return nil
				}
				return TemplateWarnings(&t.Template, template)
			},
		},
	}
}
