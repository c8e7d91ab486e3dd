package kind

import corev1 "k8s.io/api/core/v1"

// Fill gives a field its default if it is zero.
func Fill[T comparable](field *T, value T) {
	if *field == *new(T) {
		*field = value
	}
}

// FillPointer is [Fill] for an optional field, whose zero value counts as a value.
func FillPointer[T any](field **T, value T) {
	if *field == nil {
		*field = new(value)
	}
}

// AlsoDefault adds to the defaults of a kind that has some.
func AlsoDefault[P Object](k *Kind, setDefaults func(P)) {
	first := k.Default
	k.Default = func(object Object) {
		first(object)
		setDefaults(object.(P))
	}
}

// NilIfEmpty stores an empty list as a real server gives it back. It is for fields without omitempty.
func NilIfEmpty[T any](list *[]T) {
	if len(*list) == 0 {
		*list = nil
	}
}

// RoundUp rounds each quantity up to a whole thousandth, the finest that Kubernetes keeps.
func RoundUp(resources corev1.ResourceList) {
	for name, quantity := range resources {
		quantity.RoundUp(-3)
		resources[name] = quantity
	}
}
