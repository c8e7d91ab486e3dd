package autoscaling

import (
	"context"
	"encoding/json"
	"errors"
	"maps"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/bounds"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

type autoscalerV1 = autoscalingv1.HorizontalPodAutoscaler

// The annotations that carry through autoscaling/v1 what it has no fields for. They are never stored.
const (
	metricsCarrier    = "autoscaling.alpha.kubernetes.io/metrics"
	behaviorCarrier   = "autoscaling.alpha.kubernetes.io/behavior"
	readingsCarrier   = "autoscaling.alpha.kubernetes.io/current-metrics"
	conditionsCarrier = "autoscaling.alpha.kubernetes.io/conditions"
)

func dropCarriers(annotations map[string]string) {
	for _, key := range []string{metricsCarrier, behaviorCarrier, readingsCarrier, conditionsCarrier} {
		delete(annotations, key)
	}
}

func autoscalersV1() *kind.Kind {
	view := autoscalers()
	view.Type = kind.TypeOf(autoscalingv1.SchemeGroupVersion, defaultAutoscalerV1)
	view.Prepare = keepCarriers(readingsCarrier, conditionsCarrier)
	view.Subresources = []kind.Subresource{kind.Status(keepCarriers(metricsCarrier, behaviorCarrier))}
	view.Table = autoscalerTable(autoscalerToV2)
	view.InRelease = func(k *kind.Kind, p profile.Profile) {
		if p.Enabled("HPAGeneration") {
			k.NewGeneration = func(object, old kind.Object) bool { // some of the spec is in annotations here
				asV2 := func(o kind.Object) kind.Object { return autoscalerToV2(o.(*autoscalerV1).DeepCopy()) }
				return kind.SpecChanged(asV2(object), asV2(old))
			}
		}
	}
	view.View = &kind.View{
		ValidatesStored: true,
		Keep:            keepStoredParts,
		Serve: func(_ context.Context, _ kind.Cluster, stored []byte) (kind.Object, error) {
			var a autoscaler
			if err := kind.Decode(stored, &a); err != nil {
				return nil, err
			}
			return autoscalerToV1(&a)
		},
		Store: func(_ context.Context, _ kind.Cluster, object kind.Object) (kind.Object, error) {
			return autoscalerToV2(object.(*autoscalerV1)), nil
		},
	}
	return view
}

// defaultAutoscalerV1 takes the defaults from v2, so that a writer manages the fields as they will be served.
func defaultAutoscalerV1(a *autoscalerV1) {
	if derefused, err := autoscalerToV1(autoscalerToV2(a)); err == nil {
		// An annotation of current metrics that the client did not send would come back as an average value of zero.
		if !metav1.HasAnnotation(a.ObjectMeta, readingsCarrier) {
			delete(derefused.Annotations, readingsCarrier)
		}
		*a = *derefused
	}
}

// keepStoredParts keeps the part that a write does not change as it is stored, since v1 cannot tell an amount of
// zero from none, and forgets the order of metrics.
func keepStoredParts(w *kind.Write, stored kind.Object) {
	old := kind.Get[autoscaler](w.Cluster, w.Kind.Stored(), w.Namespace, w.Name)
	if old == nil {
		return
	}
	if w.Subresource != "status" {
		stored.(*autoscaler).Status = old.Status
	}
	if w.Subresource == "status" || w.Operation == kind.Delete {
		stored.(*autoscaler).Spec = old.Spec
	}
}

// keepCarriers stops a write to the spec from changing the status by way of annotations, and the reverse.
func keepCarriers(keys ...string) kind.Hook {
	return kind.Typed(func(_ *kind.Write, a, old *autoscalerV1) error {
		for _, key := range keys {
			delete(a.Annotations, key)
			if old != nil && metav1.HasAnnotation(old.ObjectMeta, key) {
				metav1.SetMetaDataAnnotation(&a.ObjectMeta, key, old.Annotations[key])
			}
		}
		return nil
	})
}

// autoscalerToV1 takes over its argument.
func autoscalerToV1(from *autoscaler) (*autoscalerV1, error) {
	to := &autoscalerV1{
		ObjectMeta: from.ObjectMeta,
		Spec: autoscalingv1.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv1.CrossVersionObjectReference(from.Spec.ScaleTargetRef),
			MinReplicas:    from.Spec.MinReplicas,
			MaxReplicas:    from.Spec.MaxReplicas,
		},
		Status: autoscalingv1.HorizontalPodAutoscalerStatus{
			ObservedGeneration: from.Status.ObservedGeneration,
			LastScaleTime:      from.Status.LastScaleTime,
			CurrentReplicas:    from.Status.CurrentReplicas,
			DesiredReplicas:    from.Status.DesiredReplicas,
		},
	}
	to.SetGroupVersionKind(autoscalingv1.SchemeGroupVersion.WithKind("HorizontalPodAutoscaler"))

	var others []autoscalingv1.MetricSpec
	for _, metric := range from.Spec.Metrics {
		if source := apiutil.Deref(metric.Resource); source.Name == corev1.ResourceCPU && source.Target.AverageUtilization != nil {
			kind.FillPointer(&to.Spec.TargetCPUUtilizationPercentage, *source.Target.AverageUtilization)
		} else {
			others = append(others, metricToV1(metric))
		}
	}
	var readings []autoscalingv1.MetricStatus
	for _, reading := range from.Status.CurrentMetrics {
		if source := apiutil.Deref(reading.Resource); source.Name == corev1.ResourceCPU && source.Current.AverageUtilization != nil {
			to.Status.CurrentCPUUtilizationPercentage = source.Current.AverageUtilization
		}
		readings = append(readings, readingToV1(reading))
	}

	carry := func(key string, present bool, value any) error {
		if !present {
			return nil
		}
		text, err := json.Marshal(value)
		metav1.SetMetaDataAnnotation(&to.ObjectMeta, key, string(text))
		return err
	}
	behavior := apiutil.Deref(from.Spec.Behavior)
	return to, errors.Join(
		carry(metricsCarrier, len(others) > 0, others),
		carry(readingsCarrier, len(readings) > 0, readings),
		carry(conditionsCarrier, len(from.Status.Conditions) > 0, from.Status.Conditions),
		carry(behaviorCarrier, from.Spec.Behavior != nil,
			struct{ ScaleUp, ScaleDown *carriedRules }{carryRules(behavior.ScaleUp), carryRules(behavior.ScaleDown)}),
	)
}

