package rule

import "k8s.io/apimachinery/pkg/util/validation/field"

// Spec returns the path of an object's spec, or of a field below it.
func Spec(names ...string) *field.Path { return field.NewPath("spec", names...) }

// Status returns the path of an object's status, or of a field below it.
func Status(names ...string) *field.Path { return field.NewPath("status", names...) }

// Annotations returns the path of an object's annotations.
func Annotations() *field.Path { return field.NewPath("metadata", "annotations") }
