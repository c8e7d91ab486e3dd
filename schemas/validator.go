package schemas

import (
	"github.com/santhosh-tekuri/jsonschema/v5"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/schemas/internal/formats"
)

// Validator returns the compiled schema of a built-in kind. It expects a typed
// object that was encoded again, and leaves out what typed decoding guarantees.
func Validator(gvk schema.GroupVersionKind) (*jsonschema.Schema, error) {
	name, err := builtIn().NameOf(gvk)
	if err != nil {
		return nil, err
	}
	return builtIn().Rules(name)
}

// FormatProblems says why a value does not have a format of constraints/README.md, which jsonschema's own errors
// leave out. It returns nothing if the value has it.
func FormatProblems(format string, value any) []string {
	check, ok := formats.All()[format]
	if !ok {
		return []string{"has the unknown format " + format}
	}
	return check(value)
}
