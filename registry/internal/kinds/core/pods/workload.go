package pods

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// ContainerColumns returns the wide columns that describe a pod template.
func ContainerColumns[P kind.Object](template func(P) *corev1.PodTemplateSpec) []kind.Column {
	column := func(name, description string, part func(*corev1.Container) string) kind.Column {
		return kind.Cells(name, description, func(object P) string {
			var parts []string
			containers := template(object).Spec.Containers
			for i := range containers {
				parts = append(parts, part(&containers[i]))
			}
			return strings.Join(parts, ",")
		}).Wide()
	}
	return []kind.Column{
		column("Containers", "The names of the template's containers.", func(c *corev1.Container) string { return c.Name }),
		column("Images", "The images of the template's containers.", func(c *corev1.Container) string { return c.Image }),
	}
}

// WorkloadTable returns the usual table of a kind that runs pods: the name, its own columns, the age, and the wide ones.
func WorkloadTable[P kind.Object](pods func(P) (*corev1.PodTemplateSpec, *metav1.LabelSelector), own ...kind.Column) kind.Table {
	columns := kind.TableOf(own...).Columns
	columns = append(columns, ContainerColumns(func(object P) *corev1.PodTemplateSpec {
		template, _ := pods(object)
		return template
	})...)
	return kind.Table{Columns: append(columns, kind.Cells("Selector", "The labels of its pods.", func(object P) string {
		_, selector := pods(object)
		return metav1.FormatLabelSelector(selector)
	}).Wide())}
}
