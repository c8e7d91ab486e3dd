package workloads

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// podsPerStep bounds the creates or deletes of one step, so that status keeps up and a changed spec is soon heeded.
const podsPerStep = 500

// The reasons of Events about children, and of the ReplicaFailure condition.
const (
	reasonCreated      = "SuccessfulCreate"
	reasonDeleted      = "SuccessfulDelete"
	reasonCreateFailed = "FailedCreate"
	reasonDeleteFailed = "FailedDelete"
)

// podFamily is a family whose children are pods.
type podFamily[O loop.Object] struct {
	*family[O, *corev1.Pod]
	owners base[O]
}

func newPodFamily[O loop.Object](mgr *loop.Manager, owners base[O], selectorOf func(O) *metav1.LabelSelector) podFamily[O] {
	return podFamily[O]{newFamily[O, *corev1.Pod](mgr, owners, selectorOf), owners}
}

func newPod(owner loop.Subject, template *corev1.PodTemplateSpec) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: childMeta(owner, "", template.Labels, template.Annotations), Spec: *template.Spec.DeepCopy()}
	pod.GenerateName, pod.Finalizers = owner.GetName()+"-", slices.Clone(template.Finalizers)
	return pod
}

// inWaves works through items in growing batches, so that what fails for all of them is tried only once.
func inWaves[T any](items []T, do func(T) error) error {
	items = items[:min(len(items), podsPerStep)]
	for size := 1; len(items) > 0; size *= 16 {
		wave := items[:min(size, len(items))]
		if err := loop.Each(wave, do); err != nil {
			return err
		}
		items = items[len(wave):]
	}
	return nil
}

func (f podFamily[O]) create(ctx context.Context, owner O, pods []*corev1.Pod) error {
	return inWaves(pods, func(pod *corev1.Pod) error {
		name, err := f.Create(ctx, pod)
		if err == nil {
			f.owners.events.Normal(owner, reasonCreated, "Created pod: %s", name)
		} else if !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			f.owners.events.Warning(owner, reasonCreateFailed, "Error creating: %v", err)
		}
		return err
	})
}

func (f podFamily[O]) remove(ctx context.Context, owner O, pods []*corev1.Pod) error {
	return inWaves(pods, func(pod *corev1.Pod) error {
		err := f.Delete(ctx, pod)
		if err == nil {
			f.owners.events.Normal(owner, reasonDeleted, "Deleted pod: %s", pod.Name)
		} else {
			f.owners.events.Warning(owner, reasonDeleteFailed, "Error deleting: %v", err)
		}
		return err
	})
}

// availability returns the test of whether a pod has been ready for long enough.
// For a pod that only lacks time, the test also sets the owner's next step.
func (f podFamily[O]) availability(owner O, minReadySeconds int32) func(*corev1.Pod) bool {
	now := time.Now()
	return func(pod *corev1.Pod) bool {
		since, ready := apiutil.PodReadySince(pod)
		if minReadySeconds == 0 {
			return ready
		}
		if !ready || since.IsZero() {
			return false
		}
		wait := since.Add(loop.Seconds(minReadySeconds)).Sub(now)
		if wait > 0 {
			f.owners.queue.AddAfter(loop.KeyOf(owner), wait)
		}
		return wait <= 0
	}
}

// share returns a number, or a percentage of a total. Validation has seen to it that it is one or the other.
func share(amount *intstr.IntOrString, total int32, roundUp bool) int32 {
	n, _ := intstr.GetScaledValueFromIntOrPercent(amount, int(total), roundUp)
	return int32(n)
}

func isStaying(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil }

func isActive(pod *corev1.Pod) bool { return isStaying(pod) && !apiutil.IsPodTerminal(pod) }

func restarts(pod *corev1.Pod) (n int32) {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		n += status.RestartCount
	}
	return n
}

// leastMissed returns the n pods that are least far along, cheapest by their annotation, most crowded or youngest.
func leastMissed(pods []*corev1.Pod, n int) []*corev1.Pod {
	onNode := map[string]int64{}
	for _, pod := range pods {
		onNode[pod.Spec.NodeName]++
	}
	worth := make(map[*corev1.Pod][]int64, len(pods))
	for _, pod := range pods {
		since, ready := apiutil.PodReadySince(pod)
		cost, _ := strconv.ParseInt(pod.Annotations[corev1.PodDeletionCost], 10, 32) // zero if absent
		worth[pod] = []int64{                                                        // the first difference decides, and the lower goes first
			int64(oneIf(pod.Spec.NodeName != "")),
			int64(slices.Index([]corev1.PodPhase{corev1.PodUnknown, corev1.PodRunning}, pod.Status.Phase)), // Pending is -1
			int64(oneIf(ready)),
			cost,
			-onNode[pod.Spec.NodeName],
			-since.Unix(),
			-int64(restarts(pod)),
			-pod.CreationTimestamp.Unix(),
		}
	}
	return slices.SortedFunc(slices.Values(pods), func(a, b *corev1.Pod) int {
		return cmp.Or(slices.Compare(worth[a], worth[b]), cmp.Compare(a.Name, b.Name))
	})[:n]
}

func oneIf(condition bool) int32 {
	if condition {
		return 1
	}
	return 0
}

// podsByLabel returns the index that budgets and autoscalers share.
func podsByLabel(mgr *loop.Manager) loop.LabelIndex[*corev1.Pod] {
	return loop.IndexLabels(loop.Watch[*corev1.Pod](mgr), "labels", func(*corev1.Pod) bool { return true })
}
