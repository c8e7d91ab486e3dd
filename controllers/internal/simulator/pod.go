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

func (s *simulator) syncPod(ctx context.Context, key loop.Key) error {
	pod := s.pods.Get(key)
	if pod == nil {
		return nil
	}
	node := s.nodes.Get(loop.Key{Name: pod.Spec.NodeName})
	if !s.fleet.Runs(node) {
		return nil
	}
	if apiutil.IsPodTerminal(pod) {
		if ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0 {
			return nil
		}
		return s.pods.As(fieldManager).DeleteWith(ctx, pod, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
	}

	p := &podSync{pod: pod, status: pod.Status.DeepCopy(), sources: s.sources, now: metav1.Now().Rfc3339Copy()}
	p.script, p.scriptErr = scriptOf(pod)
	if p.scriptErr != nil {
		s.eventsOn(node.Name).Warning(pod, invalidScript, "%v", p.scriptErr)
	}
	s.prepareSandbox(p, numberOf(node.Name))
	p.advance()
	if !p.next.IsZero() {
		s.podQueue.AddAfter(key, time.Until(p.next))
	}
	if equality.Semantic.DeepEqual(p.status, &pod.Status) {
		return nil
	}
	changed := *pod
	changed.Status = *p.status
	if err := s.pods.As(fieldManager).UpdateStatus(ctx, &changed); err != nil {
		if pod.Status.PodIP == "" && loop.IsRace(err) {
			s.addresses.cancel(pod.UID)
		}
		return err
	}
	for _, e := range p.events {
		events := s.eventsOn(node.Name)
		events.FieldPath = e.fieldPath
		events.Record(pod, e.eventType, e.reason, e.message)
	}
	return nil
}

// prepareSandbox gives a pod its addresses once its volumes can be mounted.
func (s *simulator) prepareSandbox(p *podSync, node int) {
	status := p.status
	if status.StartTime == nil {
		status.StartTime = &p.now
	}
	if status.HostIP == "" {
		status.HostIP = nodeAddress(node)
		status.HostIPs = []corev1.HostIP{{IP: status.HostIP}}
	}
	if status.PodIP != "" || p.pod.DeletionTimestamp != nil {
		return
	}
	p.sandboxFailure = s.sources.missingForVolumes(p.pod)
	if p.sandboxFailure != "" {
		p.event(corev1.EventTypeWarning, "FailedMount", p.sandboxFailure)
		return
	}
	status.PodIP = status.HostIP
	if !p.pod.Spec.HostNetwork {
		status.PodIP = s.addresses.assign(p.pod.UID, node)
	}
	if status.PodIP == "" {
		p.sandboxFailure = "the node has no pod IP left"
		p.event(corev1.EventTypeWarning, "FailedCreatePodSandBox", p.sandboxFailure)
		p.reached(p.now.Add(initialBackOff)) // schedules another try
		return
	}
	status.PodIPs = []corev1.PodIP{{IP: status.PodIP}}
}
