// Package apiutil answers the small questions about API objects on which validation, admission, tables and
// controllers must agree, such as whether a pod is ready. k8s.io/component-helpers has some of these, in packages
// that link every API version.
package apiutil

// Deref returns the value of an optional field, or the zero value if it is unset. Unlike ptr.Deref it needs no
// spelled-out zero, which for most API types is longer than the expression itself.
func Deref[T any](field *T) (value T) {
	if field != nil {
		return *field
	}
	return value
}