// carriedRules are scaling rules as the annotation spells them: by their Go names, with nulls.
type carriedRules struct {
	StabilizationWindowSeconds *int32
	SelectPolicy               *autoscalingv2.ScalingPolicySelect
	Policies                   []carriedPolicy
	Tolerance                  *resource.Quantity
}

type carriedPolicy struct {
	Type          autoscalingv2.HPAScalingPolicyType
	Value         int32
	PeriodSeconds int32
}

func carryRules(rules *autoscalingv2.HPAScalingRules) *carriedRules {
	if rules == nil {
		return nil
	}
	carried := &carriedRules{rules.StabilizationWindowSeconds, rules.SelectPolicy, nil, rules.Tolerance}
	for _, policy := range rules.Policies {
		carried.Policies = append(carried.Policies, carriedPolicy(policy))
	}
	return carried
}

// autoscalerToV2 leaves its argument as it is.
func autoscalerToV2(from *autoscalerV1) *autoscaler {
	to := &autoscaler{
		ObjectMeta: from.ObjectMeta,
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference(from.Spec.ScaleTargetRef),
			MinReplicas:    from.Spec.MinReplicas,
			MaxReplicas:    from.Spec.MaxReplicas,
		},
		Status: autoscalingv2.HorizontalPodAutoscalerStatus{
			ObservedGeneration: from.Status.ObservedGeneration,
			LastScaleTime:      from.Status.LastScaleTime,
			CurrentReplicas:    from.Status.CurrentReplicas,
			DesiredReplicas:    from.Status.DesiredReplicas,
			Conditions:         carried[[]autoscalingv2.HorizontalPodAutoscalerCondition](from, conditionsCarrier),
		},
	}
	to.SetGroupVersionKind(autoscalingv2.SchemeGroupVersion.WithKind("HorizontalPodAutoscaler"))
	to.Annotations = maps.Clone(from.Annotations)

	if behavior := carried[autoscalingv2.HorizontalPodAutoscalerBehavior](from, behaviorCarrier); behavior.ScaleUp != nil || behavior.ScaleDown != nil {
		to.Spec.Behavior = &behavior
	}
	for _, metric := range carried[[]autoscalingv1.MetricSpec](from, metricsCarrier) {
		to.Spec.Metrics = append(to.Spec.Metrics, metricToV2(metric))
	}
	if percent := from.Spec.TargetCPUUtilizationPercentage; percent != nil {
		to.Spec.Metrics = append(to.Spec.Metrics, cpuMetric(*percent))
	}
	for _, reading := range carried[[]autoscalingv1.MetricStatus](from, readingsCarrier) {
		to.Status.CurrentMetrics = append(to.Status.CurrentMetrics, readingToV2(reading))
	}
	if percent := from.Status.CurrentCPUUtilizationPercentage; percent != nil && to.Status.CurrentMetrics == nil {
		to.Status.CurrentMetrics = []autoscalingv2.MetricStatus{{
			Type: autoscalingv2.ResourceMetricSourceType,
			Resource: &autoscalingv2.ResourceMetricStatus{
				Name: corev1.ResourceCPU, Current: autoscalingv2.MetricValueStatus{AverageUtilization: percent},
			},
		}}
	}
	defaultAutoscaler(to)
	return to
}

// carried reads an annotation. As in Kubernetes, one that is not well formed counts as absent.
func carried[T any](a *autoscalerV1, key string) T {
	var value, absent T
	data := []byte(a.Annotations[key])
	if err := bounds.JSON(data, func(data []byte) error { return json.Unmarshal(data, new(T)) }); err != nil {
		return absent
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return absent
	}
	return value
}
