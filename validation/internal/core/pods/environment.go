package pods

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func (c *specChecker) environment(container placed) {
	for i, variable := range container.Env {
		if variable.ValueFrom != nil {
			c.valueFrom(variable, container.path.Child("env").Index(i).Child("valueFrom"))
		}
	}
	for _, source := range container.EnvFrom {
		if (source.ConfigMapRef == nil) == (source.SecretRef == nil) {
			c.Invalid(container.path.Child("envFrom"), "", "must specify exactly one of: `configMapRef` or `secretRef`")
		}
	}
}

func (c *specChecker) valueFrom(variable corev1.EnvVar, path *field.Path) {
	source := variable.ValueFrom
	switch sources := len(rule.SetFields(source)); {
	case sources == 0:
		c.Invalid(path, "", "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef`, `secretKeyRef` or `fileKeyRef`")
	case variable.Value != "":
		c.Invalid(path, "", "may not be specified when `value` is not empty")
	case sources > 1:
		c.Invalid(path, "", "may not have more than one field specified at a time")
	}
	if source.FieldRef != nil {
		c.fieldRef(source.FieldRef, variableFields(), path.Child("fieldRef"))
	}
	if source.ResourceFieldRef != nil {
		c.resourceFieldRef(source.ResourceFieldRef, path.Child("resourceFieldRef"))
	}
	if ref := source.FileKeyRef; ref != nil && ref.VolumeName != "" {
		path := path.Child("fileKeyRef", "volumeName")
		if volume := c.volumeNamed(ref.VolumeName); volume == nil {
			c.Add(field.NotFound(path, ref.VolumeName))
		} else if volume.EmptyDir == nil {
			c.Invalid(path, ref.VolumeName, "referenced volume must be of type emptyDir")
		}
	}
}

// variableFields are the pod's fields that a variable can hold.
func variableFields() []string {
	return []string{"metadata.name", "metadata.namespace", "metadata.uid", "spec.host", "spec.nodeName", "spec.serviceAccountName",
		"status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs"}
}

// fileFields are the pod's fields that a file can hold.
func fileFields() []string {
	return []string{"metadata.annotations", "metadata.labels", "metadata.name", "metadata.namespace", "metadata.uid"}
}

func (r *report) fieldRef(ref *corev1.ObjectFieldSelector, allowed []string, path *field.Path) {
	at := path.Child("fieldPath")
	name, key, hasKey := strings.Cut(ref.FieldPath, "['")
	key, closed := strings.CutSuffix(key, "']")
	switch {
	case ref.FieldPath == "":
		r.Required(at, "")
	case ref.APIVersion != "v1":
		r.Invalid(at, ref.FieldPath, "unsupported pod version: "+ref.APIVersion)
	case hasKey && closed && name == "metadata.labels":
		r.Invalid(path, key, content.IsLabelKey(key)...)
	case hasKey && closed && name == "metadata.annotations":
		r.Invalid(path, key, content.IsLabelKey(strings.ToLower(key))...)
	case slices.Contains(allowed, ref.FieldPath):
	case slices.Contains(slices.Concat(variableFields(), fileFields(), []string{"spec.restartPolicy", "spec.schedulerName", "status.phase"}), ref.FieldPath):
		r.Add(field.NotSupported(at, ref.FieldPath, allowed))
	default:
		r.Invalid(at, ref.FieldPath, "field label not supported: "+ref.FieldPath)
	}
}

func (r *report) resourceFieldRef(ref *corev1.ResourceFieldSelector, path *field.Path) {
	bound, name, _ := strings.Cut(ref.Resource, ".")
	resource := corev1.ResourceName(name)
	switch {
	case ref.Resource == "":
		r.Required(path.Child("resource"), "")
	case bound != "limits" && bound != "requests" || !rule.IsContainerResource(resource):
		r.Add(field.NotSupported(path.Child("resource"), ref.Resource, []string{
			"limits.cpu", "limits.ephemeral-storage", "limits.memory", "requests.cpu", "requests.ephemeral-storage", "requests.memory"}))
	case !ref.Divisor.IsZero():
		divisors := []string{"1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei"}
		if resource == corev1.ResourceCPU {
			divisors = []string{"1m", "1"}
		}
		if divisor := ref.Divisor; !slices.Contains(divisors, divisor.String()) {
			r.Invalid(path.Child("divisor"), divisor.String(), "must be one of "+strings.Join(divisors, ", ")+" for "+name)
		}
	}
}
