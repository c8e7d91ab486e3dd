package nodelifecycle

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

const reasonTaintEviction = "DeletionByTaintManager"

func isNoExecute(taint corev1.Taint) bool { return taint.Effect == corev1.TaintEffectNoExecute }

func hasNoExecuteTaint(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, isNoExecute)
}

// taintEviction looks at all tainted nodes in one sync.
type taintEviction struct {
	uptime  *uptime
	tainted loop.Subset[*corev1.Node]
	pods    *loop.Cache[*corev1.Pod]
	podsOn  *loop.Index[*corev1.Pod]
	events  loop.Recorder
	queue   *loop.Queue[struct{}]
	// pending holds the pods that are to be evicted, with the time from which their tolerationSeconds count.
	// As in Kubernetes, that is when the controller first saw the pod under a taint, whatever the taint's timeAdded.
	pending map[podID]time.Time
}

type podID struct {
	key loop.Key
	uid types.UID
}

// TaintEviction deletes the pods that do not tolerate a NoExecute taint of their node, or no longer do.
func TaintEviction(mgr *loop.Manager) {
	nodes := loop.Watch[*corev1.Node](mgr)
	e := &taintEviction{
		uptime:  loop.Shared(mgr, newUptime),
		tainted: nodes.Subset("noExecute", hasNoExecuteTaint),
		pods:    loop.Watch[*corev1.Pod](mgr),
		podsOn:  loop.PodsByNode(mgr),
		events:  mgr.Recorder("taint-eviction-controller"),
	}
	e.queue = loop.NewQueue(mgr, "taint-eviction", e.sync)
	nodes.OnEither(func(node *corev1.Node) {
		if hasNoExecuteTaint(node) {
			e.queue.Add(struct{}{})
		}
	})
	e.pods.OnChange(func(_, pod *corev1.Pod) {
		if pod != nil && pod.Spec.NodeName != "" && !e.tainted.IsEmpty() {
			e.queue.Add(struct{}{})
		}
	})
}

func (e *taintEviction) sync(ctx context.Context, key struct{}) error {
	var due []*corev1.Pod
	pending := map[podID]time.Time{}
	visited := 0
	for _, node := range e.tainted.All() {
		taints := apiutil.Filter(node.Spec.Taints, isNoExecute)
		for _, pod := range e.podsOn.List(node.Name) {
			visited++
			tolerated, forever := tolerationTime(pod, taints)
			if forever || isEvicted(pod) {
				continue
			}
			id := podID{loop.KeyOf(pod), pod.UID}
			pending[id] = cmp.Or(e.pending[id], time.Now())
			if left := e.uptime.remaining(pending[id], tolerated); left > 0 {
				e.queue.AddAfter(key, left)
			} else {
				due = append(due, pod)
			}
		}
	}
	for id := range e.pending {
		_, stillPending := pending[id]
		if pod := e.pods.Get(id.key); !stillPending && pod != nil && pod.UID == id.uid && !isEvicted(pod) {
			e.events.Normal(pod, "TaintManagerEviction", "Cancelling deletion of Pod %s", id.key)
		}
	}
	e.pending = pending
	e.queue.Throttle(key, visited)
	return loop.Each(due, func(pod *corev1.Pod) error { return e.evict(ctx, pod.DeepCopy()) })
}

// tolerationTime returns how long a pod tolerates all of the taints. For each, the first matching toleration counts.
func tolerationTime(pod *corev1.Pod, taints []corev1.Taint) (tolerated time.Duration, forever bool) {
	var limits []time.Duration
	for _, taint := range taints {
		toleration := apiutil.Find(pod.Spec.Tolerations, func(toleration corev1.Toleration) bool {
			return toleration.ToleratesTaint(logr.Discard(), &taint, true)
		})
		if toleration == nil {
			return 0, false
		}
		if seconds := toleration.TolerationSeconds; seconds != nil {
			limits = append(limits, loop.Seconds(max(*seconds, 0)))
		}
	}
	if limits == nil {
		return 0, true
	}
	return slices.Min(limits), false
}

// isEvicted is false for a pod that is terminating for another reason: it still gets the condition.
func isEvicted(pod *corev1.Pod) bool {
	condition := apiutil.PodCondition(&pod.Status, corev1.DisruptionTarget)
	return pod.DeletionTimestamp != nil && condition != nil && condition.Reason == reasonTaintEviction
}

// evict first says why in the pod's status, where a Job's failure policy looks for it.
func (e *taintEviction) evict(ctx context.Context, pod *corev1.Pod) error {
	apiutil.SetPodCondition(&pod.Status, corev1.PodCondition{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, ObservedGeneration: pod.Generation,
		Reason: reasonTaintEviction, Message: "Taint manager: deleting due to NoExecute taint",
	})
	if err := e.pods.UpdateStatus(ctx, pod); err != nil {
		return utilerrors.FilterOut(err, apierrors.IsNotFound)
	}
	e.events.Normal(pod, "TaintManagerEviction", "Marking for deletion Pod %s", loop.KeyOf(pod))
	return e.pods.DeleteWith(ctx, pod, metav1.DeleteOptions{})
}
