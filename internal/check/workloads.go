package check

import (
	"cmp"
	"context"
	"strings"

	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"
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
		status.Get("phase").Str != "Succeeded" && status.Get("phase").Str != "Failed" &&
		status.Get(`conditions.#(type=="Complete").status`).Str != "True" && status.Get(`conditions.#(type=="Failed").status`).Str != "True"
}

// diagnose finds the workloads whose pods do not start.
func (r *rehearsal) diagnose(ctx context.Context) error {
	var cronPods []cronPod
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
		r.findMissingNode(ctx, e)
		pod := r.tryChildren(ctx, e, workload)
		if pod != nil && r.hasMutatingPolicies() {
			r.findMissingSources(ctx, e, &pod.Spec)
		}
		if pod != nil && e.Kind == "CronJob" && (r.hasNodes || r.hasStorage) {
			cronPods = append(cronPods, cronPod{e, pod})
		}
	}
	if err := r.findRefusedChildren(ctx); err != nil {
		return err
	}
	r.findKeysThatDumpsNeed(ctx)
	r.findUnboundClaims(ctx)
	if err := r.findStuckPods(ctx); err != nil {
		return err
	}
	return r.placeCronPods(ctx, cronPods)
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

func (r *rehearsal) hasMutatingPolicies() bool {
	return len(r.ofKind(policyGroup, "MutatingAdmissionPolicy")) > 0
}
