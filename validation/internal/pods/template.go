package pods

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Template judges a pod template.
func Template(template *corev1.PodTemplateSpec, path *field.Path) field.ErrorList { return nil }

// TemplateWarnings returns what the writer of a valid pod template should be told.
func TemplateWarnings(template *corev1.PodTemplateSpec, path *field.Path) []string { return nil }

// ClaimSpec judges the spec of a claim, or of a template of one.
func ClaimSpec(spec *corev1.PersistentVolumeClaimSpec, path *field.Path) field.ErrorList { return nil }

// Tolerations judges a list of tolerations.
func Tolerations(tolerations []corev1.Toleration, path *field.Path) field.ErrorList { return nil }

// NodeSelector judges a node selector.
func NodeSelector(selector *corev1.NodeSelector, path *field.Path) field.ErrorList { return nil }
