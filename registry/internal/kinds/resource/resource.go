// Package resource holds the kinds of resource.k8s.io: DeviceClass, DeviceTaintRule, ResourceClaim,
// ResourceClaimTemplate and ResourceSlice.
package resource

import (
	"cmp"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// Group returns the API group's kinds.
func Group() kind.Group {
	type (
		slice     = *resourcev1.ResourceSlice
		taintRule = *resourcev1.DeviceTaintRule
	)
	version := resourcev1.SchemeGroupVersion
	counted, returned := kind.Strategy{NewGeneration: kind.SpecChanged}, kind.Deletion{ReturnsObject: true}
	claiming := kind.Strategy{Validate: validateClaim}
	return kind.Group{Kinds: []*kind.Kind{
		{
			Type:   kind.TypeOf[resourcev1.DeviceClass](version, nil),
			Plural: "deviceclasses", Deletion: returned,
			Strategy: kind.Strategy{NewGeneration: kind.SpecChanged, Validate: validateClass},
		},
		{
			Type:   kind.TypeOf(version, defaultResourceClaim),
			Plural: "resourceclaims", Namespaced: true, Strategy: claiming, Deletion: returned,
			Subresources: []kind.Subresource{kind.Status(kind.ResetMetadata)},
			Table:        kind.TableOf(kind.Cells("State", "How far the claim has come.", claimState)),
		},
		{
			Type:   kind.TypeOf(version, func(template *resourcev1.ResourceClaimTemplate) { defaultRequests(&template.Spec.Spec) }),
			Plural: "resourceclaimtemplates", Namespaced: true, Strategy: claiming, Deletion: returned,
		},
		{
			Type:   kind.TypeOf(version, defaultResourceSlice),
			Plural: "resourceslices", Strategy: counted, Deletion: returned,
			Fields: []kind.Field{
				{Name: resourcev1.ResourceSliceSelectorNodeName},
				{Name: resourcev1.ResourceSliceSelectorDriver},
			},
			InRelease: func(k *kind.Kind, p profile.Profile) {
				if p.Enabled("ResourceSlicePoolSelector") {
					k.Fields = append(slices.Clip(k.Fields), kind.Field{Name: resourcev1.ResourceSliceSelectorPoolName})
				}
			},
			Table: kind.TableOf(
				kind.Cells("Node", "The node that has the devices.", func(s slice) string { return ptr.Deref(s.Spec.NodeName, "") }),
				kind.Cells("Driver", "The driver that offers them.", func(s slice) string { return s.Spec.Driver }),
				kind.Cells("Pool", "The pool that they are part of.", func(s slice) string { return s.Spec.Pool.Name }),
			),
		},
		{
			Type:   kind.TypeOf(version, func(rule taintRule) { defaultDeviceTaint(&rule.Spec.Taint) }),
			Plural: "devicetaintrules", Deletion: returned, Subresources: []kind.Subresource{kind.StatusOnly()},
			Strategy: kind.Strategy{NewGeneration: kind.SpecChanged, Prepare: kind.Typed(prepareTaintRule)},
			Table: kind.TableOf(
				kind.Cells("Key", "The taint's key.", func(r taintRule) string { return r.Spec.Taint.Key }),
				kind.Cells("Value", "The taint's value.", func(r taintRule) string { return r.Spec.Taint.Value }),
				kind.Cells("Effect", "What it does to pods.", func(r taintRule) string { return string(r.Spec.Taint.Effect) }),
				kind.Cells("TimeAdded", "Time since it took effect.", func(r taintRule) string { return kind.Since(r.Spec.Taint.TimeAdded.Time) }),
			),
		},
	}}
}

func defaultResourceClaim(claim *resourcev1.ResourceClaim) {
	defaultRequests(&claim.Spec)
	if allocation := claim.Status.Allocation; allocation != nil {
		for _, result := range allocation.Devices.Results {
			defaultDeviceTolerations(result.Tolerations)
		}
	}
}

func defaultRequests(spec *resourcev1.ResourceClaimSpec) {
	for _, request := range spec.Devices.Requests {
		if exactly := request.Exactly; exactly != nil {
			defaultAmount(&exactly.AllocationMode, &exactly.Count)
			defaultDeviceTolerations(exactly.Tolerations)
		}
		for i := range request.FirstAvailable {
			choice := &request.FirstAvailable[i]
			defaultAmount(&choice.AllocationMode, &choice.Count)
			defaultDeviceTolerations(choice.Tolerations)
		}
	}
}

func defaultAmount(mode *resourcev1.DeviceAllocationMode, count *int64) {
	kind.Fill(mode, resourcev1.DeviceAllocationModeExactCount)
	if *mode == resourcev1.DeviceAllocationModeExactCount {
		kind.Fill(count, 1)
	}
}

func defaultDeviceTolerations(tolerations []resourcev1.DeviceToleration) {
	for i := range tolerations {
		kind.Fill(&tolerations[i].Operator, resourcev1.DeviceTolerationOpEqual)
	}
}

func defaultResourceSlice(slice *resourcev1.ResourceSlice) {
	for _, device := range slice.Spec.Devices {
		for i := range device.Taints {
			defaultDeviceTaint(&device.Taints[i])
		}
	}
}

func defaultDeviceTaint(taint *resourcev1.DeviceTaint) {
	kind.FillPointer(&taint.TimeAdded, metav1.Now().Rfc3339Copy())
}

// prepareTaintRule counts the time of a taint from the last change of its effect.
func prepareTaintRule(_ *kind.Write, rule, old *resourcev1.DeviceTaintRule) error {
	taint := &rule.Spec.Taint
	if old != nil && taint.Effect != old.Spec.Taint.Effect && taint.TimeAdded.Equal(old.Spec.Taint.TimeAdded) {
		taint.TimeAdded = new(metav1.Now().Rfc3339Copy())
	}
	return nil
}

func claimState(claim *resourcev1.ResourceClaim) string {
	var states []string
	if claim.DeletionTimestamp != nil {
		states = append(states, "deleted")
	}
	if claim.Status.Allocation != nil {
		states = append(states, "allocated")
		if len(claim.Status.ReservedFor) > 0 {
			states = append(states, "reserved")
		}
	}
	return cmp.Or(strings.Join(states, ","), "pending")
}
