package admission

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

const priorityClasses = "priorityclasses.scheduling.k8s.io"

// priority gives a pod the priority of its class, and allows only one class to be the default.
func priority() kind.Plugin {
	resolve := onNewPod(resolvePriority)
	return kind.Plugin{
		Name: "Priority",
		Mutate: onPod(func(w *kind.Write, pod, old *corev1.Pod) error {
			if old == nil {
				return resolve(w)
			}
			// Clients that never knew these fields leave them out of an update.
			pod.Spec.Priority = cmp.Or(pod.Spec.Priority, old.Spec.Priority)
			pod.Spec.PreemptionPolicy = cmp.Or(pod.Spec.PreemptionPolicy, old.Spec.PreemptionPolicy)
			return nil
		}),
		Validate: kind.Typed(func(w *kind.Write, class, old *schedulingv1.PriorityClass) error {
			if class == nil || !class.GlobalDefault {
				return nil
			}
			if other := defaultPriorityClass(w.Cluster); other != nil && (old == nil || other.Name != class.Name) {
				return w.Forbidden(fmt.Errorf("PriorityClass %s is already marked as default. Only one default can exist", other.Name))
			}
			return nil
		}),
	}
}

func resolvePriority(w *kind.Write, pod *corev1.Pod) error {
	spec := &pod.Spec
	var class *schedulingv1.PriorityClass
	if spec.PriorityClassName == "" {
		class = cmp.Or(defaultPriorityClass(w.Cluster), &schedulingv1.PriorityClass{})
	} else if class = kind.Get[schedulingv1.PriorityClass](w.Cluster, priorityClasses, "", spec.PriorityClassName); class == nil {
		return fmt.Errorf("no PriorityClass with name %s was found", spec.PriorityClassName)
	}
	value, policy := class.Value, ptr.Deref(class.PreemptionPolicy, corev1.PreemptLowerPriority)
	if sent := ptr.Deref(spec.Priority, value); sent != value {
		return fmt.Errorf("the integer value of priority (%d) must not be provided in pod spec; its PriorityClass gives %d", sent, value)
	}
	if sent := ptr.Deref(spec.PreemptionPolicy, policy); sent != policy {
		return fmt.Errorf("the string value of PreemptionPolicy (%s) must not be provided in pod spec; its PriorityClass gives %s", sent, policy)
	}
	spec.PriorityClassName, spec.Priority, spec.PreemptionPolicy = class.Name, &value, &policy
	return nil
}

// defaultPriorityClass returns the default class, or nil. If a race has made several, the lowest counts.
func defaultPriorityClass(cluster kind.Cluster) (lowest *schedulingv1.PriorityClass) {
	for _, class := range kind.List[schedulingv1.PriorityClass](cluster, priorityClasses, "") {
		if class.GlobalDefault && (lowest == nil || class.Value < lowest.Value) {
			lowest = class
		}
	}
	return lowest
}
