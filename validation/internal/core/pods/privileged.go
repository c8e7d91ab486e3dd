package pods

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// ValidateUnprivileged returns what kube-apiserver's --allow-privileged=false forbids in a pod or a pod template.
func ValidateUnprivileged(object runtime.Object) (errs field.ErrorList) {
	spec, path := podSpecOf(object)
	if spec == nil {
		return nil
	}
	podIsHostProcess := apiutil.Deref(apiutil.Deref(apiutil.Deref(spec.SecurityContext).WindowsOptions).HostProcess)
	hasHostProcess := false
	for container := range containersOf(spec, path) {
		context := apiutil.Deref(container.SecurityContext)
		if apiutil.Deref(context.Privileged) {
			errs = append(errs, field.Forbidden(container.path.Child("securityContext", "privileged"), "disallowed by cluster policy"))
		}
		if ptr.Deref(apiutil.Deref(context.WindowsOptions).HostProcess, podIsHostProcess) {
			hasHostProcess = true
		}
	}
	if hasHostProcess {
		errs = append(errs, field.Forbidden(path, "hostProcess containers are disallowed by cluster policy"))
	}
	return errs
}

func podSpecOf(object runtime.Object) (*corev1.PodSpec, *field.Path) {
	path := field.NewPath("spec", "template", "spec")
	switch object := object.(type) {
	case *corev1.Pod:
		return &object.Spec, field.NewPath("spec")
	case *corev1.PodTemplate:
		path = field.NewPath("template", "spec")
	case *batchv1.CronJob:
		path = field.NewPath("spec", "jobTemplate", "spec", "template", "spec")
	}
	if template := apiutil.PodTemplateOf(object); template != nil {
		return &template.Spec, path
	}
	return nil, nil
}
