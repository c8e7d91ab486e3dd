// Package workloads describes the kinds that run pods or govern them: ReplicationController and the groups apps,
// batch, autoscaling and policy. It owns their defaults, strategies and tables; package validation judges them.
//
// Start reading at [Group]. Each kind has a file.
package workloads

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// Group returns this package's kinds.
func Group() kind.Group {
	return kind.Group{Kinds: []*kind.Kind{
		replicationControllers(),
		controllerRevisions(), daemonSets(), deployments(), replicaSets(), statefulSets(),
		autoscalers(), autoscalersV1(),
		cronJobs(), jobKind(),
		disruptionBudgets(),
	}}
}

const defaultRevisionHistory = 10

func inCategoryAll() []string { return []string{"all"} }

// numberAnnotation reads an annotation that stands for a field of an older API version. An absent one is zero.
func numberAnnotation(object kind.Object, key string) (int64, error) {
	number, err := strconv.ParseInt(cmp.Or(object.GetAnnotations()[key], "0"), 10, 64)
	if err != nil {
		return 0, apierrors.NewBadRequest(fmt.Sprintf("the annotation %s must be a whole number: %v", key, err))
	}
	return number, nil
}

// scale makes the scale subresource from an object's wanted replicas, present replicas and selector.
func scale[P kind.Object](view func(P) (wanted **int32, present int32, selector string)) kind.Subresource {
	return kind.Subresource{Name: "scale", Scale: &kind.Scale{
		Get: func(object kind.Object) (autoscalingv1.ScaleSpec, autoscalingv1.ScaleStatus, error) {
			wanted, present, selector := view(object.(P))
			return autoscalingv1.ScaleSpec{Replicas: ptr.Deref(*wanted, 0)},
				autoscalingv1.ScaleStatus{Replicas: present, Selector: selector}, nil
		},
		Set: func(object kind.Object, replicas int32) error {
			wanted, _, _ := view(object.(P))
			*wanted = &replicas
			return nil
		},
	}}
}

// count makes a column of numbers.
func count[P kind.Object](name, description string, cell func(P) int32) kind.Column {
	return kind.Cells(name, description, func(object P) int64 { return int64(cell(object)) })
}

// containerColumns returns the wide columns that describe a pod template.
func containerColumns[P kind.Object](template func(P) *corev1.PodTemplateSpec) []kind.Column {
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

// podTable returns the usual table of a kind that runs pods: the name, its own columns, the age, and the wide ones.
func podTable[P kind.Object](pods func(P) (*corev1.PodTemplateSpec, *metav1.LabelSelector), own ...kind.Column) kind.Table {
	columns := kind.TableOf(own...).Columns
	columns = append(columns, containerColumns(func(object P) *corev1.PodTemplateSpec {
		template, _ := pods(object)
		return template
	})...)
	return kind.Table{Columns: append(columns, kind.Cells("Selector", "The labels of its pods.", func(object P) string {
		_, selector := pods(object)
		return metav1.FormatLabelSelector(selector)
	}).Wide())}
}
