package simulator

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

const invalidScript = "InvalidScript"

func (s *simulator) stepPod(ctx context.Context, key loop.Key) error {
	pod := s.pods.Get(key)
	if pod == nil {
		return nil
	}
	node := s.nodes.Get(loop.Key{Name: pod.Spec.NodeName})
	if !s.Runs(node) {
		return nil
	}
	if apiutil.IsPodTerminal(pod) {
		if ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0 {
			return nil
		}
		return s.pods.As(kubelet).DeleteWith(ctx, pod, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
	}

	l := &life{pod: pod, status: pod.Status.DeepCopy(), sources: s.sources, now: metav1.Now().Rfc3339Copy()}
	l.script, l.scriptFault = scriptOf(pod)
	if l.scriptFault != nil {
		s.eventsOn(node.Name).Warning(pod, invalidScript, "%v", l.scriptFault)
	}
	s.prepareSandbox(l, numberOf(node.Name))
	l.advance()
	if !l.next.IsZero() {
		s.podQueue.AddAfter(key, time.Until(l.next))
	}
	if equality.Semantic.DeepEqual(l.status, &pod.Status) {
		return nil
	}
	changed := *pod
	changed.Status = *l.status
	if err := s.pods.As(kubelet).UpdateStatus(ctx, &changed); err != nil {
		if pod.Status.PodIP == "" && loop.IsRace(err) {
			s.addresses.cancel(pod.UID)
		}
		return err
	}
	for _, n := range l.notes {
		events := s.eventsOn(node.Name)
		events.FieldPath = n.fieldPath
		events.Record(pod, n.eventType, n.reason, n.message)
	}
	return nil
}

// prepareSandbox gives a pod its addresses once its volumes can be mounted.
func (s *simulator) prepareSandbox(l *life, node int) {
	status := l.status
	if status.StartTime == nil {
		status.StartTime = &l.now
	}
	if status.HostIP == "" {
		status.HostIP, status.HostIPs = nodeAddress(node), []corev1.HostIP{{IP: nodeAddress(node)}}
	}
	if status.PodIP != "" || l.pod.DeletionTimestamp != nil {
		return
	}
	l.obstacle = s.sources.mountFault(l.pod)
	if l.obstacle != "" {
		l.notes = append(l.notes, note{eventType: corev1.EventTypeWarning, reason: "FailedMount", message: l.obstacle})
		return
	}
	status.PodIP = status.HostIP
	if !l.pod.Spec.HostNetwork {
		status.PodIP = s.addresses.assign(l.pod.UID, node)
	}
	if status.PodIP == "" {
		l.obstacle = "the node has no pod IP left"
		l.notes = append(l.notes, note{eventType: corev1.EventTypeWarning, reason: "FailedCreatePodSandBox", message: l.obstacle})
		l.reached(l.now.Add(firstBackOff)) // for another try
		return
	}
	status.PodIPs = []corev1.PodIP{{IP: status.PodIP}}
}
