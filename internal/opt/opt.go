// Package opt reads the optional fields of API objects, which are pointers. For a default other than zero, use ptr.Deref.
package opt

// Value returns a field's value, or the zero value if it is not set.
func Value[T any](field *T) (value T) {
	if field != nil {
		return *field
	}
	return value
}

// Is reports whether a field is set to a value.
func Is[T comparable](field *T, value T) bool { return field != nil && *field == value }
