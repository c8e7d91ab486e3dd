package pods

import (
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

func bindingType() kind.Type { return kind.TypeOf[corev1.Binding](corev1.SchemeGroupVersion, nil) }

func bindingKind() *kind.Kind {
	return &kind.Kind{Type: bindingType(), Plural: "bindings", Namespaced: true, Action: bind}
}

func binding() kind.Subresource {
	return kind.Subresource{Name: "binding", Body: bindingType(), Action: bind}
}

// bind assigns a pod to a node, which is the only way in which a stored pod's nodeName changes.
func bind(w *kind.Write) (runtime.Object, error) {
	request := w.Object.(*corev1.Binding)
	if w.Subresource != "" && request.Name != w.Name {
		return nil, apierrors.NewBadRequest("name in URL does not match name in Binding object")
	}
	if err := checkTarget(request.Target); err != nil {
		return nil, err
	}
	if w.Subresource == "" {
		request.UID = "" // as for any create in a collection
	}
	target := kind.Target{
		Resource: corev1.SchemeGroupVersion.WithResource("pods"), Namespace: w.Namespace, Name: request.Name, DryRun: w.DryRun,
	}
	_, err := w.Cluster.Amend(w.Context, target, kind.Typed(func(_ *kind.Write, pod, _ *corev1.Pod) error {
		if err := checkPreconditions(pod, request); err != nil {
			return apierrors.NewConflict(corev1.Resource("pods"), pod.Name, err)
		}
		if err := checkBindable(pod); err != nil {
			return apierrors.NewConflict(corev1.Resource("pods/binding"), pod.Name, err)
		}
		assign(w.Cluster.Settings().Profile, pod, request)
		return nil
	}))
	return nil, err
}

// checkTarget returns a plain error, which is a 500, because that is what a real server answers here.
func checkTarget(target corev1.ObjectReference) error {
	var errs field.ErrorList
	if target.Kind != "" && target.Kind != "Node" {
		errs = append(errs, field.NotSupported(field.NewPath("target", "kind"), target.Kind, []string{"Node", "<empty>"}))
	}
	if target.Name == "" {
		errs = append(errs, field.Required(field.NewPath("target", "name"), ""))
	}
	return errs.ToAggregate()
}

func checkPreconditions(pod *corev1.Pod, request *corev1.Binding) error {
	switch {
	case request.UID != "" && request.UID != pod.UID:
		return fmt.Errorf("the binding is for UID %s, and the pod has UID %s", request.UID, pod.UID)
	case request.ResourceVersion != "" && request.ResourceVersion != pod.ResourceVersion:
		return errors.New("the object has been modified since the binding's resourceVersion")
	}
	return nil
}

func checkBindable(pod *corev1.Pod) error {
	switch {
	case pod.DeletionTimestamp != nil:
		return fmt.Errorf("pod %s is being deleted, cannot be assigned to a host", pod.Name)
	case pod.Spec.NodeName != "":
		return fmt.Errorf("pod %s is already assigned to node %q", pod.Name, pod.Spec.NodeName)
	case len(pod.Spec.SchedulingGates) > 0:
		return fmt.Errorf("pod %s has non-empty .spec.schedulingGates", pod.Name)
	}
	return nil
}

func assign(p profile.Profile, pod *corev1.Pod, request *corev1.Binding) {
	pod.Spec.NodeName = request.Target.Name
	if p.Enabled("ClearingNominatedNodeNameAfterBinding") {
		pod.Status.NominatedNodeName = ""
	}
	if pod.Annotations == nil {
		pod.Annotations = map[string]string{}
	}
	maps.Copy(pod.Annotations, request.Annotations)
	if p.Enabled("PodTopologyLabelsAdmission") {
		for key, value := range request.Labels {
			metav1.SetMetaDataLabel(&pod.ObjectMeta, key, value)
		}
	}
	apiutil.SetPodCondition(&pod.Status, corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue})
}
