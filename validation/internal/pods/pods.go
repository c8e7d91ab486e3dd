// Package pods owns the rules of pods, pod templates, volumes and claims that a schema cannot state.
// The others are in schemas/constraints. Start reading at [Rules], then at template.go.
//
// A fault is reported where a real server reports it, even if that is not quite the field's place.
package pods

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// Rules returns the rules of this package's kinds.
func Rules() []rule.Set {
	template := field.NewPath("template")
	return []rule.Set{
		rule.For[*corev1.Pod]{
			Object: checkPod, Create: checkNewPod, Update: checkPodUpdate, Warnings: podWarnings,
			Subresources: map[string]func(pod, old *corev1.Pod) field.ErrorList{
				"status": checkPodStatus, "ephemeralcontainers": checkEphemeralUpdate, "resize": checkResize,
			},
		},
		rule.For[*corev1.PodTemplate]{
			Object: func(t *corev1.PodTemplate) field.ErrorList { return Template(&t.Template, template) },
			Warnings: func(t, old *corev1.PodTemplate, _ string) []string {
				if old != nil && same(&t.Template, &old.Template) {
					return nil
				}
				return TemplateWarnings(&t.Template, template)
			},
		},
		rule.For[*corev1.PersistentVolume]{Object: checkVolume, Update: checkVolumeUpdate, Warnings: volumeWarnings},
		rule.For[*corev1.PersistentVolumeClaim]{
			Object: checkClaim, Update: checkClaimUpdate, Warnings: claimWarnings,
			Subresources: map[string]func(claim, old *corev1.PersistentVolumeClaim) field.ErrorList{"status": checkClaimStatus},
		},
	}
}

func same[T any](a, b T) bool {
	return codec.Same(&a, &b) || equality.Semantic.DeepEqual(a, b) // the first is much the cheaper
}
