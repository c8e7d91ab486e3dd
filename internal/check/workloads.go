package check

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// podSpecPath returns where an entry has the spec of the pods that it runs, or "".
func podSpecPath(e *entry) string {
	switch e.GroupVersionKind().GroupKind().String() {
	case "Pod":
		return "spec"
	case "ReplicationController", "ReplicaSet.apps", "Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "Job.batch":
		return "spec.template.spec"
	case "CronJob.batch":
		return "spec.jobTemplate.spec.template.spec"
	}
	return ""
}

// podSpecField returns the first of these fields of an entry's pod spec that is set.
func (e *entry) podSpecField(names ...string) (value string) {
	for _, name := range names {
		value = cmp.Or(value, gjson.GetBytes(e.Data, podSpecPath(e)+"."+name).Str)
	}
	return value
}

// wantsPods is false for a workload that is scaled to zero, paused, suspended or finished.
func wantsPods(workload []byte) bool {
	spec, status := gjson.GetBytes(workload, "spec"), gjson.GetBytes(workload, "status")
	return spec.Get("replicas").Raw != "0" && spec.Get("parallelism").Raw != "0" && !spec.Get("paused").Bool() && !spec.Get("suspend").Bool() &&
		status.Get(`conditions.#(type=="Complete").status`).Str != "True" && status.Get(`conditions.#(type=="Failed").status`).Str != "True"
}

// diagnose finds the workloads whose pods do not start.
func (r *rehearsal) diagnose(ctx context.Context) error {
	for _, e := range r.entries {
		if podSpecPath(e) == "" || e.stored == nil || r.latest[e.key()] != e && e.Metadata.Name != "" || !wantsPods(e.stored.AppendJSON(nil)) {
			continue
		}
		r.applied[objectKey{e.key().GroupKind, e.namespace, e.stored.Name()}] = e // it may have a generated name
		workload, err := e.stored.Decode()
		if err != nil {
			return err
		}
		if template := apiutil.PodTemplateOf(workload); template != nil {
			r.findMissingSources(ctx, e, &template.Spec)
		}
		if pod := r.tryChildren(ctx, e, workload); pod != nil && r.hasMutatingPolicies() {
			r.findMissingSources(ctx, e, &pod.Spec)
		}
	}
	if err := r.findRefusedChildren(ctx); err != nil {
		return err
	}
	return r.findStuckPods(ctx)
}

// get returns an object as JSON, which does not exist if the object does not.
func (r *rehearsal) get(ctx context.Context, gvk schema.GroupVersionKind, namespace, name string) gjson.Result {
	response, err := r.cluster.Registry.Get(ctx, newRequest(gvk.GroupVersion().WithResource(r.resources[gvk].Name), namespace, name), metav1.GetOptions{})
	if err != nil {
		return gjson.Result{}
	}
	return gjson.ParseBytes(response.Object.AppendJSON(nil))
}

// manifestOf returns the entry from which an object stems, by way of its controllers, or nil.
func (r *rehearsal) manifestOf(ctx context.Context, object gjson.Result) (found *entry) {
	const deepest = 4 // owners can form a ring
	namespace := object.Get("metadata.namespace").Str
	for range deepest {
		kind := schema.FromAPIVersionAndKind(object.Get("apiVersion").Str, object.Get("kind").Str).GroupKind()
		found = cmp.Or(r.applied[objectKey{kind, namespace, object.Get("metadata.name").Str}], found)
		controller := object.Get("metadata.ownerReferences.#(controller==true)")
		if !controller.Exists() {
			break
		}
		object = r.get(ctx, schema.FromAPIVersionAndKind(controller.Get("apiVersion").Str, controller.Get("kind").Str), namespace, controller.Get("name").Str)
	}
	return found
}

