package codec

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// ManagedFields is object.GetManagedFields, without the unstructured converter.
func ManagedFields(object metav1.Object) (entries []metav1.ManagedFieldsEntry) {
	if tree := metadataOf(object)["managedFields"]; tree == nil || !recode(&tree, &entries) || len(entries) == 0 {
		return object.GetManagedFields()
	}
	return entries
}

// SetManagedFields is object.SetManagedFields, without the unstructured converter.
func SetManagedFields(object metav1.Object, entries []metav1.ManagedFieldsEntry) {
	var tree any
	if metadata := metadataOf(object); metadata != nil && len(entries) > 0 && recode(&entries, &tree) {
		metadata["managedFields"] = tree
	} else {
		object.SetManagedFields(entries)
	}
}

// metadataOf returns nil for a typed object.
func metadataOf(object metav1.Object) (metadata map[string]any) {
	if custom, ok := object.(*unstructured.Unstructured); ok {
		metadata, _ = custom.Object["metadata"].(map[string]any)
	}
	return metadata
}

func recode(from, to any) bool {
	data, err := Marshal(from)
	return err == nil && decode(data, to, false)
}
