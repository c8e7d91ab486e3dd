package workloads

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// BurstReplicas bounds the creates or deletes of one sync, so that status keeps up and a changed spec is soon heeded.
const BurstReplicas = 500

// The reasons of Events about children, and of the ReplicaFailure condition.
const (
	SuccessfulCreate = "SuccessfulCreate"
	SuccessfulDelete = "SuccessfulDelete"
	FailedCreate     = "FailedCreate"
	FailedDelete     = "FailedDelete"
)

// PodControl is a [ControllerRefManager] for pods, which also creates and deletes them.
type PodControl[O loop.Object] struct {
	*ControllerRefManager[O, *corev1.Pod]
	availableAtOnce bool
}

// NewPodControl is for set-up.
func NewPodControl[O loop.Object](
	mgr *loop.Manager, owners Controller[O], selectorOf func(O) *metav1.LabelSelector,
) PodControl[O] {
	return PodControl[O]{NewControllerRefManager[O, *corev1.Pod](mgr, owners, selectorOf), mgr.AvailableAtOnce}
}

// NewPod returns an owner's pod with a generated name.
func NewPod(owner loop.Subject, template *corev1.PodTemplateSpec) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: ChildMeta(owner, "", template.Labels, template.Annotations),
		Spec:       *template.Spec.DeepCopy(),
	}
	pod.GenerateName = owner.GetName() + "-"
	pod.Finalizers = slices.Clone(template.Finalizers)
	return pod
}

// SlowStartBatch works through items in growing batches, so that what fails for all of them is tried only once.
func SlowStartBatch[T any](items []T, do func(T) error) error {
	items = items[:min(len(items), BurstReplicas)]
	for size := 1; len(items) > 0; size *= 16 {
		batch := items[:min(size, len(items))]
		if err := loop.Each(batch, do); err != nil {
			return err
		}
		items = items[len(batch):]
	}
	return nil
}

// CreatePods creates up to [BurstReplicas] pods, and records Events on the owner.
func (p PodControl[O]) CreatePods(ctx context.Context, owner O, pods []*corev1.Pod) error {
	return SlowStartBatch(pods, func(pod *corev1.Pod) error {
		name, err := p.Create(ctx, pod)
		if err == nil {
			p.Owners.Events.Normal(owner, SuccessfulCreate, "Created pod: %s", name)
		} else if !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			p.Owners.Events.Warning(owner, FailedCreate, "Error creating: %v", err)
		}
		return err
	})
}

// DeletePods deletes up to [BurstReplicas] pods, and records Events on the owner.
func (p PodControl[O]) DeletePods(ctx context.Context, owner O, pods []*corev1.Pod) error {
	return SlowStartBatch(pods, func(pod *corev1.Pod) error {
		err := p.Delete(ctx, pod)
		if err == nil {
			p.Owners.Events.Normal(owner, SuccessfulDelete, "Deleted pod: %s", pod.Name)
		} else {
			p.Owners.Events.Warning(owner, FailedDelete, "Error deleting: %v", err)
		}
		return err
	})
}

// Availability returns the test of whether a pod has been ready for long enough.
// If a ready pod has yet to reach minReadySeconds, the test queues the owner for that time.
func (p PodControl[O]) Availability(owner O, minReadySeconds int32) func(*corev1.Pod) bool {
	now := time.Now()
	return func(pod *corev1.Pod) bool {
		since, ready := apiutil.PodReadySince(pod)
		if minReadySeconds == 0 || p.availableAtOnce {
			return ready
		}
		if !ready || since.IsZero() {
			return false
		}
		wait := since.Add(loop.Seconds(minReadySeconds)).Sub(now)
		if wait > 0 {
			p.Owners.Queue.AddAfter(loop.KeyOf(owner), wait)
		}
		return wait <= 0
	}
}

// ScaledValue returns a number, or a percentage of a total, or zero for nil. Validation allows nothing else.
func ScaledValue(amount *intstr.IntOrString, total int32, roundUp bool) int32 {
	n, _ := intstr.GetScaledValueFromIntOrPercent(amount, int(total), roundUp)
	return int32(n)
}

// HasNoDeletionTimestamp reports whether a pod is not being deleted.
func HasNoDeletionTimestamp(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil }

// IsPodActive reports whether a pod has neither ended nor been deleted.
func IsPodActive(pod *corev1.Pod) bool {
	return HasNoDeletionTimestamp(pod) && !apiutil.IsPodTerminal(pod)
}

// IsPodTerminating reports whether a pod is being deleted and has yet to end.
func IsPodTerminating(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil && !apiutil.IsPodTerminal(pod)
}

// RestartCount adds up the restarts of a pod's containers.
func RestartCount(pod *corev1.Pod) (n int32) {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		n += status.RestartCount
	}
	return n
}

// PodsToDelete returns the n pods that are least far along: unscheduled, then not running, then not ready.
// Among equals, the pod whose further ranks are lower goes first.
func PodsToDelete(pods []*corev1.Pod, n int, furtherRanks func(*corev1.Pod) []int64) []*corev1.Pod {
	phases := []corev1.PodPhase{corev1.PodUnknown, corev1.PodRunning} // the index of Pending is -1
	ranks := make(map[*corev1.Pod][]int64, len(pods))
	for _, pod := range pods {
		ranks[pod] = append([]int64{
			int64(OneIf(pod.Spec.NodeName != "")),
			int64(slices.Index(phases, pod.Status.Phase)),
			int64(OneIf(apiutil.IsPodReady(pod))),
		}, furtherRanks(pod)...)
	}
	return slices.SortedFunc(slices.Values(pods), func(a, b *corev1.Pod) int {
		return cmp.Or(slices.Compare(ranks[a], ranks[b]), cmp.Compare(a.UID, b.UID))
	})[:n]
}

// OneIf returns 1 for true and 0 for false.
func OneIf(condition bool) int32 {
	if condition {
		return 1
	}
	return 0
}

// PodsByLabel returns the index of all pods by label. It is for set-up.
func PodsByLabel(mgr *loop.Manager) loop.LabelIndex[*corev1.Pod] {
	return loop.IndexLabels(loop.Watch[*corev1.Pod](mgr), "labels", func(*corev1.Pod) bool { return true })
}
