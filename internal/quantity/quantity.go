// Package quantity reads a quantity that stands inside other text, such as an annotation or a resource's name,
// where the limits on a body do not see it.
package quantity

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Parse is [resource.ParseQuantity], except that it refuses a number that would take very long to work with.
func Parse(text string) (resource.Quantity, error) {
	const longest, longestExponent = 100, 3
	_, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	if len(text) > longest || len(strings.TrimLeft(exponent, "+-")) > longestExponent {
		return resource.Quantity{}, resource.ErrNumeric
	}
	return resource.ParseQuantity(text)
}
