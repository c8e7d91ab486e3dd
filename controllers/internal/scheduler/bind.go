package scheduler

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/volumes"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

const (
	fieldManager     = "kube-scheduler"
	failedScheduling = "FailedScheduling"
)

func (s *scheduler) eventsFor(action string) loop.Recorder {
	events := s.events
	events.Action = action
	return events
}

func (s *scheduler) write(ctx context.Context, d *decision) error {
	switch {
	case d.node == "":
		return s.writeFailure(ctx, d)
	case d.awaitsVolumes:
		return loop.Each(d.volumeBindings, func(b volumeBinding) error { return s.bindVolume(ctx, b, d.node) })
	}
	err := s.bind(ctx, d)
	if err != nil && !loop.IsRace(err) {
		// The write's own error is the one to act on.
		_ = s.setUnscheduled(ctx, d.pod, corev1.PodReasonSchedulerError, "running Bind plugin \"DefaultBinder\": "+err.Error(), "")
	}
	return err
}

func (s *scheduler) bind(ctx context.Context, d *decision) error {
	for _, claim := range d.devices.claims {
		if err := s.reserve(ctx, claim, d.pod); err != nil {
			return err
		}
	}
	binding := &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: d.pod.Name, UID: d.pod.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: d.node},
	}
	request := s.pods.As(fieldManager).Request(ctx, loop.KeyOf(d.pod), "binding")
	if _, err := s.settings.Registry.Create(ctx, request, registry.Body{Object: binding}, metav1.CreateOptions{}); err != nil {
		return err
	}
	s.eventsFor("Binding").Normal(d.pod, "Scheduled", "Successfully assigned %s to %s", loop.KeyOf(d.pod), d.node)
	return nil
}

// bindVolume writes the scheduler's half of a binding. The PersistentVolume controller does the rest.
func (s *scheduler) bindVolume(ctx context.Context, b volumeBinding, node string) error {
	if b.pv == nil {
		pvc := b.pvc.DeepCopy()
		metav1.SetMetaDataAnnotation(&pvc.ObjectMeta, volumes.SelectedNode, node)
		return s.storage.pvcs.As(fieldManager).Update(ctx, pvc)
	}
	if b.pv.Spec.ClaimRef != nil {
		return nil
	}
	pv := b.pv.DeepCopy()
	volumes.SetClaimRef(pv, b.pvc)
	return s.storage.pvs.As(fieldManager).Update(ctx, pv)
}

func (s *scheduler) writeFailure(ctx context.Context, d *decision) error {
	if d.hint != "" {
		s.events.Warning(d.pod, failedScheduling, "%s", d.hint)
	}
	if d.message == "" {
		return nil
	}
	if err := s.setUnscheduled(ctx, d.pod, corev1.PodReasonUnschedulable, d.message, d.nominatedNode); err != nil {
		return err
	}
	return loop.Each(d.victims, func(victim *corev1.Pod) error { return s.evict(ctx, victim, d) })
}

func (s *scheduler) setUnscheduled(ctx context.Context, pod *corev1.Pod, reason, message, nominatedNode string) error {
	shown := apiutil.Deref(apiutil.PodCondition(&pod.Status, corev1.PodScheduled))
	if shown.Message == message && pod.Status.NominatedNodeName == nominatedNode {
		return nil
	}
	pod = pod.DeepCopy()
	pod.Status.NominatedNodeName = nominatedNode
	apiutil.SetPodCondition(&pod.Status, corev1.PodCondition{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, ObservedGeneration: pod.Generation,
		Reason: reason, Message: message,
	})
	if err := s.pods.As(fieldManager).UpdateStatus(ctx, pod); err != nil {
		return err
	}
	s.eventsFor("Scheduling").Warning(pod, failedScheduling, "%s", message)
	return nil
}

// evict deletes a victim of preemption, with its own grace period.
func (s *scheduler) evict(ctx context.Context, victim *corev1.Pod, d *decision) error {
	switch {
	case victim.DeletionTimestamp != nil:
		return nil
	case needsNode(s.currentPod(victim)):
		// It only holds a place while it waits for its volumes.
		s.forget(victim)
		s.rounds.Add(struct{}{})
		return nil
	}
	// A patch cannot conflict with the kubelet's writes. After a conflict, a second try might choose other victims.
	err := s.pods.As(fieldManager).PatchStatus(ctx, victim, map[string]any{"conditions": []corev1.PodCondition{{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, ObservedGeneration: victim.Generation,
		Reason: corev1.PodReasonPreemptionByScheduler, LastTransitionTime: metav1.Now(),
		Message: corev1.DefaultSchedulerName + ": preempting to accommodate a higher priority pod",
	}}})
	if err != nil {
		return utilerrors.FilterOut(err, apierrors.IsNotFound)
	}
	events := s.eventsFor("Preempting")
	events.Related = &corev1.ObjectReference{
		APIVersion: "v1", Kind: "Pod", Namespace: d.pod.Namespace, Name: d.pod.Name, UID: d.pod.UID,
	}
	events.Normal(victim, "Preempted", "Preempted by pod %s on node %s", d.pod.UID, d.nominatedNode)
	return s.pods.As(fieldManager).DeleteWith(ctx, victim, metav1.DeleteOptions{})
}
