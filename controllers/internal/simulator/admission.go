package simulator

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/noderesources"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

const (
	// A controller replaces a failed pod at once, and its replacement may fail again. On a cluster, rate limits slow
	// that loop down. Here a node fails a burst of pods at once, and then one in each interval.
	failureBurst    = 110
	failureInterval = 10 * time.Second

	systemCriticalPriority = 2_000_000_000
	reasonEvicted          = "Evicted"
)

// kubelet is what one node keeps in memory.
type kubelet struct {
	failures *rate.Limiter

	// Only the node's sync uses these.
	cpu cpuCounter
	// ownPush is the arrival time of the last Summary that this kubelet pushed, and judged that of the last
	// from elsewhere that it has acted on.
	ownPush, judged time.Time
	lastEviction    time.Time

	mu       sync.Mutex
	admitted map[types.UID]noderesources.Pod
	usage    noderesources.Usage
}

func newKubelet() *kubelet {
	return &kubelet{
		failures: rate.NewLimiter(rate.Every(failureInterval), failureBurst),
		admitted: map[types.UID]noderesources.Pod{},
	}
}

// observe follows the pods that have started, and so were admitted, perhaps before a restart.
func (k *kubelet) observe(pod *corev1.Pod, gone bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if gone || apiutil.IsPodTerminal(pod) {
		k.forget(pod.UID)
	} else if pod.Status.StartTime != nil {
		k.forget(pod.UID)
		k.count(pod.UID, noderesources.OfPod(pod))
	}
}

func (k *kubelet) count(uid types.UID, resources noderesources.Pod) {
	k.admitted[uid] = resources
	k.usage.Add(resources, +1)
}

func (k *kubelet) forget(uid types.UID) {
	if resources, found := k.admitted[uid]; found {
		k.usage.Add(resources, -1)
		delete(k.admitted, uid)
	}
}

// rejection is why a kubelet will not run a pod.
type rejection struct{ reason, message string }

// admit keeps room for a pod that has not started, unless it rejects it.
func (s *simulator) admit(pod *corev1.Pod, node *corev1.Node) *rejection {
	if s.settings.AnyPodFits || pod.Status.StartTime != nil || pod.Status.Phase == corev1.PodRunning ||
		pod.DeletionTimestamp != nil {
		return nil
	}
	k := s.kubeletOf(node.Name)
	k.mu.Lock()
	defer k.mu.Unlock()
	if hasKey(k.admitted, pod.UID) || s.pods.Get(loop.KeyOf(pod)) != pod {
		return nil // a pod that has changed is synced again, and this sync's write will conflict
	}
	if r := rejectUnderPressure(pod, node); r != nil {
		return r
	}
	resources := noderesources.OfPod(pod)
	usage := &k.usage
	if isCritical(pod) {
		usage = &noderesources.Usage{} // a kubelet would make room
	}
	if r := rejectForResources(resources, usage, node); r != nil {
		return r
	}
	if r := rejectByPredicate(pod, node, k.usage.HasPortConflict(resources)); r != nil {
		return r
	}
	k.count(pod.UID, resources)
	return nil
}

func isCritical(pod *corev1.Pod) bool {
	return schedulinghelpers.PodPriority(pod) >= systemCriticalPriority || isMirror(pod)
}

func isMirror(pod *corev1.Pod) bool { return hasKey(pod.Annotations, corev1.MirrorPodAnnotationKey) }

func rejectUnderPressure(pod *corev1.Pod, node *corev1.Node) *rejection {
	pressures := pressuresOf(node)
	if len(pressures) == 0 || isCritical(pod) {
		return nil
	}
	if slices.Equal(pressures, []corev1.NodeConditionType{corev1.NodeMemoryPressure}) {
		taint := &corev1.Taint{Key: corev1.TaintNodeMemoryPressure, Effect: corev1.TaintEffectNoSchedule}
		if pod.Status.QOSClass != corev1.PodQOSBestEffort || apiutil.Tolerates(&pod.Spec, taint) {
			return nil
		}
	}
	return &rejection{reasonEvicted, fmt.Sprintf("The node had condition: %v. ", pressures)}
}

func rejectForResources(resources noderesources.Pod, usage *noderesources.Usage, node *corev1.Node) *rejection {
	allocatable := noderesources.AmountsOf(node.Status.Allocatable)
	for _, r := range usage.Insufficient(resources, allocatable) {
		// A kubelet leaves to others the extended resources that its node does not have at all.
		if hasKey(allocatable, r.Name) || !strings.Contains(string(r.Name), "/") {
			return &rejection{"OutOf" + string(r.Name), fmt.Sprintf(
				"Node didn't have enough resource: %s, requested: %d, used: %d, capacity: %d",
				r.Name, r.Amount, usage.Requested[r.Name], allocatable[r.Name])}
		}
	}
	return nil
}

func rejectByPredicate(pod *corev1.Pod, node *corev1.Node, portConflict bool) *rejection {
	failed := func(predicate, why string) *rejection {
		return &rejection{predicate, fmt.Sprintf("Predicate %s failed: %s", predicate, why)}
	}
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node) // a term that cannot be read matches nothing
	switch {
	case pod.Spec.OS != nil && string(pod.Spec.OS.Name) != node.Labels[corev1.LabelOSStable]:
		return &rejection{"PodOSNotSupported", "Failed to admit pod as the OS field doesn't match node OS"}
	case !matches:
		return failed("NodeAffinity", noderesources.NodeAffinityMismatch)
	case portConflict:
		return failed("NodePorts", noderesources.PortsTaken)
	case !isMirror(pod) && slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Effect == corev1.TaintEffectNoExecute && !apiutil.Tolerates(&pod.Spec, &taint)
	}):
		return failed("TaintToleration", "node(s) had taints that the pod didn't tolerate")
	}
	return nil
}

func (s *simulator) reject(ctx context.Context, pod *corev1.Pod, r *rejection) error {
	if !s.kubeletOf(pod.Spec.NodeName).failures.Allow() {
		s.podQueue.AddAfter(loop.KeyOf(pod), failureInterval)
		return nil
	}
	pod = pod.DeepCopy()
	pod.Status = corev1.PodStatus{
		Phase: corev1.PodFailed, Reason: r.reason, Message: "Pod was rejected: " + r.message,
		QOSClass: pod.Status.QOSClass, StartTime: new(metav1.Now()), ObservedGeneration: pod.Generation,
	}
	if err := s.pods.As(fieldManager).UpdateStatus(ctx, pod); err != nil {
		return err
	}
	s.eventsOn(pod.Spec.NodeName).Warning(pod, r.reason, "%s", r.message)
	return nil
}
