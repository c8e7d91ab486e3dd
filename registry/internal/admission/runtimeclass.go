package admission

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// runtimeClass gives a pod the overhead and the placement of its RuntimeClass.
func runtimeClass() kind.Plugin {
	return kind.Plugin{Name: "RuntimeClass", Mutate: onNewPod(applyRuntimeClass), Validate: onNewPod(checkOverhead)}
}

// runtimeClassOf returns an empty class for a pod that names none.
func runtimeClassOf(w *kind.Write, pod *corev1.Pod) (nodev1.RuntimeClass, error) {
	name := pod.Spec.RuntimeClassName
	if name == nil {
		return nodev1.RuntimeClass{}, nil
	}
	class := kind.Get[nodev1.RuntimeClass](w.Cluster, "runtimeclasses.node.k8s.io", "", *name)
	if class == nil {
		return nodev1.RuntimeClass{}, fmt.Errorf("pod rejected: RuntimeClass %q not found", *name)
	}
	return *class.DeepCopy(), nil
}

func applyRuntimeClass(w *kind.Write, pod *corev1.Pod) error {
	class, err := runtimeClassOf(w, pod)
	if err != nil {
		return err
	}
	spec := &pod.Spec
	if class.Overhead != nil && len(spec.Overhead) == 0 {
		spec.Overhead = class.Overhead.PodFixed
	}
	if class.Scheduling == nil {
		return nil
	}
	for key, value := range class.Scheduling.NodeSelector {
		if own, found := spec.NodeSelector[key]; found && own != value {
			return fmt.Errorf("conflict: runtimeClass.scheduling.nodeSelector[%s] = %s; pod.spec.nodeSelector[%[1]s] = %[3]s", key, value, own)
		}
	}
	spec.NodeSelector = labels.Merge(spec.NodeSelector, class.Scheduling.NodeSelector)
	spec.Tolerations = withoutCoveredTolerations(append(spec.Tolerations, class.Scheduling.Tolerations...))
	return nil
}

func checkOverhead(w *kind.Write, pod *corev1.Pod) error {
	switch class, err := runtimeClassOf(w, pod); {
	case err != nil:
		return err
	case class.Overhead == nil && pod.Spec.Overhead != nil:
		return errors.New("pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead")
	case class.Overhead != nil && !equality.Semantic.DeepEqual(class.Overhead.PodFixed, pod.Spec.Overhead):
		return errors.New("pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead")
	}
	return nil
}

// withoutCoveredTolerations drops each toleration that another makes needless. Of equals, the first stays.
func withoutCoveredTolerations(all []corev1.Toleration) (kept []corev1.Toleration) {
	for i, narrow := range all {
		covers := func(wide corev1.Toleration) bool { return coversToleration(wide, narrow) }
		exceeds := func(wide corev1.Toleration) bool { return covers(wide) && !equality.Semantic.DeepEqual(wide, narrow) }
		if !slices.ContainsFunc(kept, covers) && !slices.ContainsFunc(all[i+1:], exceeds) {
			kept = append(kept, narrow)
		}
	}
	return kept
}

func coversToleration(wide, narrow corev1.Toleration) bool {
	anyValue := wide.Operator == corev1.TolerationOpExists
	key := wide.Key == narrow.Key || wide.Key == "" && anyValue
	value := anyValue || wide.Value == narrow.Value && narrow.Operator == corev1.TolerationOpEqual
	effect := wide.Effect == "" || wide.Effect == narrow.Effect
	duration := wide.Effect != corev1.TaintEffectNoExecute || wide.TolerationSeconds == nil ||
		narrow.TolerationSeconds != nil && *narrow.TolerationSeconds <= *wide.TolerationSeconds
	return key && value && effect && duration || equality.Semantic.DeepEqual(wide, narrow)
}
