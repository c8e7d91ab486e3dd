// Package resource validates the kinds of resource.k8s.io, as far as schemas/constraints/resource.yaml cannot.
package resource

import (
	"bytes"
	"encoding/json"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// Rules returns the rules of the API group's kinds.
func Rules(p profile.Profile) []rule.Set {
	type (
		claim    = *resourcev1.ResourceClaim
		template = *resourcev1.ResourceClaimTemplate
		slice    = *resourcev1.ResourceSlice
	)
	return []rule.Set{
		// With no rules at all, these two would take finalizers without a domain.
		rule.For[*resourcev1.DeviceClass]{},
		rule.For[*resourcev1.DeviceTaintRule]{},
		rule.For[claim]{
			Create: func(c claim) field.ErrorList {
				return validateDeviceClaim(&c.Spec.Devices, rule.Spec("devices"))
			},
			Update:       func(c, old claim) field.ErrorList { return immutableJSON(c.Spec, old.Spec, rule.Spec()) },
			Subresources: map[string]func(_, _ claim) field.ErrorList{"status": validateResourceClaimStatus},
		},
		rule.For[template]{
			Create: func(t template) field.ErrorList {
				return slices.Concat(
					metavalidation.ValidateLabels(t.Spec.Labels, rule.Spec("metadata", "labels")),
					apivalidation.ValidateAnnotations(t.Spec.Annotations, rule.Spec("metadata", "annotations")),
					validateDeviceClaim(&t.Spec.Spec.Devices, rule.Spec("spec", "devices")))
			},
			Update: func(t, old template) field.ErrorList { return immutableJSON(t.Spec, old.Spec, rule.Spec()) },
		},
		rule.For[slice]{
			Object: validateResourceSlice,
			Gated: func(s slice) field.ErrorList {
				return append(validateDevices(&s.Spec), validateTaintEffects(p, &s.Spec)...)
			},
			Update: func(s, old slice) field.ErrorList {
				return slices.Concat(
					rule.Immutable(s.Spec.Driver, old.Spec.Driver, rule.Spec("driver")),
					rule.Immutable(s.Spec.NodeName, old.Spec.NodeName, rule.Spec("nodeName")),
					rule.Immutable(s.Spec.Pool.Name, old.Spec.Pool.Name, rule.Spec("pool", "name")))
			},
		},
	}
}

// immutableJSON is [rule.Immutable] for a value with opaque parameters, whose white space does not count.
func immutableJSON(value, old any, path *field.Path) field.ErrorList {
	// These were decoded from JSON, so they can be encoded.
	after, _ := json.Marshal(value)
	before, _ := json.Marshal(old)
	if bytes.Equal(after, before) {
		return nil
	}
	return rule.Immutable(value, old, path)
}
