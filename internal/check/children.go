package check

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/controllers"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// A controller may not get as far as a new pod, as it waits for a schedule, a node or an old pod, and it drops warnings.
// So this file tries each workload's next child, as its controller would make it.

// anyHash stands for the hash of a template.
const anyHash = "5d8f6c7b9d"

type object interface {
	metav1.Object
	runtime.Object
}

// tryChildren returns a workload's next pod as admission leaves it, or nil.
func (r *rehearsal) tryChildren(ctx context.Context, e *entry, workload runtime.Object) *corev1.Pod {
	if cronJob, ok := workload.(*batchv1.CronJob); ok {
		job := &batchv1.Job{ObjectMeta: childMeta(cronJob, cronJob.Spec.JobTemplate.ObjectMeta), Spec: cronJob.Spec.JobTemplate.Spec}
		workload = r.dryRun(ctx, e, controllerRequest("cronjob", batchv1.SchemeGroupVersion.WithResource("jobs"), e.namespace), job)
	}
	pod, controller := nextPod(workload)
	if pod == nil {
		return nil
	}
	request := controllerRequest(controller, corev1.SchemeGroupVersion.WithResource("pods"), e.namespace)
	if e.Kind != "CronJob" { // the others' pods are in the quota already
		request.DisabledAdmission = []string{"ResourceQuota"}
	}
	pod, _ = r.dryRun(ctx, e, request, pod).(*corev1.Pod)
	return pod
}

func controllerRequest(controller string, resource schema.GroupVersionResource, namespace string) registry.Request {
	return registry.Request{
		Resource: resource, Namespace: namespace, Manager: "kube-controller-manager", User: controllers.UserOf(controller),
	}
}

// dryRun returns what the cluster would make of a workload's child. If it is refused, that is reported and the result is nil.
func (r *rehearsal) dryRun(ctx context.Context, e *entry, request registry.Request, child runtime.Object) runtime.Object {
	children := request.Resource.Resource
	request.Warn = func(text string) {
		// Warnings about fields have been given for the template, and a policy may match the workload too.
		isSaid := func(f finding) bool { return f.entry == e && f.message == text }
		if !e.with && strings.Contains(text, "AdmissionPolicy") && !slices.ContainsFunc(r.findings, isSaid) {
			r.warn(e, "", "its "+children+": "+text)
		}
	}
	response, err := r.cluster.Registry.Create(ctx, request, registry.Body{Object: child}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if apierrors.IsAlreadyExists(err) { // a StatefulSet's pod, which has then passed admission
		return nil
	}
	if err == nil {
		child, err = response.Object.Decode()
	}
	if err != nil {
		r.explainDeniedChildren(e, children, err.Error())
		return nil
	}
	return child
}

func childMeta(of object, template metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		GenerateName: of.GetName() + "-", Labels: labels.Merge(template.Labels, nil), Annotations: labels.Merge(template.Annotations, nil),
		Finalizers:      template.Finalizers,
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(of, of.GetObjectKind().GroupVersionKind())},
	}
}

// nextPod returns a workload's pod with all that a policy may expect its controller to add, and that controller's name.
func nextPod(workload runtime.Object) (pod *corev1.Pod, controller string) {
	template := apiutil.PodTemplateOf(workload)
	if template == nil {
		return nil, ""
	}
	pod = &corev1.Pod{ObjectMeta: childMeta(workload.(object), template.ObjectMeta), Spec: *template.Spec.DeepCopy()}
	switch owner := workload.(type) {
	case *corev1.ReplicationController:
		return pod, "replicationcontroller"
	case *appsv1.Deployment:
		pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = anyHash
		replicaSet := &pod.OwnerReferences[0]
		replicaSet.Kind, replicaSet.Name = "ReplicaSet", fmt.Sprintf("%.240s-%s", owner.Name, anyHash)
		pod.GenerateName = replicaSet.Name + "-"
	case *appsv1.StatefulSet:
		setIdentity(pod, owner)
		return pod, "statefulset"
	case *appsv1.DaemonSet:
		pod.Labels[appsv1.ControllerRevisionHashLabelKey], pod.Labels["pod-template-generation"] = anyHash, "1"
		return pod, "daemonset"
	case *batchv1.Job:
		if apiutil.Deref(owner.Spec.CompletionMode) == batchv1.IndexedCompletion {
			pod.Labels[batchv1.JobCompletionIndexAnnotation], pod.Annotations[batchv1.JobCompletionIndexAnnotation] = "0", "0"
			pod.GenerateName, pod.Spec.Hostname = owner.Name+"-0-", owner.Name+"-0"
		}
		return pod, "job"
	}
	return pod, "replicaset"
}

// setIdentity makes a pod a StatefulSet's last, which an update reaches first.
func setIdentity(pod *corev1.Pod, of *appsv1.StatefulSet) {
	ordinal := strconv.Itoa(int(apiutil.Deref(of.Spec.Ordinals).Start + max(apiutil.Deref(of.Spec.Replicas), 1) - 1))
	pod.Name = pod.GenerateName + ordinal
	pod.Spec.Hostname, pod.Spec.Subdomain = pod.Name, of.Spec.ServiceName
	pod.Labels[appsv1.StatefulSetPodNameLabel], pod.Labels[appsv1.PodIndexLabel] = pod.Name, ordinal
	pod.Labels[appsv1.ControllerRevisionHashLabelKey] = pod.GenerateName + anyHash
	for _, claim := range of.Spec.VolumeClaimTemplates {
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + pod.Name}}
		if i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == claim.Name }); i >= 0 {
			pod.Spec.Volumes[i].VolumeSource = source
		} else {
			pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: source})
		}
	}
}
