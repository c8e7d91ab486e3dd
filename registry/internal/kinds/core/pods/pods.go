// Package pods holds Pod with its subresources, PodTemplate and Binding, and the defaults and table columns that
// workloads take from their pod template. Start reading at pod.go.
package pods

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// Kinds returns Pod, PodTemplate and Binding.
func Kinds() []*kind.Kind { return []*kind.Kind{podKind(), templateKind(), bindingKind()} }

func templateKind() *kind.Kind {
	joined := func(part func(*corev1.Container) string) func(*corev1.PodTemplate) string {
		return func(t *corev1.PodTemplate) string { return strings.Join(each(t.Template.Spec.Containers, part), ",") }
	}
	return &kind.Kind{
		Type:       kind.TypeOf(corev1.SchemeGroupVersion, func(t *corev1.PodTemplate) { DefaultTemplate(&t.Template) }),
		Plural:     "podtemplates",
		Namespaced: true,
		Strategy: kind.Strategy{NewGeneration: func(object, old kind.Object) bool {
			return !equality.Semantic.DeepEqual(&object.(*corev1.PodTemplate).Template, &old.(*corev1.PodTemplate).Template)
		}},
		Deletion: kind.Deletion{ReturnsObject: true},
		Table: kind.Table{Columns: []kind.Column{
			kind.NameColumn(),
			kind.Cells("Containers", "The containers' names.", joined(containerName)),
			kind.Cells("Images", "The containers' images.", joined(func(c *corev1.Container) string { return c.Image })),
			kind.Cells("Pod Labels", "The labels that pods get.", func(t *corev1.PodTemplate) string {
				return labels.FormatLabels(t.Template.Labels)
			}),
		}},
	}
}

func containerName(container *corev1.Container) string { return container.Name }

// each returns one part of every item.
func each[T any](items []T, part func(*T) string) []string {
	parts := make([]string, len(items))
	for i := range items {
		parts[i] = part(&items[i])
	}
	return parts
}
