// Package storage validates the kinds of storage.k8s.io, as far as schemas/constraints/storage.yaml cannot.
package storage

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/core/nodeselector"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/core/volumes"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

const (
	maxParameters = 512
	maxMapBytes   = 256 << 10
)

// Rules returns the rules of the API group's kinds.
func Rules(p profile.Profile) []rule.Set {
	type attachment = *storagev1.VolumeAttachment
	return []rule.Set{
		rule.For[*storagev1.StorageClass]{Object: validateStorageClass, Update: validateStorageClassUpdate, Warnings: storageClassWarnings},
		rule.For[*storagev1.VolumeAttributesClass]{
			Object: func(class *storagev1.VolumeAttributesClass) field.ErrorList {
				return append(validateProvisionerName(class.DriverName, "driverName"), validateClassParameters(class.Parameters)...)
			},
			Update: func(class, old *storagev1.VolumeAttributesClass) field.ErrorList {
				return append(rule.ForbidUpdate(class.DriverName, old.DriverName, "driverName"), rule.ForbidUpdate(class.Parameters, old.Parameters, "parameters")...)
			},
		},
		rule.For[attachment]{
			Object: validateAttachmentSource,
			Update: func(a, old attachment) field.ErrorList { return rule.Immutable(a.Spec, old.Spec, rule.Spec()) },
			Subresources: map[string]func(_, _ attachment) field.ErrorList{"status": func(a, _ attachment) field.ErrorList {
				return validateBoundedMap(a.Status.AttachmentMetadata, rule.Status("attachmentMetadata"))
			}},
		},
		rule.For[*storagev1.CSIDriver]{
			Object: validateDriverTokens,
			Update: func(driver, old *storagev1.CSIDriver) field.ErrorList {
				return append(rule.Immutable(driver.Spec.AttachRequired, old.Spec.AttachRequired, rule.Spec("attachRequired")),
					rule.Immutable(driver.Spec.VolumeLifecycleModes, old.Spec.VolumeLifecycleModes, rule.Spec("volumeLifecycleModes"))...)
			},
		},
		rule.For[*storagev1.CSINode]{
			Object: func(node *storagev1.CSINode) field.ErrorList {
				return rule.Repeats(node.Spec.Drivers, rule.Spec("drivers"), "name", func(d storagev1.CSINodeDriver) string { return d.Name })
			},
			Update: func(node, old *storagev1.CSINode) field.ErrorList { return validateCSINodeUpdate(p, node, old) },
		},
		rule.For[*storagev1.CSIStorageCapacity]{
			Warnings: capacityWarnings,
			Object: func(capacity *storagev1.CSIStorageCapacity) field.ErrorList {
				return rule.Selector(capacity.NodeTopology, field.NewPath("nodeTopology"))
			},
			Update: func(capacity, old *storagev1.CSIStorageCapacity) field.ErrorList {
				return append(rule.Immutable(capacity.NodeTopology, old.NodeTopology, field.NewPath("nodeTopology")),
					rule.Immutable(capacity.StorageClassName, old.StorageClassName, field.NewPath("storageClassName"))...)
			},
		},
	}
}

func validateStorageClass(class *storagev1.StorageClass) field.ErrorList {
	errs := slices.Concat(validateProvisionerName(class.Provisioner, "provisioner"), validateClassParameters(class.Parameters), topologies(class.AllowedTopologies))
	// An empty policy passes, which a schema's enum would refuse.
	policies := []corev1.PersistentVolumeReclaimPolicy{corev1.PersistentVolumeReclaimDelete, corev1.PersistentVolumeReclaimRetain}
	if policy := ptr.Deref(class.ReclaimPolicy, ""); policy != "" && !slices.Contains(policies, policy) {
		errs = append(errs, field.NotSupported(field.NewPath("reclaimPolicy"), policy, policies))
	}
	return errs
}

func validateStorageClassUpdate(class, old *storagev1.StorageClass) field.ErrorList {
	return slices.Concat(
		rule.ForbidUpdate(class.Provisioner, old.Provisioner, "provisioner"),
		rule.ForbidUpdate(class.Parameters, old.Parameters, "parameters"),
		rule.ForbidUpdate(class.ReclaimPolicy, old.ReclaimPolicy, "reclaimPolicy"),
		rule.Immutable(class.VolumeBindingMode, old.VolumeBindingMode, field.NewPath("volumeBindingMode")),
	)
}

func storageClassWarnings(class, _ *storagev1.StorageClass, _ string) []string {
	var warnings rule.Warnings
	for i, term := range class.AllowedTopologies {
		for j, label := range term.MatchLabelExpressions {
			nodeselector.WarnAboutLabel(&warnings, label.Key, topologyPath(i).Index(j).Child("key"))
		}
	}
	return warnings
}

func capacityWarnings(capacity, _ *storagev1.CSIStorageCapacity, _ string) []string {
	var warnings rule.Warnings
	topology, path := apiutil.Deref(capacity.NodeTopology), field.NewPath("nodeTopology")
	for i, expression := range topology.MatchExpressions {
		nodeselector.WarnAboutLabel(&warnings, expression.Key, path.Child("matchExpressions").Index(i).Child("key"))
	}
	for _, label := range slices.Sorted(maps.Keys(topology.MatchLabels)) {
		nodeselector.WarnAboutLabel(&warnings, label, path.Child("matchLabels").Key(label))
	}
	return warnings
}

