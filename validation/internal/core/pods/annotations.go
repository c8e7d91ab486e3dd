package pods

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/schemas"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

const (
	appArmorPrefix = corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix
	localProfile   = "localhost/"
)

func keysOf(annotations map[string]string) []string { return slices.Sorted(maps.Keys(annotations)) }

func isSeccompAnnotation(key string) bool {
	return key == corev1.SeccompPodAnnotationKey || strings.HasPrefix(key, corev1.SeccompContainerAnnotationKeyPrefix)
}

// annotations validates those that Kubernetes itself reads.
func (c *specChecker) annotations(annotations map[string]string, path *field.Path) {
	for _, key := range keysOf(annotations) {
		value := annotations[key]
		switch {
		case key == corev1.MirrorPodAnnotationKey && c.spec.NodeName == "":
			c.Invalid(path.Key(key), value, "must set spec.nodeName if mirror pod annotation is set")
		case key == corev1.PodDeletionCost:
			if _, err := strconv.ParseInt(value, 10, 32); err != nil || value[0] == '+' || value[0] == '0' && value != "0" {
				c.Invalid(path.Key(key), value, "must be a 32bit integer")
			}
		case key == corev1.TolerationsAnnotationKey && value != "":
			var tolerations []corev1.Toleration
			if err := json.Unmarshal([]byte(value), &tolerations); err != nil {
				c.Invalid(path, key, err.Error())
			}
			c.Add(Tolerations(tolerations, path.Child(key))...)
		case isSeccompAnnotation(key):
			if file, isLocal := strings.CutPrefix(value, localProfile); isLocal {
				c.Invalid(path.Child(key), file, schemas.FormatProblems("relative-path", file)...)
			} else if !slices.Contains([]string{"runtime/default", "docker/default", "unconfined"}, value) {
				c.Invalid(path.Child(key), value, "must be a valid seccomp profile")
			}
		case strings.HasPrefix(key, appArmorPrefix):
			if name := strings.TrimPrefix(key, appArmorPrefix); containerNamed(c.spec, name).Container == nil {
				c.Invalid(path.Key(key), name, "container not found")
			}
			if !slices.Contains([]string{"", "runtime/default", "unconfined"}, value) && !strings.HasPrefix(value, localProfile) {
				c.Invalid(path.Key(key), value, "invalid AppArmor profile name")
			}
		}
	}
}

// profilesAgree asks that a profile which is given both in a field and in an annotation is the same one.
func (c *specChecker) profilesAgree(annotations map[string]string) {
	if len(annotations) == 0 {
		return
	}
	agree := func(key, profileType string, file *string, path *field.Path) {
		annotated, isAnnotated := annotations[key]
		if !isAnnotated {
			return
		}
		switch name, isLocal := strings.CutPrefix(annotated, localProfile); {
		case profileType == "Localhost" && !isLocal,
			profileType == "Unconfined" && annotated != "unconfined",
			profileType == "RuntimeDefault" && annotated != "runtime/default" && annotated != "docker/default":
			c.Forbidden(path.Child("type"), "the type in annotation and field must match")
		case profileType == "Localhost" && !ptr.Equal(file, new(name)):
			c.Forbidden(path.Child("localhostProfile"), "the profile in annotation and field must match")
		}
	}
	ofPod := apiutil.Deref(c.spec.SecurityContext)
	if p := ofPod.SeccompProfile; p != nil {
		agree(corev1.SeccompPodAnnotationKey, string(p.Type), p.LocalhostProfile, c.path.Child("securityContext", "seccompProfile"))
	}
	for container := range containersOf(c.spec, c.path) {
		own, path := apiutil.Deref(container.SecurityContext), container.path.Child("securityContext")
		if p := own.SeccompProfile; p != nil {
			agree(corev1.SeccompContainerAnnotationKeyPrefix+container.Name, string(p.Type), p.LocalhostProfile, path.Child("seccompProfile"))
		}
		if p := cmp.Or(own.AppArmorProfile, ofPod.AppArmorProfile); p != nil {
			agree(appArmorPrefix+container.Name, string(p.Type), p.LocalhostProfile, path.Child("appArmorProfile"))
		}
	}
}

// fixedAnnotations refuses changes to the annotations that a kubelet reads only once.
func (r *report) fixedAnnotations(annotations, old map[string]string) {
	for _, key := range slices.Concat(keysOf(old), keysOf(annotations)) {
		value, has := annotations[key]
		before, had := old[key]
		if (key == corev1.MirrorPodAnnotationKey || strings.HasPrefix(key, appArmorPrefix)) && (value != before || has != had) {
			r.Forbidden(rule.Annotations().Key(key), "may not add, remove or update this annotation")
		}
	}
}
