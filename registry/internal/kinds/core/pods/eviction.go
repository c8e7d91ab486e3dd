package pods

import (
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/component-helpers/apps/poddisruptionbudget"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

const (
	pdbPlural = "poddisruptionbudgets"
	// maxDisruptedPods bounds the evictions that a PodDisruptionBudget records before its controller has seen them.
	maxDisruptedPods = 2000
)

// errPodChanged says that the pod is no longer the one that was let past its PodDisruptionBudget.
var errPodChanged = errors.New("the pod has changed")

func eviction() kind.Subresource {
	body := kind.TypeOf[policyv1.Eviction](policyv1.SchemeGroupVersion, nil)
	body.AlsoTakes = schema.GroupVersion{Group: policyv1.GroupName, Version: "v1beta1"}
	return kind.Subresource{Name: "eviction", Body: body, Action: evict}
}

func evict(w *kind.Write) (runtime.Object, error) {
	request := w.Object.(*policyv1.Eviction)
	if request.Name != w.Name {
		return nil, apierrors.NewBadRequest("name in URL does not match name in Eviction object")
	}
	options := ptr.Deref(request.DeleteOptions, metav1.DeleteOptions{})
	if errs := metavalidation.ValidateDeleteOptions(&options); len(errs) > 0 {
		return nil, apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: "DeleteOptions"}, "", errs)
	}
	if w.DryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	e := evictor{Call: w.Call, options: options, dryRun: len(options.DryRun) > 0}
	for w.Context.Err() == nil {
		if err := e.attempt(); !errors.Is(err, errPodChanged) {
			return nil, err
		}
	}
	return nil, w.Context.Err()
}

// evictor carries out one eviction.
type evictor struct {
	kind.Call
	options metav1.DeleteOptions
	dryRun  bool
}

func (e evictor) attempt() error {
	pod := kind.Get[corev1.Pod](e.Cluster, e.Kind.Stored(), e.Namespace, e.Name)
	if pod == nil {
		return apierrors.NewNotFound(e.Kind.GroupResource(), e.Name)
	}
	if pod.DeletionTimestamp != nil || apiutil.IsPodTerminal(pod) {
		return e.remove(pod, false)
	}
	if pod.Status.Phase == corev1.PodPending {
		return e.remove(pod, true)
	}
	pdb, err := pdbOf(e.Cluster, pod)
	switch {
	case err != nil:
		return err
	case pdb == nil:
		return e.remove(pod, false)
	case !apiutil.IsPodReady(pod) && mayEvictUnready(pdb):
		return e.remove(pod, true)
	}
	if err := e.decrementPDB(pdb, pod); err != nil {
		return err
	}
	return e.remove(pod, false)
}

func pdbOf(cluster kind.Cluster, pod *corev1.Pod) (found *policyv1.PodDisruptionBudget, err error) {
	for _, pdb := range kind.List[policyv1.PodDisruptionBudget](cluster, policyv1.Resource(pdbPlural).String(), pod.Namespace) {
		if selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector); err != nil || !selector.Matches(labels.Set(pod.Labels)) {
			continue
		}
		if found != nil {
			return nil, &apierrors.StatusError{ErrStatus: metav1.Status{
				Status: metav1.StatusFailure, Code: http.StatusInternalServerError,
				Message: "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.",
			}}
		}
		found = pdb
	}
	return found, nil
}

