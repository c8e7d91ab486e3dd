package apiextensions

import (
	"cmp"
	"fmt"
	"math"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

func (v *version) scale() kind.Subresource {
	paths := v.Subresources.Scale
	return kind.Subresource{Name: "scale", Scale: &kind.Scale{
		Get: func(object kind.Object) (autoscalingv1.ScaleSpec, autoscalingv1.ScaleStatus, error) {
			content := object.(*unstructured.Unstructured).Object
			wanted, _, wantedErr := unstructured.NestedInt64(content, pathSteps(paths.SpecReplicasPath)...)
			actual, _, actualErr := unstructured.NestedInt64(content, pathSteps(paths.StatusReplicasPath)...)
			selector, selectorErr := v.scaleSelector(content)
			return autoscalingv1.ScaleSpec{Replicas: int32(wanted)}, autoscalingv1.ScaleStatus{Replicas: int32(actual), Selector: selector},
				cmp.Or(wantedErr, actualErr, selectorErr)
		},
		Set: func(object kind.Object, replicas int32) error {
			return unstructured.SetNestedField(object.(*unstructured.Unstructured).Object, int64(replicas), pathSteps(paths.SpecReplicasPath)...)
		},
		Missing: func(object kind.Object) string {
			if _, found, _ := unstructured.NestedFieldNoCopy(object.(*unstructured.Unstructured).Object, pathSteps(paths.SpecReplicasPath)...); found {
				return ""
			}
			return paths.SpecReplicasPath
		},
		ReplicasPaths: v.set.replicasPaths(),
	}}
}

func (v *version) scaleSelector(content map[string]any) (string, error) {
	path := v.Subresources.Scale.LabelSelectorPath
	if path == nil || *path == "" {
		return "", nil
	}
	selector, _, err := unstructured.NestedString(content, pathSteps(*path)...)
	return selector, err
}

// replicasPaths has a nil path for a version that cannot be scaled.
func (f *versionSet) replicasPaths() managedfields.ResourcePathMappings {
	paths := managedfields.ResourcePathMappings{}
	for _, v := range f.versions {
		var path fieldpath.Path
		if scale := v.Subresources.Scale; scale != nil {
			for _, step := range pathSteps(scale.SpecReplicasPath) {
				path = append(path, fieldpath.PathElement{FieldName: &step})
			}
		}
		paths[v.apiVersion()] = path
	}
	return paths
}

// validateScale refuses an object that could not be shown as a Scale.
func (v *version) validateScale(content map[string]any, statusOnly bool) field.ErrorList {
	paths := v.Subresources.Scale
	if paths == nil {
		return nil
	}
	counts := []string{paths.SpecReplicasPath, paths.StatusReplicasPath}
	if statusOnly {
		counts = counts[1:]
	}
	var errs field.ErrorList
	for _, path := range counts {
		count, _, err := unstructured.NestedInt64(content, pathSteps(path)...)
		var problem string
		switch {
		case err != nil:
			problem = err.Error()
		case count < 0:
			problem = "should be a non-negative integer"
		case count > math.MaxInt32:
			problem = fmt.Sprint("should be less than or equal to ", math.MaxInt32)
		default:
			continue
		}
		errs = append(errs, field.Invalid(field.NewPath(path), count, problem))
	}
	if selector, err := v.scaleSelector(content); err != nil {
		errs = append(errs, field.Invalid(field.NewPath(*paths.LabelSelectorPath), selector, err.Error()))
	}
	return errs
}
