package simulator

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/codec"
)

const invalidScript = "InvalidScript"

func (s *simulator) syncPod(ctx context.Context, key loop.Key) error {
	pod := s.pods.Get(key)
	if pod == nil {
		return nil
	}
	node := s.nodes.Get(loop.Key{Name: pod.Spec.NodeName})
	if !s.fleet.Runs(node) || !s.isRegistered(node) {
		return nil
	}
	ctx = loop.WithUser(ctx, loop.Kubelet(node.Name))
	if apiutil.IsPodTerminal(pod) {
		if ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0 {
			return nil
		}
		return s.pods.As(fieldManager).DeleteWith(ctx, pod, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
	}

	if r := s.admit(pod, node); r != nil {
		return s.reject(ctx, pod, r)
	}

	p := s.newPodSync(pod)
	if p.scriptErr != nil {
		s.eventsOn(node.Name).Warning(pod, invalidScript, "%v", p.scriptErr)
	}
	s.prepareSandbox(p, node)
	p.advance()
	if !p.next.IsZero() {
		s.podQueue.AddAfter(key, time.Until(p.next))
	}
	return s.writeStatus(ctx, p)
}

func (s *simulator) newPodSync(pod *corev1.Pod) *podSync {
	p := &podSync{pod: pod, status: pod.Status.DeepCopy(), sources: s.sources, now: metav1.Now().Rfc3339Copy()}
	p.script, p.scriptErr = scriptOf(pod)
	p.reportsResources = s.registry.Profile().Enabled("InPlacePodVerticalScaling")
	return p
}

func (s *simulator) writeStatus(ctx context.Context, p *podSync) error {
	pod := p.pod
	if codec.Equal(p.status, &pod.Status) {
		return nil
	}
	changed := *pod
	changed.Status = *p.status
	if err := s.pods.As(fieldManager).UpdateStatus(ctx, &changed); err != nil {
		if pod.Status.PodIP == "" && loop.IsRace(err) {
			s.addresses.release(pod.UID)
		}
		return err
	}
	for _, e := range p.events {
		events := s.eventsOn(pod.Spec.NodeName)
		events.FieldPath = e.fieldPath
		events.Record(pod, e.eventType, e.reason, e.message)
	}
	return nil
}

// prepareSandbox gives a pod its addresses once its volumes can be mounted.
func (s *simulator) prepareSandbox(p *podSync, node *corev1.Node) {
	status := p.status
	if status.StartTime == nil {
		status.StartTime = &p.now
	}
	if status.HostIP == "" {
		status.HostIP = internalIP(node)
		status.HostIPs = []corev1.HostIP{{IP: status.HostIP}}
	}
	if status.PodIP != "" || p.pod.DeletionTimestamp != nil {
		return
	}
	p.sandboxFailure = s.sources.missingForVolumes(p.pod)
	if p.sandboxFailure != "" {
		p.event(corev1.EventTypeWarning, "FailedMount", withHint(p.sandboxFailure))
		return
	}
	status.PodIP = status.HostIP
	if !p.pod.Spec.HostNetwork {
		status.PodIP = s.addresses.assign(p.pod.UID, cmp.Or(node.Spec.PodCIDR, sharedPodCIDR))
	}
	if status.PodIP == "" && s.settings.AnyPodFits {
		status.PodIP = s.addresses.assign(p.pod.UID, sharedPodCIDR)
	}
	if status.PodIP == "" {
		p.sandboxFailure = "the node has no pod IP left"
		p.event(corev1.EventTypeWarning, "FailedCreatePodSandBox", p.sandboxFailure)
		p.reached(p.now.Add(initialBackOff)) // schedules another try
		return
	}
	status.PodIPs = []corev1.PodIP{{IP: status.PodIP}}
}
