package check

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

// findStuckPods looks at the pods that were made but are not running.
func (r *rehearsal) findStuckPods(ctx context.Context) error {
	pods, err := r.cluster.Registry.List(ctx, newRequest(corev1.SchemeGroupVersion.WithResource("pods"), "", ""), metav1.ListOptions{})
	if err != nil {
		return err
	}
	type generation struct {
		controller string
		stuck      bool
	}
	seen := map[generation]bool{}
	for _, item := range pods.Items {
		text := gjson.ParseBytes(item.AppendJSON(nil))
		stuck := whyUnschedulable(text) != "" || r.isRejected(text)
		siblings := generation{cmp.Or(text.Get("metadata.ownerReferences.0.uid").Str, text.Get("metadata.uid").Str), stuck}
		if seen[siblings] || text.Get("metadata.deletionTimestamp").Exists() {
			continue
		}
		seen[siblings] = true
		e := r.manifestOf(ctx, text)
		if e == nil {
			continue
		}
		pod, err := item.Decode()
		if err != nil {
			return err
		}
		if e.Kind == "Pod" || r.hasMutatingPolicies() {
			r.findMissingSources(ctx, e, &pod.(*corev1.Pod).Spec)
		}
		r.explainStuck(ctx, e, pod.(*corev1.Pod), text)
	}
	return nil
}

// cronPod is the next pod of a CronJob, which has passed admission.
type cronPod struct {
	entry *entry
	pod   *corev1.Pod
}

// placeCronPods runs one at a time, since CronJobs need not run together. It comes last, as they may preempt others.
func (r *rehearsal) placeCronPods(ctx context.Context, cronPods []cronPod) error {
	for _, c := range cronPods {
		request := newRequest(corev1.SchemeGroupVersion.WithResource("pods"), c.pod.Namespace, "")
		request.Restore = true
		created, err := r.cluster.Registry.Create(ctx, request, registry.Body{Object: c.pod}, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		if err := r.settle(ctx); err != nil {
			return err
		}
		r.explainStuck(ctx, c.entry, c.pod, r.get(ctx, corev1.SchemeGroupVersion.WithKind("Pod"), c.pod.Namespace, c.pod.Name))
		request.Name, request.Restore = c.pod.Name, false
		if err := r.remove(ctx, request, created.Object); err != nil {
			return err
		}
	}
	return nil
}

func whyUnschedulable(pod gjson.Result) string {
	return pod.Get(`status.conditions.#(reason=="Unschedulable").message`).Str
}

// isRejected reports a pod that its node does not take. A node fails only so many at once, and the rest wait. Those that
// a ReplicaSet has failed may be of an earlier template; if the fault lasts, it goes on until one waits.
func (r *rehearsal) isRejected(pod gjson.Result) bool {
	if !r.hasNodes || pod.Get("spec.nodeName").Str == "" {
		return false
	}
	isLeftBehind := strings.HasPrefix(pod.Get("metadata.ownerReferences.0.kind").Str, "Replica")
	return !pod.Get("status.startTime").Exists() || !isLeftBehind && strings.HasPrefix(pod.Get("status.message").Str, "Pod was rejected")
}

// explainStuck reports a pod that has found no place.
func (r *rehearsal) explainStuck(ctx context.Context, e *entry, pod *corev1.Pod, live gjson.Result) {
	if message := whyUnschedulable(live); message != "" {
		r.explainUnschedulable(ctx, e, pod, message)
	} else if r.isRejected(live) && pod.Spec.NodeName == e.podSpecField("nodeName") {
		r.explainRejected(ctx, e, pod)
	}
}

// explainUnschedulable reports the scheduler's message, or for an unbound claim the cause behind it.
func (r *rehearsal) explainUnschedulable(ctx context.Context, e *entry, pod *corev1.Pod, message string) {
	message, _, _ = strings.Cut(message, " preemption: ")
	message = strings.TrimSuffix(message, " no new claims to deallocate,")
	if strings.Contains(message, "not found") { // a missing source, which is reported at its field
		return
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		name := volume.PersistentVolumeClaim.ClaimName
		why := r.whyUnbound(ctx, pod.Namespace, name)
		if why != "" && r.checkedEntry("PersistentVolumeClaim", pod.Namespace, name) != nil { // it is reported there
			return
		}
		message = cmp.Or(why, message)
	}
	r.report(e, "", "never starts: "+message)
}

// explainRejected does without the node's own words, which only the pods that it has failed have.
func (r *rehearsal) explainRejected(ctx context.Context, e *entry, pod *corev1.Pod) {
	node := r.get(ctx, corev1.SchemeGroupVersion.WithKind("Node"), "", pod.Spec.NodeName)
	if !node.Exists() { // findMissingNode reports it
		return
	}
	why := "is full, is not ready, or does not suit the pod"
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		allocatable, err := resource.ParseQuantity(node.Get("status.allocatable").Map()[string(name)].Str)
		if err == nil && allocatable.Cmp(requests[name]) < 0 {
			why = "has too little " + string(name)
		}
	}
	r.report(e, podSpecPath(e)+".nodeName", fmt.Sprintf("never starts: Node %q %s", pod.Spec.NodeName, why))
}

func (r *rehearsal) findMissingNode(ctx context.Context, e *entry) {
	if name := e.podSpecField("nodeName"); r.hasNodes && name != "" && !r.get(ctx, corev1.SchemeGroupVersion.WithKind("Node"), "", name).Exists() {
		r.report(e, podSpecPath(e)+".nodeName", fmt.Sprintf("never starts: Node %q not found", name))
	}
}
