// Package flowcontrol holds the kinds of flowcontrol.apiserver.k8s.io: FlowSchema and PriorityLevelConfiguration.
package flowcontrol

import (
	"fmt"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

type priorityLevel = flowcontrolv1.PriorityLevelConfiguration

// Group returns the API group's kinds.
func Group() kind.Group {
	const notEnforced = "mini-apiserver stores flow control settings but neither classifies nor queues requests by them"
	version, counted := flowcontrolv1.SchemeGroupVersion, kind.Strategy{NewGeneration: kind.SpecChanged}
	status := []kind.Subresource{kind.Status(keepMetadata, fieldpath.MakePathOrDie("metadata"))}
	kinds := []*kind.Kind{
		{
			Type: kind.TypeOf(version, func(flow *flowcontrolv1.FlowSchema) {
				kind.Fill(&flow.Spec.MatchingPrecedence, 1000)
			}),
			Plural:     "flowschemas",
			NotActedOn: notEnforced, Strategy: counted, Subresources: status, Table: flowTable(),
		},
		{
			Type:       kind.TypeOf(version, defaultPriorityLevel),
			Plural:     "prioritylevelconfigurations",
			NotActedOn: notEnforced, Strategy: counted, Subresources: status, Table: priorityLevelTable(),
		},
	}
	for _, k := range kinds {
		kinds = append(kinds, k.InVersion("v1beta3", fmt.Sprintf("%s/v1beta3 %s is deprecated in v1.29+, unavailable in v1.32+; "+
			"use %[1]s/v1 %[2]s", version.Group, k.GVK.Kind)))
	}
	return kind.Group{Kinds: kinds}
}

// keepMetadata ignores all metadata that is sent to the status, even the fields that [kind.ResetMetadata] passes on.
func keepMetadata(w *kind.Write) error {
	metadata := w.Object.(metav1.ObjectMetaAccessor).GetObjectMeta().(*metav1.ObjectMeta)
	managedFields := metadata.ManagedFields
	w.Old.(metav1.ObjectMetaAccessor).GetObjectMeta().(*metav1.ObjectMeta).DeepCopyInto(metadata)
	metadata.ManagedFields = managedFields
	return nil
}

func defaultPriorityLevel(level *priorityLevel) {
	if exempt := level.Spec.Exempt; exempt != nil {
		kind.FillPointer(&exempt.NominalConcurrencyShares, 0)
		kind.FillPointer(&exempt.LendablePercent, 0)
	}
	limited := level.Spec.Limited
	if limited == nil {
		return
	}
	kind.FillPointer(&limited.NominalConcurrencyShares, 30)
	kind.FillPointer(&limited.LendablePercent, 0)
	if queuing := limited.LimitResponse.Queuing; queuing != nil {
		kind.Fill(&queuing.Queues, 64)
		kind.Fill(&queuing.HandSize, 8)
		kind.Fill(&queuing.QueueLengthLimit, 50)
	}
}

func flowTable() kind.Table {
	type flow = *flowcontrolv1.FlowSchema
	flows := kind.TableOf(
		kind.Cells("PriorityLevel", "Where its requests go.", func(f flow) string { return f.Spec.PriorityLevelConfiguration.Name }),
		kind.Cells("MatchingPrecedence", "The lowest match wins.", func(f flow) int64 { return int64(f.Spec.MatchingPrecedence) }).As("string"),
		kind.Cells("DistinguisherMethod", "What tells its flows apart.", func(f flow) string {
			if method := f.Spec.DistinguisherMethod; method != nil {
				return string(method.Type)
			}
			return kind.OrNone("")
		}),
	)
	flows.Columns = append(flows.Columns, kind.Cells("MissingPL", "Whether its priority level is missing.", func(f flow) string {
		for _, condition := range f.Status.Conditions {
			if condition.Type == flowcontrolv1.FlowSchemaConditionDangling {
				return string(condition.Status)
			}
		}
		return "?"
	}))
	return flows
}

func priorityLevelTable() kind.Table {
	type (
		limits  = *flowcontrolv1.LimitedPriorityLevelConfiguration
		queuing = *flowcontrolv1.QueuingConfiguration
	)
	// These cells are numbers where the level has the setting, and text elsewhere.
	limitColumn := func(name, description string, setting func(limits) *int32) kind.Column {
		column := kind.Column{Cell: func(level kind.Object) any {
			if limited := level.(*priorityLevel).Spec.Limited; limited != nil && setting(limited) != nil {
				return int64(*setting(limited))
			}
			return kind.OrNone("")
		}}
		column.Name, column.Description = name, description
		return column.As("string")
	}
	queueColumn := func(name, description string, setting func(queuing) *int32) kind.Column {
		return limitColumn(name, description, func(l limits) *int32 {
			if l.LimitResponse.Queuing == nil {
				return nil
			}
			return setting(l.LimitResponse.Queuing)
		})
	}
	return kind.TableOf(
		kind.Cells("Type", "Whether its requests are limited.", func(level *priorityLevel) string { return string(level.Spec.Type) }),
		limitColumn("NominalConcurrencyShares", "Its share of the server.", func(l limits) *int32 { return l.NominalConcurrencyShares }),
		queueColumn("Queues", "How many queues it has.", func(q queuing) *int32 { return &q.Queues }),
		queueColumn("HandSize", "How many queues a flow may use.", func(q queuing) *int32 { return &q.HandSize }),
		queueColumn("QueueLengthLimit", "How many requests a queue holds.", func(q queuing) *int32 { return &q.QueueLengthLimit }),
	)
}
