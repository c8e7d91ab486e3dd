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

// TidyMetadata passes a custom resource's metadata through ObjectMeta, as package objectmeta does. If a field is
// unknown or of the wrong type, it changes nothing and returns false.
func TidyMetadata(object *unstructured.Unstructured) bool {
	var typed metav1.ObjectMeta
	var tree any
	metadata := metadataOf(object)
	if metadata == nil || !recode(&metadata, &typed) || !recode(&typed, &tree) {
		return false
	}
	object.Object["metadata"] = tree
	return true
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
	return err == nil && decode(data, placeOf(to), false)
}
