package apiutil

import "slices"

// Find returns a pointer to the first item that passes a test, or nil.
func Find[T any](items []T, test func(T) bool) *T {
	if i := slices.IndexFunc(items, test); i >= 0 {
		return &items[i]
	}
	return nil
}

// FindOrAdd is [Find] that appends a zero item if none passes, for the caller to fill in.
func FindOrAdd[T any](items *[]T, test func(T) bool) *T {
	if found := Find(*items, test); found != nil {
		return found
	}
	var added T
	*items = append(*items, added)
	return &(*items)[len(*items)-1]
}

// Filter returns the items that pass a test, in a new slice.
func Filter[T any](items []T, test func(T) bool) (passed []T) {
	for _, item := range items {
		if test(item) {
			passed = append(passed, item)
		}
	}
	return passed
}

// Without returns the items that differ from one, in a new slice.
func Without[T comparable](items []T, unwanted T) []T {
	return Filter(items, func(item T) bool { return item != unwanted })
}

// Count returns how many items pass a test, in the type that API objects count in.
func Count[T any](items []T, test func(T) bool) (n int32) {
	for _, item := range items {
		if test(item) {
			n++
		}
	}
	return n
}