// mayEvictUnready reports whether a pod that runs but is not ready may go at no cost to the PodDisruptionBudget.
func mayEvictUnready(pdb *policyv1.PodDisruptionBudget) bool {
	status := &pdb.Status
	return ptr.Deref(pdb.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow ||
		status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy
}

// decrementPDB takes one disruption from the PodDisruptionBudget. The compare-and-swap keeps
// concurrent evictions from overdrawing it.
func (e evictor) decrementPDB(pdb *policyv1.PodDisruptionBudget, pod *corev1.Pod) error {
	target := kind.Target{
		Resource: policyv1.SchemeGroupVersion.WithResource(pdbPlural), Subresource: "status",
		Namespace: pdb.Namespace, Name: pdb.Name, DryRun: e.dryRun,
	}
	_, err := e.Cluster.Update(e.Context, target, kind.Typed(func(_ *kind.Write, pdb, _ *policyv1.PodDisruptionBudget) error {
		if err := checkDisruptionAllowed(pdb); err != nil {
			return err
		}
		if err := e.checkPreconditions(pod); err != nil {
			return err
		}
		status := &pdb.Status
		if status.DisruptionsAllowed--; status.DisruptionsAllowed == 0 {
			poddisruptionbudget.UpdateDisruptionAllowedCondition(pdb)
		}
		if status.DisruptedPods == nil {
			status.DisruptedPods = map[string]metav1.Time{}
		}
		status.DisruptedPods[pod.Name] = metav1.Now()
		return nil
	}))
	return err
}

func checkDisruptionAllowed(pdb *policyv1.PodDisruptionBudget) error {
	refuse := func(retryAfterSeconds int, format string, args ...any) error {
		err := apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", retryAfterSeconds)
		err.ErrStatus.Details.Causes = []metav1.StatusCause{{
			Type: policyv1.DisruptionBudgetCause, Message: "The disruption budget " + pdb.Name + " " + fmt.Sprintf(format, args...),
		}}
		return err
	}
	status := &pdb.Status
	allowed := meta.FindStatusCondition(status.Conditions, policyv1.DisruptionAllowedCondition)
	switch {
	case status.ObservedGeneration < pdb.Generation:
		return refuse(10, "is still being processed by the server.")
	case len(status.DisruptedPods) > maxDisruptedPods:
		return apierrors.NewForbidden(policyv1.Resource("poddisruptionbudget"), pdb.Name,
			errors.New("too many evictions are not yet confirmed by the budget's controller"))
	case status.DisruptionsAllowed > 0:
		return nil
	case allowed != nil && allowed.Reason == policyv1.SyncFailedReason:
		return refuse(0, "could not be worked out: %s", allowed.Message)
	default:
		return refuse(0, "needs %d healthy pods and has %d currently", status.DesiredHealthy, status.CurrentHealthy)
	}
}

func (e evictor) checkPreconditions(pod *corev1.Pod) error {
	wanted := ptr.Deref(e.options.Preconditions, metav1.Preconditions{})
	conflict := func(name string, wanted, actual any) error {
		return apierrors.NewConflict(schema.GroupResource{Resource: "Pod"}, pod.Name,
			fmt.Errorf("the %s in the precondition (%s) does not match the %[1]s in record (%[3]s)", name, wanted, actual))
	}
	if wanted.UID != nil && *wanted.UID != pod.UID {
		return conflict("UID", *wanted.UID, pod.UID)
	}
	if wanted.ResourceVersion != nil && *wanted.ResourceVersion != pod.ResourceVersion {
		return conflict("ResourceVersion", *wanted.ResourceVersion, pod.ResourceVersion)
	}
	return nil
}

// remove marks the pod as disrupted and deletes it. mustBeUnchanged is for a pod that only its state exempts
// from its PodDisruptionBudget.
func (e evictor) remove(seen *corev1.Pod, mustBeUnchanged bool) error {
	target := kind.Target{Resource: corev1.SchemeGroupVersion.WithResource(e.Kind.Plural), Namespace: e.Namespace, Name: e.Name, DryRun: e.dryRun, Unadmitted: true}
	marked, err := e.Cluster.Amend(e.Context, target, kind.Typed(func(_ *kind.Write, pod, _ *corev1.Pod) error {
		if pod.UID != seen.UID || mustBeUnchanged && pod.ResourceVersion != seen.ResourceVersion {
			return errPodChanged
		}
		apiutil.SetPodCondition(&pod.Status, corev1.PodCondition{
			Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "EvictionByEvictionAPI", Message: "Eviction API: evicting",
		})
		return e.checkPreconditions(pod)
	}))
	if err != nil {
		return err
	}
	// The mark has moved the resourceVersion on, so the client's own can no longer be the precondition.
	options := e.options
	options.Preconditions = &metav1.Preconditions{UID: &seen.UID}
	if mustBeUnchanged || ptr.Deref(e.options.Preconditions, metav1.Preconditions{}).ResourceVersion != nil {
		options.Preconditions.ResourceVersion = new(marked.GetResourceVersion())
	}
	if err := e.Cluster.Delete(e.Context, target, options); !apierrors.IsConflict(err) {
		return err
	}
	return errPodChanged
}
