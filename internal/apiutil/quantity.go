package apiutil

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// ParseQuantity is [resource.ParseQuantity], except that it refuses a number that would take very long to work with.
// It is for a quantity inside other text, such as an annotation, which the limits on a body do not see.
func ParseQuantity(text string) (resource.Quantity, error) {
	const longest, longestExponent = 100, 3
	_, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	if len(text) > longest || len(strings.TrimLeft(exponent, "+-")) > longestExponent {
		return resource.Quantity{}, resource.ErrNumeric
	}
	return resource.ParseQuantity(text)
}
