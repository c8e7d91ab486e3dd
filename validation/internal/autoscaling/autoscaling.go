// Package autoscaling validates the kinds of autoscaling, as far as schemas/constraints/autoscaling.yaml cannot.
package autoscaling

import (
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// Rules returns the rules of the API group's kinds.
func Rules(p profile.Profile) []rule.Set {
	return []rule.Set{rule.For[*autoscalingv2.HorizontalPodAutoscaler]{
		Object: validateAutoscaler,
		Gated:  func(a *autoscalingv2.HorizontalPodAutoscaler) field.ErrorList { return validateGated(p, &a.Spec) },
	}}
}

func validateGated(p profile.Profile, spec *autoscalingv2.HorizontalPodAutoscalerSpec) (errs field.ErrorList) {
	if ptr.Equal(spec.MinReplicas, new(int32(0))) && !p.Enabled("HPAScaleToZero") {
		errs = rule.Invalid(rule.Spec("minReplicas"), 0, "must be greater than or equal to 1")
	}
	if !p.Enabled("HPAAPIVersionValidation") {
		return errs
	}
	target := spec.ScaleTargetRef
	errs = append(errs, validateAPIVersion(target, rule.Spec("scaleTargetRef"),
		target.Kind != "ReplicationController")...)
	for i, metric := range spec.Metrics {
		if metric.Object != nil {
			path := rule.Spec("metrics").Index(i).Child("object", "describedObject")
			errs = append(errs, validateAPIVersion(metric.Object.DescribedObject, path, false)...)
		}
	}
	return errs
}

func validateAutoscaler(a *autoscalingv2.HorizontalPodAutoscaler) (errs field.ErrorList) {
	spec := &a.Spec
	if spec.MinReplicas != nil && spec.MaxReplicas < *spec.MinReplicas {
		errs = append(errs, field.Invalid(rule.Spec("maxReplicas"), spec.MaxReplicas, "must be greater than or equal to `minReplicas`"))
	}
	readableWithoutPods := func(metric autoscalingv2.MetricSpec) bool {
		return metric.Type == autoscalingv2.ObjectMetricSourceType || metric.Type == autoscalingv2.ExternalMetricSourceType
	}
	if spec.MinReplicas != nil && *spec.MinReplicas == 0 && !slices.ContainsFunc(spec.Metrics, readableWithoutPods) {
		errs = append(errs, field.Forbidden(rule.Spec("metrics"), "scaling to zero replicas needs an Object or External metric"))
	}
	for i, metric := range spec.Metrics {
		path := rule.Spec("metrics").Index(i)
		errs = append(append(errs, oneSource(metric, path)...), metricSource(metric, path)...)
	}
	return errs
}

func validateAPIVersion(
	reference autoscalingv2.CrossVersionObjectReference, path *field.Path, needsGroup bool,
) field.ErrorList {
	version, err := schema.ParseGroupVersion(reference.APIVersion)
	if err != nil {
		return field.ErrorList{field.Invalid(path.Child("apiVersion"), reference.APIVersion, err.Error())}
	}
	if needsGroup && version.Group == "" {
		return field.ErrorList{field.Invalid(path.Child("apiVersion"), reference.APIVersion, "apiVersion must specify API group")}
	}
	return nil
}

// oneSource asks for the source that the metric's type names, and for no other.
func oneSource(metric autoscalingv2.MetricSpec, path *field.Path) (errs field.ErrorList) {
	var others []string
	present := 0
	for _, source := range []struct {
		metricType autoscalingv2.MetricSourceType
		name       string
		set        bool
	}{
		{autoscalingv2.ObjectMetricSourceType, "object", metric.Object != nil},
		{autoscalingv2.ExternalMetricSourceType, "external", metric.External != nil},
		{autoscalingv2.PodsMetricSourceType, "pods", metric.Pods != nil},
		{autoscalingv2.ResourceMetricSourceType, "resource", metric.Resource != nil},
		{autoscalingv2.ContainerResourceMetricSourceType, "containerResource", metric.ContainerResource != nil},
	} {
		switch wanted := source.metricType == metric.Type; {
		case source.set && wanted:
			present++
		case source.set:
			present++
			others = append(others, source.name)
		case wanted:
			errs = append(errs, field.Required(path.Child(source.name), "must populate information for the given metric source"))
		}
	}
	if present > 1 {
		for _, name := range others {
			errs = append(errs, field.Forbidden(path.Child(name), "must populate the given metric source only"))
		}
	}
	return errs
}

func metricSource(metric autoscalingv2.MetricSpec, path *field.Path) (errs field.ErrorList) {
	switch {
	case metric.Object != nil:
		path = path.Child("object")
		return validateValueTarget(metric.Object.Target, path)
	case metric.External != nil:
		path = path.Child("external")
		if target := metric.External.Target; target.Value != nil && target.AverageValue != nil {
			return field.ErrorList{field.Forbidden(path.Child("target", "value"), "may not set both a target value for metric and a per-pod target")}
		}
		return validateValueTarget(metric.External.Target, path)
	case metric.Resource != nil:
		return validateResourceTarget(metric.Resource.Target, path.Child("resource"))
	case metric.ContainerResource != nil:
		path = path.Child("containerResource")
		if name := metric.ContainerResource.Name; name != "" && !isMeasurable(name) {
			errs = append(errs, field.Invalid(path.Child("name"), name, "must be a standard resource for containers"))
		}
		return append(errs, validateResourceTarget(metric.ContainerResource.Target, path)...)
	}
	return nil
}

func isMeasurable(name corev1.ResourceName) bool {
	return rule.IsContainerResource(name) ||
		strings.Contains(string(name), "/") && !strings.HasPrefix(string(name), corev1.DefaultResourceRequestsPrefix)
}

func validateValueTarget(target autoscalingv2.MetricTarget, source *field.Path) field.ErrorList {
	if target.Value == nil && target.AverageValue == nil {
		return field.ErrorList{field.Required(source.Child("target", "averageValue"), "must set either a target value or averageValue")}
	}
	return nil
}

func validateResourceTarget(target autoscalingv2.MetricTarget, source *field.Path) field.ErrorList {
	switch {
	case target.AverageUtilization == nil && target.AverageValue == nil:
		return field.ErrorList{field.Required(source.Child("target", "averageUtilization"), "must set either a target raw value or a target utilization")}
	case target.AverageUtilization != nil && target.AverageValue != nil:
		return field.ErrorList{field.Forbidden(source.Child("target", "averageValue"), "may not set both a target raw value and a target utilization")}
	}
	return nil
}
