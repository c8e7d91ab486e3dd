package nodehealth

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
)

// nodeQuarantine is how long a pod may name a node that never existed, which may be about to.
const nodeQuarantine = 40 * time.Second

func isEvicting(taint corev1.Taint) bool { return taint.Effect == corev1.TaintEffectNoExecute }

// TaintEviction deletes the pods that do not tolerate a NoExecute taint of their node, or do so no longer.
func TaintEviction(h *loop.Hub) {
	nodes, pods, podsOn, events := loop.Watch[*corev1.Node](h), loop.Watch[*corev1.Pod](h), loop.PodsByNode(h), h.Recorder("taint-eviction-controller")
	tainted := nodes.Index("evicting", func(node *corev1.Node) []string {
		if slices.ContainsFunc(node.Spec.Taints, isEvicting) {
			return []string{""}
		}
		return nil
	})
	type nodeTaint struct{ node, key string }
	var seen map[nodeTaint]time.Time // for the taints that do not say when they were added
	var queue *loop.Queue[struct{}]
	queue = loop.NewQueue(h, "taint-eviction", func(ctx context.Context, key struct{}) error {
		var doomed []*corev1.Pod
		earlier, visited := seen, 0
		seen = map[nodeTaint]time.Time{}
		for _, node := range tainted.List("") {
			for _, taint := range node.Spec.Taints {
				if !isEvicting(taint) {
					continue
				}
				id := nodeTaint{node.Name, taint.Key}
				if seen[id] = earlier[id]; taint.TimeAdded != nil {
					seen[id] = taint.TimeAdded.Time
				} else if seen[id].IsZero() {
					seen[id] = time.Now()
				}
				for _, pod := range podsOn.List(node.Name) {
					visited++
					if at, ever := evictionTime(pod, &taint, seen[id]); ever && at.After(time.Now()) {
						queue.AddAfter(key, time.Until(at))
					} else if ever && !slices.Contains(doomed, pod) {
						doomed = append(doomed, pod)
					}
				}
			}
		}
		queue.Rest(key, visited)
		return loop.Each(doomed, func(pod *corev1.Pod) error {
			events.Normal(pod, "TaintManagerEviction", "Marking for deletion Pod %s", loop.KeyOf(pod))
			return disrupt(ctx, pods, pod.DeepCopy(), "DeletionByTaintManager", "Taint manager: deleting due to NoExecute taint", nil)
		})
	})
	nodes.OnEither(func(node *corev1.Node) {
		if slices.ContainsFunc(node.Spec.Taints, isEvicting) {
			queue.Add(struct{}{})
		}
	})
	pods.OnChange(func(_, pod *corev1.Pod) {
		if pod != nil && pod.Spec.NodeName != "" && tainted.Count("") > 0 {
			queue.Add(struct{}{})
		}
	})
}

// evictionTime goes by the first toleration that matches, as Kubernetes does.
func evictionTime(pod *corev1.Pod, taint *corev1.Taint, since time.Time) (at time.Time, ever bool) {
	if pod.DeletionTimestamp != nil {
		return at, false
	}
	if pod.CreationTimestamp.After(since) {
		since = pod.CreationTimestamp.Time
	}
	for _, toleration := range pod.Spec.Tolerations {
		if toleration.ToleratesTaint(logr.Discard(), taint, true) {
			return since.Add(loop.Seconds(max(ptr.Deref(toleration.TolerationSeconds, 0), 0))), toleration.TolerationSeconds != nil
		}
	}
	return at, true
}

// disrupt deletes a pod after saying why in its status, which a Job's failure policy reads. It changes the pod.
func disrupt(ctx context.Context, pods *loop.Cache[*corev1.Pod], pod *corev1.Pod, reason, message string, grace *int64) error {
	loop.SetPodCondition(&pod.Status, corev1.PodCondition{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: reason, Message: message})
	if err := pods.UpdateStatus(ctx, pod); err != nil {
		return loop.Ignore(err, apierrors.IsNotFound)
	}
	return pods.DeleteWith(ctx, pod, metav1.DeleteOptions{GracePeriodSeconds: grace})
}

// PodGC fails and removes the pods whose node does not exist, as no kubelet will.
func PodGC(h *loop.Hub) {
	nodes, pods, podsOn := loop.Watch[*corev1.Node](h), loop.Watch[*corev1.Pod](h), loop.PodsByNode(h)
	started := time.Now()
	type orphanage struct {
		node loop.Key
		// wasDeleted says that the node has been seen to go, so there is no reason to wait for it.
		wasDeleted bool
	}
	var queue *loop.Queue[orphanage]
	queue = loop.NewQueue(h, "podgc", func(ctx context.Context, key orphanage) (failures error) {
		if nodes.Get(key.node) != nil {
			return nil
		}
		for _, pod := range podsOn.List(key.node.Name) {
			wait := nodeQuarantine - min(time.Since(pod.CreationTimestamp.Time), time.Since(started))
			switch {
			case ptr.Deref(pod.DeletionGracePeriodSeconds, 1) == 0 && loop.HasEnded(pod): // only finalizers hold it
			case wait > 0 && !key.wasDeleted && pod.DeletionTimestamp == nil:
				queue.AddAfter(key, wait)
			default:
				if pod = pod.DeepCopy(); !loop.HasEnded(pod) {
					pod.Status.Phase = corev1.PodFailed
				}
				failures = errors.Join(failures, disrupt(ctx, pods, pod, "DeletionByPodGC", "PodGC: node no longer exists", new(int64(0))))
			}
		}
		return failures
	})
	nodes.OnChange(func(old, node *corev1.Node) {
		if node == nil {
			queue.Add(orphanage{loop.KeyOf(old), true})
		}
	})
	pods.OnChange(func(_, pod *corev1.Pod) {
		if pod != nil && pod.Spec.NodeName != "" && nodes.Get(loop.Key{Name: pod.Spec.NodeName}) == nil {
			queue.Add(orphanage{node: loop.Key{Name: pod.Spec.NodeName}})
		}
	})
}
