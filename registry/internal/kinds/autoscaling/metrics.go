package autoscaling

import (
	v1 "k8s.io/api/autoscaling/v1"
	v2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

func metricToV1(from v2.MetricSpec) v1.MetricSpec {
	to := v1.MetricSpec{Type: v1.MetricSourceType(from.Type)}
	if s := from.Object; s != nil {
		to.Object = &v1.ObjectMetricSource{
			Target: v1.CrossVersionObjectReference(s.DescribedObject), MetricName: s.Metric.Name, Selector: s.Metric.Selector,
			TargetValue: apiutil.Deref(s.Target.Value), AverageValue: s.Target.AverageValue,
		}
	}
	if s := from.Pods; s != nil {
		to.Pods = &v1.PodsMetricSource{
			MetricName: s.Metric.Name, Selector: s.Metric.Selector, TargetAverageValue: apiutil.Deref(s.Target.AverageValue),
		}
	}
	if s := from.Resource; s != nil {
		to.Resource = &v1.ResourceMetricSource{
			Name: s.Name, TargetAverageUtilization: s.Target.AverageUtilization, TargetAverageValue: s.Target.AverageValue,
		}
	}
	if s := from.ContainerResource; s != nil {
		to.ContainerResource = &v1.ContainerResourceMetricSource{
			Name: s.Name, Container: s.Container,
			TargetAverageUtilization: s.Target.AverageUtilization, TargetAverageValue: s.Target.AverageValue,
		}
	}
	if s := from.External; s != nil {
		to.External = &v1.ExternalMetricSource{
			MetricName: s.Metric.Name, MetricSelector: s.Metric.Selector,
			TargetValue: s.Target.Value, TargetAverageValue: s.Target.AverageValue,
		}
	}
	return to
}

func metricToV2(from v1.MetricSpec) v2.MetricSpec {
	to := v2.MetricSpec{Type: v2.MetricSourceType(from.Type)}
	if s := from.Object; s != nil {
		to.Object = &v2.ObjectMetricSource{
			DescribedObject: v2.CrossVersionObjectReference(s.Target),
			Metric:          v2.MetricIdentifier{Name: s.MetricName, Selector: s.Selector},
			Target:          target(&s.TargetValue, s.AverageValue, nil),
		}
		// v1 cannot leave targetValue out, so beside an average a zero means that there is none.
		if s.AverageValue != nil && s.TargetValue.IsZero() {
			to.Object.Target.Value = nil
		}
	}
	if s := from.Pods; s != nil {
		to.Pods = &v2.PodsMetricSource{
			Metric: v2.MetricIdentifier{Name: s.MetricName, Selector: s.Selector}, Target: target(nil, &s.TargetAverageValue, nil),
		}
	}
	if s := from.Resource; s != nil {
		to.Resource = &v2.ResourceMetricSource{Name: s.Name, Target: target(nil, s.TargetAverageValue, s.TargetAverageUtilization)}
	}
	if s := from.ContainerResource; s != nil {
		to.ContainerResource = &v2.ContainerResourceMetricSource{
			Name: s.Name, Container: s.Container, Target: target(nil, s.TargetAverageValue, s.TargetAverageUtilization),
		}
	}
	if s := from.External; s != nil {
		to.External = &v2.ExternalMetricSource{
			Metric: v2.MetricIdentifier{Name: s.MetricName, Selector: s.MetricSelector},
			Target: target(s.TargetValue, s.TargetAverageValue, nil),
		}
	}
	return to
}

// target infers the type, which v1 does not state, from the amounts that are set.
func target(value, average *resource.Quantity, utilization *int32) v2.MetricTarget {
	to := v2.MetricTarget{Type: v2.AverageValueMetricType, Value: value, AverageValue: average, AverageUtilization: utilization}
	if utilization != nil {
		to.Type = v2.UtilizationMetricType
	} else if value != nil && average == nil {
		to.Type = v2.ValueMetricType
	}
	return to
}

func readingToV1(from v2.MetricStatus) v1.MetricStatus {
	to := v1.MetricStatus{Type: v1.MetricSourceType(from.Type)}
	if s := from.Object; s != nil {
		to.Object = &v1.ObjectMetricStatus{
			Target: v1.CrossVersionObjectReference(s.DescribedObject), MetricName: s.Metric.Name, Selector: s.Metric.Selector,
			CurrentValue: apiutil.Deref(s.Current.Value), AverageValue: s.Current.AverageValue,
		}
	}
	if s := from.Pods; s != nil {
		to.Pods = &v1.PodsMetricStatus{
			MetricName: s.Metric.Name, Selector: s.Metric.Selector, CurrentAverageValue: apiutil.Deref(s.Current.AverageValue),
		}
	}
	if s := from.Resource; s != nil {
		to.Resource = &v1.ResourceMetricStatus{
			Name: s.Name, CurrentAverageUtilization: s.Current.AverageUtilization, CurrentAverageValue: apiutil.Deref(s.Current.AverageValue),
		}
	}
	if s := from.ContainerResource; s != nil {
		to.ContainerResource = &v1.ContainerResourceMetricStatus{
			Name: s.Name, Container: s.Container,
			CurrentAverageUtilization: s.Current.AverageUtilization, CurrentAverageValue: apiutil.Deref(s.Current.AverageValue),
		}
	}
	if s := from.External; s != nil {
		to.External = &v1.ExternalMetricStatus{
			MetricName: s.Metric.Name, MetricSelector: s.Metric.Selector,
			CurrentValue: apiutil.Deref(s.Current.Value), CurrentAverageValue: s.Current.AverageValue,
		}
	}
	return to
}

func readingToV2(from v1.MetricStatus) v2.MetricStatus {
	to := v2.MetricStatus{Type: v2.MetricSourceType(from.Type)}
	if s := from.Object; s != nil {
		to.Object = &v2.ObjectMetricStatus{
			DescribedObject: v2.CrossVersionObjectReference(s.Target),
			Metric:          v2.MetricIdentifier{Name: s.MetricName, Selector: s.Selector},
			Current:         v2.MetricValueStatus{Value: &s.CurrentValue, AverageValue: s.AverageValue},
		}
	}
	if s := from.Pods; s != nil {
		to.Pods = &v2.PodsMetricStatus{
			Metric:  v2.MetricIdentifier{Name: s.MetricName, Selector: s.Selector},
			Current: v2.MetricValueStatus{AverageValue: &s.CurrentAverageValue},
		}
	}
	if s := from.Resource; s != nil {
		to.Resource = &v2.ResourceMetricStatus{
			Name:    s.Name,
			Current: v2.MetricValueStatus{AverageValue: &s.CurrentAverageValue, AverageUtilization: s.CurrentAverageUtilization},
		}
	}
	if s := from.ContainerResource; s != nil {
		to.ContainerResource = &v2.ContainerResourceMetricStatus{
			Name: s.Name, Container: s.Container,
			Current: v2.MetricValueStatus{AverageValue: &s.CurrentAverageValue, AverageUtilization: s.CurrentAverageUtilization},
		}
	}
	if s := from.External; s != nil {
		to.External = &v2.ExternalMetricStatus{
			Metric:  v2.MetricIdentifier{Name: s.MetricName, Selector: s.MetricSelector},
			Current: v2.MetricValueStatus{Value: &s.CurrentValue, AverageValue: s.CurrentAverageValue},
		}
	}
	return to
}
