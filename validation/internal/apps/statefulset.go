package apps

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/core/pods"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/core/volumes"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func statefulSetRules(p profile.Profile) rule.Set {
	type set = appsv1.StatefulSet
	return rule.For[*set]{
		Name: apivalidation.NameIsDNSLabel,
		Object: func(s *set) field.ErrorList {
			return slices.Concat(validateReplicaTemplate(s.Spec.Selector, templateWithClaims(&s.Spec)),
				claimNames(s.Spec.VolumeClaimTemplates), validateStatefulSetStrategy(s.Spec.UpdateStrategy))
		},
		Create: func(s *set) (errs field.ErrorList) {
			for i := range s.Spec.VolumeClaimTemplates {
				errs = append(errs, volumes.ValidatePVCSpec(&s.Spec.VolumeClaimTemplates[i].Spec, rule.Spec("volumeClaimTemplates").Index(i).Child("spec"))...)
			}
			return errs
		},
		Update: func(s, old *set) field.ErrorList { return validateStatefulSetUpdate(p, s, old) },
		Gated: func(s *set) field.ErrorList {
			errs := pods.ValidateGatedTemplate(p, &s.Spec.Template, rule.Spec("template"))
			if name := s.Spec.ServiceName; name != "" && p.Enabled("StatefulSetServiceNameValidation") {
				errs = append(errs, rule.Invalid(rule.Spec("serviceName"), name,
					apivalidation.NameIsDNSLabel(name, false)...)...)
			}
			return errs
		},
		Exempt: func(err *field.Error, s, old *set) bool {
			if err.Field == "spec.template.spec.hostname" || err.Field == "spec.template.spec.subdomain" {
				return true // the controller sets its own
			}
			// What an earlier release let in does not block other changes.
			return isInTemplates(err) &&
				(!p.Enabled("StatefulSetTemplateValidation") || old != nil &&
					rule.Equal(&s.Spec.Template, &old.Spec.Template))
		},
		Subresources: rule.OnStatus(func(s, old *set) field.ErrorList {
			return append(validateCollisionCount(s.Status.CollisionCount, old.Status.CollisionCount),
				pods.ValidateReplicaCounts(s.Status.Replicas, s.Status.ReadyReplicas, s.Status.AvailableReplicas,
					pods.ReplicaCount{Field: "currentReplicas", Value: s.Status.CurrentReplicas}, pods.ReplicaCount{Field: "updatedReplicas", Value: s.Status.UpdatedReplicas})...)
		}),
		Warnings: func(s, old *set, subresource string) []string { return statefulSetWarnings(p, s, old, subresource) },
	}
}

// isInTemplates picks the errors of the pod spec and the PVC templates, which StatefulSets once left unvalidated.
func isInTemplates(err *field.Error) bool {
	if name, inPodSpec := strings.CutPrefix(err.Field, "spec.template.spec"); inPodSpec {
		return name != ".restartPolicy" && name != ".activeDeadlineSeconds"
	}
	return strings.HasPrefix(err.Field, "spec.volumeClaimTemplates")
}

func statefulSetWarnings(p profile.Profile, set, old *appsv1.StatefulSet, subresource string) []string {
	if subresource != "" {
		return nil
	}
	var warnings rule.Warnings
	if old == nil || set.Generation != old.Generation {
		warnings = pods.TemplateWarnings(p, &set.Spec.Template, rule.Spec("template"))
	}
	for i := range set.Spec.VolumeClaimTemplates {
		path := rule.Spec("volumeClaimTemplates").Index(i).Child("spec")
		volumes.WarnAboutPVCSpec(&warnings, &set.Spec.VolumeClaimTemplates[i].Spec, path)
	}
	if ptr.Deref(set.Spec.RevisionHistoryLimit, 0) < 0 && p.Enabled("StatefulSetMutableHistoryLimit") {
		warnings.Add(rule.Spec("revisionHistoryLimit"), "a negative value keeps every revision; 0 or more is recommended")
	}
	return warnings
}

// templateWithClaims returns the template as the controller completes it: each claim is a volume, in place of
// any of the same name.
func templateWithClaims(spec *appsv1.StatefulSetSpec) *corev1.PodTemplateSpec {
	template := spec.Template
	volumes := slices.Clone(template.Spec.Volumes)
	for _, claim := range spec.VolumeClaimTemplates {
		volumes = slices.DeleteFunc(volumes, func(volume corev1.Volume) bool { return volume.Name == claim.Name })
		volumes = append(volumes, corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
		}})
	}
	template.Spec.Volumes = volumes
	return &template
}

// claimNames asks for names that the claims' volumes can have. Kubernetes blames those volumes, and so do we.
func claimNames(claims []corev1.PersistentVolumeClaim) (errs field.ErrorList) {
	for i, claim := range claims {
		volume := rule.Spec("template", "spec", "volumes").Index(i)
		if claim.Name != "" {
			errs = append(errs, rule.Invalid(volume.Child("name"), claim.Name, apivalidation.NameIsDNSLabel(claim.Name, false)...)...)
			continue
		}
		source := "comes from " + rule.Spec("volumeClaimTemplates").Index(i).Child("metadata", "name").String()
		errs = append(errs, field.Required(volume.Child("name"), source), field.Required(volume.Child("persistentVolumeClaim", "claimName"), source))
	}
	return errs
}

func validateStatefulSetStrategy(strategy appsv1.StatefulSetUpdateStrategy) field.ErrorList {
	path, rolling := rule.Spec("updateStrategy"), strategy.RollingUpdate
	switch strategy.Type {
	case appsv1.OnDeleteStatefulSetStrategyType:
		if rolling != nil {
			return field.ErrorList{field.Invalid(path.Child("rollingUpdate"), rolling, "only allowed for updateStrategy 'RollingUpdate'")}
		}
	case appsv1.RollingUpdateStatefulSetStrategyType:
		if rolling != nil && rolling.MaxUnavailable != nil && isZero(rolling.MaxUnavailable) {
			return field.ErrorList{field.Invalid(path.Child("rollingUpdate", "maxUnavailable"), rolling.MaxUnavailable, "cannot be 0")}
		}
	default:
		return field.ErrorList{field.Invalid(path, strategy, "must be 'RollingUpdate' or 'OnDelete'")}
	}
	return nil
}

func validateStatefulSetUpdate(p profile.Profile, set, old *appsv1.StatefulSet) field.ErrorList {
	fixed := func(spec *appsv1.StatefulSetSpec) []any {
		return []any{spec.Selector, spec.VolumeClaimTemplates, spec.ServiceName, spec.PodManagementPolicy}
	}
	unchanged := equality.Semantic.DeepEqual(fixed(&set.Spec), fixed(&old.Spec))
	mutable := "'replicas', 'ordinals', 'template', 'updateStrategy', "
	if p.Enabled("StatefulSetMutableHistoryLimit") {
		mutable += "'revisionHistoryLimit', "
	} else if !ptr.Equal(set.Spec.RevisionHistoryLimit, old.Spec.RevisionHistoryLimit) {
		unchanged = false
	}
	if unchanged {
		return nil
	}
	return field.ErrorList{field.Forbidden(rule.Spec(), "updates to statefulset spec for fields other than "+mutable+
		"'persistentVolumeClaimRetentionPolicy' and 'minReadySeconds' are forbidden")}
}
