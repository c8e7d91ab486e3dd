package kind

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
