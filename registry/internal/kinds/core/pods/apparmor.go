package pods

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

const appArmorPrefix = corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix

// adoptAppArmorAnnotations copies profiles from the older annotations into the fields that kubelets read.
func adoptAppArmorAnnotations(pod *corev1.Pod, warn func(string)) {
	if len(pod.Annotations) == 0 {
		return
	}
	for _, container := range AllContainers(&pod.Spec) {
		key := appArmorPrefix + container.Name
		profile := parseAppArmor(pod.Annotations[key])
		if profile == nil || apiutil.Deref(container.SecurityContext).AppArmorProfile != nil ||
			equality.Semantic.DeepEqual(profile, pod.Spec.SecurityContext.AppArmorProfile) {
			continue
		}
		kind.FillPointer(&container.SecurityContext, corev1.SecurityContext{})
		container.SecurityContext.AppArmorProfile = profile
		warn(fmt.Sprintf(`metadata.annotations[%s]: deprecated since v1.30; use the "appArmorProfile" field instead`,
			key))
	}
}

// annotateAppArmorProfiles copies the other way, for the kubelets that know only the annotations.
func annotateAppArmorProfiles(pod *corev1.Pod) {
	for _, container := range AllContainers(&pod.Spec) {
		profile := cmp.Or(apiutil.Deref(container.SecurityContext).AppArmorProfile,
			pod.Spec.SecurityContext.AppArmorProfile)
		if key := appArmorPrefix + container.Name; profile != nil && !metav1.HasAnnotation(pod.ObjectMeta, key) {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, formatAppArmor(profile))
		}
	}
}

// parseAppArmor returns nil for text that names no profile.
func parseAppArmor(text string) *corev1.AppArmorProfile {
	name, isLocal := strings.CutPrefix(text, corev1.DeprecatedAppArmorBetaProfileNamePrefix)
	switch {
	case text == corev1.DeprecatedAppArmorBetaProfileRuntimeDefault:
		return &corev1.AppArmorProfile{Type: corev1.AppArmorProfileTypeRuntimeDefault}
	case text == corev1.DeprecatedAppArmorBetaProfileNameUnconfined:
		return &corev1.AppArmorProfile{Type: corev1.AppArmorProfileTypeUnconfined}
	case isLocal && name != "" && name == strings.TrimSpace(name):
		return &corev1.AppArmorProfile{Type: corev1.AppArmorProfileTypeLocalhost, LocalhostProfile: &name}
	}
	return nil
}

func formatAppArmor(profile *corev1.AppArmorProfile) string {
	switch profile.Type {
	case corev1.AppArmorProfileTypeRuntimeDefault:
		return corev1.DeprecatedAppArmorBetaProfileRuntimeDefault
	case corev1.AppArmorProfileTypeUnconfined:
		return corev1.DeprecatedAppArmorBetaProfileNameUnconfined
	}
	return corev1.DeprecatedAppArmorBetaProfileNamePrefix + ptr.Deref(profile.LocalhostProfile, "")
}
