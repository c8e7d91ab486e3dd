package admission

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	podresources "k8s.io/component-helpers/resource"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// limitRanger gives containers their namespace's default resources, and keeps pods and PVCs within its bounds.
func limitRanger() kind.Plugin {
	return kind.Plugin{
		Name: "LimitRanger",
		Mutate: kind.Typed(func(w *kind.Write, pod, _ *corev1.Pod) error {
			for _, limitRange := range limitRangesFor(w) {
				applyDefaultResources(pod, limitRange)
			}
			return nil
		}),
		Validate: func(w *kind.Write) error {
			for _, limitRange := range limitRangesFor(w) {
				var errs []error
				for _, item := range limitRange.Spec.Limits {
					for _, resources := range resourcesLimitedBy(item.Type, w.Object) {
						errs = append(errs, checkBounds(item, resources)...)
					}
				}
				if len(errs) > 0 {
					return w.Forbidden(utilerrors.NewAggregate(errs))
				}
			}
			return nil
		},
	}
}

// limitRangesFor returns none unless the write can set resources. An object that is going is left alone,
// so that a new limit cannot keep its finalizers from being removed.
func limitRangesFor(w *kind.Write) []*corev1.LimitRange {
	setsResources := false
	switch w.Object.(type) {
	case *corev1.Pod:
		setsResources = w.Operation == kind.Create || w.Subresource == "resize"
	case *corev1.PersistentVolumeClaim:
		setsResources = w.Subresource == ""
	}
	if !setsResources || w.Old != nil && w.Old.GetDeletionTimestamp() != nil {
		return nil
	}
	return kind.List[corev1.LimitRange](w.Cluster, "limitranges", w.Namespace)
}

func applyDefaultResources(pod *corev1.Pod, limitRange *corev1.LimitRange) {
	var applied []string
	fill := func(amounts *corev1.ResourceList, defaults corev1.ResourceList, what string) {
		var names []string
		for _, name := range slices.Sorted(maps.Keys(defaults)) {
			if *amounts == nil {
				*amounts = corev1.ResourceList{}
			}
			if _, isSet := (*amounts)[name]; !isSet {
				(*amounts)[name], names = defaults[name].DeepCopy(), append(names, string(name))
			}
		}
		if len(names) > 0 {
			applied = append(applied, strings.Join(names, ", ")+" "+what)
		}
	}
	for _, item := range limitRange.Spec.Limits {
		if item.Type != corev1.LimitTypeContainer {
			continue
		}
		fillAll := func(containers []corev1.Container, sort string) {
			for i := range containers {
				c := &containers[i]
				fill(&c.Resources.Requests, item.DefaultRequest, "request for "+sort+" "+c.Name)
				fill(&c.Resources.Limits, item.Default, "limit for "+sort+" "+c.Name)
			}
		}
		fillAll(pod.Spec.Containers, "container")
		fillAll(pod.Spec.InitContainers, "init container")
	}
	if len(applied) > 0 {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "kubernetes.io/limit-ranger", "LimitRanger plugin set: "+strings.Join(applied, "; "))
	}
}

func resourcesLimitedBy(limitType corev1.LimitType, object kind.Object) (limited []corev1.ResourceRequirements) {
	pod, isPod := object.(*corev1.Pod)
	claim, isClaim := object.(*corev1.PersistentVolumeClaim)
	switch {
	case isPod && limitType == corev1.LimitTypeContainer:
		for _, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
			limited = append(limited, container.Resources)
		}
	case isPod && limitType == corev1.LimitTypePod:
		options := podresources.PodResourcesOptions{ExcludeOverhead: true}
		limited = append(limited, corev1.ResourceRequirements{
			Requests: podresources.PodRequests(pod, options), Limits: podresources.PodLimits(pod, options),
		})
	case isClaim && limitType == corev1.LimitTypePersistentVolumeClaim:
		limited = append(limited, corev1.ResourceRequirements{Requests: claim.Spec.Resources.Requests})
	}
	return limited
}

func checkBounds(item corev1.LimitRangeItem, resources corev1.ResourceRequirements) (errs []error) {
	stated := map[string]corev1.ResourceList{"request": resources.Requests, "limit": resources.Limits}
	// check needs the first of the amounts to be stated, and neither to be on the wrong side of its bound.
	check := func(side string, bounds corev1.ResourceList, wrongSide int, amounts ...string) {
		for _, name := range slices.Sorted(maps.Keys(bounds)) {
			bound := bounds[name].DeepCopy()
			rule := fmt.Sprintf("%s %s usage per %s is %s", side, name, item.Type, &bound)
			for i, what := range amounts {
				if amount, ok := stated[what][name]; !ok && i == 0 {
					errs = append(errs, fmt.Errorf("%s.  No %s is specified", rule, what))
					break
				} else if ok && amount.Cmp(bound) == wrongSide {
					errs = append(errs, fmt.Errorf("%s, but %s is %s", rule, what, &amount))
					break
				}
			}
		}
	}
	check("minimum", item.Min, -1, "request", "limit")
	if item.Type == corev1.LimitTypePersistentVolumeClaim {
		check("maximum", item.Max, 1, "request")
		return errs
	}
	check("maximum", item.Max, 1, "limit", "request")
	return append(errs, checkRatios(item, resources)...)
}

func checkRatios(item corev1.LimitRangeItem, resources corev1.ResourceRequirements) (errs []error) {
	for _, name := range slices.Sorted(maps.Keys(item.MaxLimitRequestRatio)) {
		most, request, limit := item.MaxLimitRequestRatio[name].DeepCopy(), resources.Requests[name], resources.Limits[name]
		rule := fmt.Sprintf("%s max limit to request ratio per %s is %s", name, item.Type, &most)
		// The tolerance is for the rounding of floats, and far below the thousandths that a quantity has.
		switch ratio := limit.AsApproximateFloat64() / request.AsApproximateFloat64(); {
		case request.IsZero():
			errs = append(errs, fmt.Errorf("%s, but no request is specified or request is 0", rule))
		case limit.IsZero():
			errs = append(errs, fmt.Errorf("%s, but no limit is specified or limit is 0", rule))
		case ratio > most.AsApproximateFloat64()*(1+1e-14):
			errs = append(errs, fmt.Errorf("%s, but provided ratio is %f", rule, ratio))
		}
	}
	return errs
}
