package nodehealth

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

func isEvicting(taint corev1.Taint) bool { return taint.Effect == corev1.TaintEffectNoExecute }

func hasEvictingTaint(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, isEvicting)
}

// evictor looks at all tainted nodes in one step.
type evictor struct {
	tainted loop.Subset[*corev1.Node]
	pods    *loop.Cache[*corev1.Pod]
	podsOn  *loop.Index[*corev1.Pod]
	events  loop.Recorder
	queue   *loop.Queue[struct{}]
	// added is when each taint came or, if it does not say, when it was first seen.
	added map[nodeTaint]time.Time
}

type nodeTaint struct{ node, key string }

// TaintEviction deletes the pods that do not tolerate a NoExecute taint of their node, or do so no longer.
func TaintEviction(mgr *loop.Manager) {
	nodes := loop.Watch[*corev1.Node](mgr)
	e := &evictor{
		tainted: nodes.Subset("evicting", hasEvictingTaint), pods: loop.Watch[*corev1.Pod](mgr), podsOn: loop.PodsByNode(mgr),
		events: mgr.Recorder("taint-eviction-controller"),
	}
	e.queue = loop.NewQueue(mgr, "taint-eviction", e.step)
	nodes.OnEither(func(node *corev1.Node) {
		if hasEvictingTaint(node) {
			e.queue.Add(struct{}{})
		}
	})
	e.pods.OnChange(func(_, pod *corev1.Pod) {
		if pod != nil && pod.Spec.NodeName != "" && !e.tainted.IsEmpty() {
			e.queue.Add(struct{}{})
		}
	})
}

func (e *evictor) step(ctx context.Context, key struct{}) error {
	doomed, visited := sets.New[*corev1.Pod](), 0
	added := map[nodeTaint]time.Time{}
	for _, node := range e.tainted.All() {
		pods := e.podsOn.List(node.Name)
		for _, taint := range apiutil.Filter(node.Spec.Taints, isEvicting) {
			id := nodeTaint{node.Name, taint.Key}
			added[id] = cmp.Or(apiutil.Deref(taint.TimeAdded).Time, e.added[id], time.Now())
			visited += len(pods)
			for _, pod := range pods {
				if at, ever := evictionTime(pod, &taint, added[id]); ever && at.After(time.Now()) {
					e.queue.AddAfter(key, time.Until(at))
				} else if ever {
					doomed.Insert(pod)
				}
			}
		}
	}
	e.added = added
	e.queue.Rest(key, visited)
	return loop.Each(doomed.UnsortedList(), func(pod *corev1.Pod) error {
		e.events.Normal(pod, "TaintManagerEviction", "Marking for deletion Pod %s", loop.KeyOf(pod))
		return disrupt(ctx, e.pods, pod.DeepCopy(), "DeletionByTaintManager", "Taint manager: deleting due to NoExecute taint", nil)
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
	apiutil.SetPodCondition(&pod.Status, corev1.PodCondition{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: reason, Message: message})
	if err := pods.UpdateStatus(ctx, pod); err != nil {
		return utilerrors.FilterOut(err, apierrors.IsNotFound)
	}
	return pods.DeleteWith(ctx, pod, metav1.DeleteOptions{GracePeriodSeconds: grace})
}
