// Package groups describes the kinds of the named API groups that are not about workloads or access reviews:
// their names, defaults, strategies and tables, a file to a group. Their rules are in package validation.
//
// Start reading at [Group].
package groups

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// Group returns this package's kinds.
func Group() kind.Group {
	return kind.Group{
		Kinds: slices.Concat(
			admissionKinds(), aggregationKinds(), certificateKinds(), coordinationKinds(), discoveryKinds(),
			flowControlKinds(), migrationKinds(), networkingKinds(), nodeKinds(), rbacKinds(), resourceKinds(),
			schedulingKinds(), storageKinds(),
		),
		Seed: seedPriorityClasses,
	}
}

// extensionCategory lets "kubectl get api-extensions" list what changes the API's behaviour.
const extensionCategory = "api-extensions"

// statusAlone is a status subresource that, unlike most, ignores changes to the metadata.
func statusAlone() []kind.Subresource {
	return []kind.Subresource{kind.Status(func(w *kind.Write) error {
		metav1.ResetObjectMetaForStatus(w.Object, w.Old.DeepCopyObject().(kind.Object))
		return nil
	}, fieldpath.MakePathOrDie("metadata"))}
}

// nullIfEmpty stores an empty list as a real server gives it back. It is for fields without omitempty.
func nullIfEmpty[T any](list *[]T) {
	if len(*list) == 0 {
		*list = nil
	}
}

// orUnset returns the text, or kubectl's other mark for an empty cell, beside that of [kind.OrNone].
func orUnset(text string) string { return cmp.Or(text, "<unset>") }
