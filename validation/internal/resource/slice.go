package resource

import (
	"maps"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/core/nodeselector"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func validateResourceSlice(slice *resourcev1.ResourceSlice) field.ErrorList {
	spec, path := slice.Spec, rule.Spec()
	errs := rule.Repeats(spec.Devices, path.Child("devices"), "name", func(d resourcev1.Device) string {
		return d.Name
	})
	errs = append(errs, nodeselector.Validate(spec.NodeSelector, path.Child("nodeSelector"))...)
	if count(spec.NodeName != nil, spec.NodeSelector != nil, apiutil.Deref(spec.AllNodes),
		apiutil.Deref(spec.PerDeviceNodeSelection)) != 1 {
		errs = append(errs, field.Required(path,
			"exactly one of `nodeName`, `nodeSelector`, `allNodes` or `perDeviceNodeSelection` is required"))
	}
	return errs
}

func count(conditions ...bool) int { return len(apiutil.Without(conditions, false)) }

func validateDevices(spec *resourcev1.ResourceSliceSpec) field.ErrorList {
	var r rule.Errors
	for i, device := range spec.Devices {
		path := rule.Spec("devices").Index(i)
		for _, name := range slices.Sorted(maps.Keys(device.Attributes)) {
			validateQualifiedName(&r, name, path.Child("attributes"))
			validateAttribute(&r, device.Attributes[name], path.Child("attributes").Key(string(name)))
		}
		for _, name := range slices.Sorted(maps.Keys(device.Capacity)) {
			validateQualifiedName(&r, name, path.Child("capacity"))
		}
		if (len(device.BindingConditions) == 0) != (len(device.BindingFailureConditions) == 0) {
			r.Invalid(path.Child("bindingConditions"), device.BindingConditions,
				"must be set together with bindingFailureConditions")
		}
		r.Add(nodeselector.Validate(device.NodeSelector, path.Child("nodeSelector"))...)
		placements := count(device.NodeName != nil, device.NodeSelector != nil, apiutil.Deref(device.AllNodes))
		if placements != count(apiutil.Deref(spec.PerDeviceNodeSelection)) {
			r.Required(path, "exactly one of `nodeName`, `nodeSelector` or `allNodes` goes with `perDeviceNodeSelection`")
		}
	}
	return r.List
}

// validateQualifiedName takes a C identifier, which may follow a domain and a slash.
func validateQualifiedName(r *rule.Errors, name resourcev1.QualifiedName, parent *field.Path) {
	path, id := parent.Key(string(name)), string(name)
	if domain, rest, qualified := strings.Cut(id, "/"); qualified {
		r.Invalid(path, domain, content.IsDNS1123Subdomain(strings.ToLower(domain))...)
		id = rest
	}
	r.Invalid(path, id, content.IsCIdentifier(id)...)
	if len(id) > resourcev1.DeviceMaxIDLength {
		r.Add(field.TooLong(path, id, resourcev1.DeviceMaxIDLength))
	}
}

func validateAttribute(r *rule.Errors, attribute resourcev1.DeviceAttribute, path *field.Path) {
	if len(rule.SetFields(&attribute)) != 1 {
		r.Required(path, "exactly one value must be specified")
	}
	if text := attribute.VersionValue; text != nil {
		if _, err := version.ParseSemantic(*text); err != nil || strings.HasPrefix(*text, "v") {
			r.Invalid(path.Child("version"), *text, "must be a string compatible with semver.org spec 2.0.0")
		}
	}
}

func validateTaintEffects(p profile.Profile, spec *resourcev1.ResourceSliceSpec) (errs field.ErrorList) {
	for i, device := range spec.Devices {
		for j, taint := range device.Taints {
			if !p.Knows("resource.v1.DeviceTaint", "effect="+string(taint.Effect)) {
				path := rule.Spec("devices").Index(i).Child("taints").Index(j).Child("effect")
				errs = append(errs, field.NotSupported(path, taint.Effect, []string{"NoExecute", "NoSchedule"}))
			}
		}
	}
	return errs
}