func topologyPath(term int) *field.Path {
	return field.NewPath("allowedTopologies").Index(term).Child("matchLabelExpressions")
}

func validateProvisionerName(name, fieldName string) field.ErrorList {
	if name == "" {
		return nil
	}
	return rule.Invalid(field.NewPath(fieldName), name, content.IsLabelKey(strings.ToLower(name))...)
}

func validateClassParameters(parameters map[string]string) field.ErrorList {
	path := field.NewPath("parameters")
	if len(parameters) > maxParameters {
		return field.ErrorList{field.TooLong(path, "", maxParameters)}
	}
	if _, unnamed := parameters[""]; unnamed {
		return rule.Invalid(path, "", "a parameter needs a name")
	}
	return validateBoundedMap(parameters, path)
}

func validateBoundedMap(entries map[string]string, path *field.Path) field.ErrorList {
	size := 0
	for key, value := range entries {
		size += len(key) + len(value)
	}
	if size > maxMapBytes {
		return field.ErrorList{field.TooLong(path, "", maxMapBytes)}
	}
	return nil
}

// topologies refuses a term that is empty or, in whatever order, says the same as an earlier one.
func topologies(terms []corev1.TopologySelectorTerm) (errs field.ErrorList) {
	type meaning = map[string]sets.Set[string]
	seen := []meaning{{}}
	for i, term := range terms {
		path := topologyPath(i)
		errs = append(errs, rule.Repeats(term.MatchLabelExpressions, path, "key",
			func(label corev1.TopologySelectorLabelRequirement) string { return label.Key })...)
		labels := meaning{}
		for _, label := range term.MatchLabelExpressions {
			labels[label.Key] = sets.New(label.Values...)
		}
		if slices.ContainsFunc(seen, func(earlier meaning) bool { return maps.EqualFunc(earlier, labels, sets.Set[string].Equal) }) {
			errs = append(errs, field.Duplicate(path, ""))
		}
		seen = append(seen, labels)
	}
	return errs
}

func validateAttachmentSource(attachment *storagev1.VolumeAttachment) field.ErrorList {
	switch source, path := attachment.Spec.Source, rule.Spec("source"); {
	case source.InlineVolumeSpec == nil && source.PersistentVolumeName == nil:
		return field.ErrorList{field.Required(path, "must specify exactly one of inlineVolumeSpec and persistentVolumeName")}
	case source.InlineVolumeSpec == nil:
		return nil
	case source.PersistentVolumeName != nil:
		return field.ErrorList{field.Forbidden(path, "must specify exactly one of inlineVolumeSpec and persistentVolumeName")}
	default:
		return inlineVolume(source.InlineVolumeSpec, path.Child("inlineVolumeSpec"))
	}
}

// inlineVolume refuses what only a volume that can be claimed has.
func inlineVolume(spec *corev1.PersistentVolumeSpec, path *field.Path) (errs field.ErrorList) {
	forbid := func(name string, set bool) {
		if set {
			errs = append(errs, field.Forbidden(path.Child(name), "may not have this value in an inline volume"))
		}
	}
	forbid("capacity", len(spec.Capacity) > 0)
	forbid("claimRef", spec.ClaimRef != nil)
	forbid("nodeAffinity", spec.NodeAffinity != nil)
	forbid("storageClassName", spec.StorageClassName != "")
	forbid("volumeMode", spec.VolumeMode != nil && *spec.VolumeMode != corev1.PersistentVolumeFilesystem)
	forbid("persistentVolumeReclaimPolicy",
		spec.PersistentVolumeReclaimPolicy != "" && spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain)
	return append(errs, volumes.ValidateSource("", spec, path)...)
}

func validateDriverTokens(driver *storagev1.CSIDriver) field.ErrorList {
	spec := driver.Spec
	errs := rule.Repeats(spec.TokenRequests, rule.Spec("tokenRequests"), "audience", func(r storagev1.TokenRequest) string { return r.Audience })
	if spec.ServiceAccountTokenInSecrets != nil && len(spec.TokenRequests) == 0 {
		errs = append(errs, field.Invalid(rule.Spec("serviceAccountTokenInSecrets"), *spec.ServiceAccountTokenInSecrets,
			"may only be set with tokenRequests"))
	}
	return errs
}

func validateCSINodeUpdate(p profile.Profile, node, old *storagev1.CSINode) (errs field.ErrorList) {
	for _, driver := range node.Spec.Drivers {
		for _, before := range old.Spec.Drivers {
			if p.Enabled("MutableCSINodeAllocatableCount") {
				before.Allocatable = driver.Allocatable
			}
			if driver.Name == before.Name && !equality.Semantic.DeepEqual(driver, before) {
				errs = append(errs, field.Invalid(rule.Spec("drivers"), driver.Name, "a driver's entry is immutable"))
			}
		}
	}
	return errs
}