// findRefusedChildren reads the last refusal that each controller met, if it is still short of pods.
func (r *rehearsal) findRefusedChildren(ctx context.Context) error {
	events, err := r.cluster.Registry.List(ctx, newRequest(corev1.SchemeGroupVersion.WithResource("events"), "", ""),
		metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("reason", "FailedCreate").String()})
	if err != nil {
		return err
	}
	var order []string
	last := map[string]gjson.Result{}
	for _, item := range events.Items {
		event := gjson.ParseBytes(item.AppendJSON(nil))
		uid := event.Get("involvedObject.uid").Str
		if !last[uid].Exists() {
			order = append(order, uid)
		}
		if event.Get("metadata.resourceVersion").Int() > last[uid].Get("metadata.resourceVersion").Int() {
			last[uid] = event
		}
	}
	for _, uid := range order {
		about, message := last[uid].Get("involvedObject"), last[uid].Get("message").Str
		gvk := schema.FromAPIVersionAndKind(about.Get("apiVersion").Str, about.Get("kind").Str)
		object := r.get(ctx, gvk, about.Get("namespace").Str, about.Get("name").Str)
		if e := r.manifestOf(ctx, object); e != nil && object.Get("metadata.uid").Str == uid && lacksPods(object) {
			children := "pods"
			if strings.Contains(message, "persistentvolumeclaims ") || strings.Contains(message, `PersistentVolumeClaim "`) {
				children = "PersistentVolumeClaims"
			}
			r.explainDeniedChildren(e, children, message)
		}
	}
	return r.findRefusedReplicaSets(ctx)
}

// findRefusedReplicaSets is for Deployments, which report in a condition.
func (r *rehearsal) findRefusedReplicaSets(ctx context.Context) error {
	for _, e := range r.ofKind("apps", "Deployment") {
		if r.applied[e.key()] != e {
			continue
		}
		condition := r.get(ctx, e.GroupVersionKind(), e.namespace, e.Metadata.Name).Get(`status.conditions.#(reason=="ReplicaSetCreateError")`)
		if condition.Exists() {
			r.explainDeniedChildren(e, "ReplicaSets", condition.Get("message").Str)
		}
	}
	return ctx.Err()
}

func lacksPods(workload gjson.Result) bool {
	number := func(path string) int64 { return workload.Get(path).Int() }
	switch workload.Get("kind").Str {
	case "DaemonSet":
		return number("status.updatedNumberScheduled") < number("status.desiredNumberScheduled")
	case "Job":
		return number("status.succeeded") == 0 && number("status.active") == 0 // with fewer at a time it still completes
	}
	return number("status.replicas") < number("spec.replicas")
}

// findStuckPods looks at the pods that were made but are not running.
func (r *rehearsal) findStuckPods(ctx context.Context) error {
	pods, err := r.cluster.Registry.List(ctx, newRequest(corev1.SchemeGroupVersion.WithResource("pods"), "", ""), metav1.ListOptions{})
	if err != nil {
		return err
	}
	type generation struct {
		controller  string
		unscheduled bool
	}
	seen := map[generation]bool{}
	for _, item := range pods.Items {
		text := gjson.ParseBytes(item.AppendJSON(nil))
		unschedulable := text.Get(`status.conditions.#(reason=="Unschedulable").message`)
		siblings := generation{cmp.Or(text.Get("metadata.ownerReferences.0.uid").Str, text.Get("metadata.uid").Str), unschedulable.Exists()}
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
		if unschedulable.Exists() {
			r.explainUnschedulable(ctx, e, pod.(*corev1.Pod), unschedulable.Str)
		}
	}
	return nil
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
		claim := r.get(ctx, corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"), pod.Namespace, name)
		class := claim.Get("spec.storageClassName").Str
		switch {
		case claim.Get("status.phase").Str != string(corev1.ClaimPending):
		case class == "":
			message = fmt.Sprintf("PersistentVolumeClaim %q has no StorageClass, and no volume suits it", name)
		case !r.get(ctx, storagev1.SchemeGroupVersion.WithKind("StorageClass"), "", class).Exists():
			message = fmt.Sprintf("StorageClass %q not found", class)
		}
	}
	r.report(e, "", "never starts: "+message)
}

func (r *rehearsal) hasMutatingPolicies() bool {
	return len(r.ofKind(policyGroup, "MutatingAdmissionPolicy")) > 0
}
