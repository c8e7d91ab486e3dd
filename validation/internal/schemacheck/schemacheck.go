// Package schemacheck checks an object against its kind's JSON Schema, and
// words each failure as the real server does. Start at Validate.
//
// [Accepts] is the fast path of a valid object: jsonschema alone takes six times as long on a Pod (BenchmarkFastPath).
package schemacheck

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/schemas"
)

// Validate returns what is wrong with an object of a built-in kind, ordered by
// path. tree is the typed object as runtime.DefaultUnstructuredConverter gives
// it, and is not changed.
func Validate(gvk schema.GroupVersionKind, tree map[string]any) field.ErrorList {
	validator, err := schemas.Validator(gvk)
	if err != nil {
		return field.ErrorList{field.InternalError(nil, err)}
	}
	return check(validator, tree, gvk.GroupKind() == schema.GroupKind{Kind: "Secret"})
}

// Against is [Validate] for a document that is not an API object.
func Against(validator *jsonschema.Schema, tree map[string]any) field.ErrorList {
	return check(validator, tree, false)
}

func check(validator *jsonschema.Schema, tree map[string]any, secret bool) field.ErrorList {
	err := validator.Validate(tree)
	if err == nil {
		return nil
	}
	var failure *jsonschema.ValidationError
	if !errors.As(err, &failure) {
		return field.ErrorList{field.InternalError(nil, err)}
	}
	var errs field.ErrorList
	// Wording a failure costs far more than finding it, and no response lists this many.
	const mostFailures = 1000
	failures := leaves(failure)
	for _, leaf := range failures[:min(len(failures), mostFailures)] {
		at := locate(validator, tree, leaf)
		at.hidden = secret && !at.isKey && holdsSecretValues(at.path.String())
		errs = append(errs, at.errors()...)
	}
	// The library walks maps in random order.
	order := func(a, b *field.Error) int {
		if byPath := comparePaths(a.Field, b.Field); byPath != 0 {
			return byPath
		}
		return strings.Compare(a.ErrorBody(), b.ErrorBody())
	}
	slices.SortFunc(errs, order)
	return slices.CompactFunc(errs, func(a, b *field.Error) bool { return order(a, b) == 0 })
}

// holdsSecretValues includes annotations, where kubectl keeps a copy of what it applied.
func holdsSecretValues(path string) bool {
	return strings.HasPrefix(path, "data") || strings.HasPrefix(path, "stringData") || strings.HasPrefix(path, "metadata.annotations")
}

// leaves returns the failures that are reported. Those under a choice are not:
// they only say why each alternative was not the one.
func leaves(failure *jsonschema.ValidationError) []*jsonschema.ValidationError {
	isChoice := slices.ContainsFunc([]string{"/anyOf", "/oneOf", "/minContains"}, func(keyword string) bool {
		return failure.Message != "" && strings.HasSuffix(failure.KeywordLocation, keyword)
	})
	if isChoice || len(failure.Causes) == 0 {
		return []*jsonschema.ValidationError{failure}
	}
	var all []*jsonschema.ValidationError
	for _, cause := range failure.Causes {
		all = append(all, leaves(cause)...)
	}
	return all
}

// comparePaths orders paths as text, except that [2] comes before [10].
func comparePaths(a, b string) int {
	for a != "" && b != "" {
		var nameA, nameB, indexA, indexB string
		nameA, a, _ = strings.Cut(a, "[")
		nameB, b, _ = strings.Cut(b, "[")
		indexA, a, _ = strings.Cut(a, "]")
		indexB, b, _ = strings.Cut(b, "]")
		if order := cmp.Or(cmp.Compare(nameA, nameB), cmp.Compare(len(indexA), len(indexB)), cmp.Compare(indexA, indexB)); order != 0 {
			return order
		}
	}
	return cmp.Compare(a, b)
}
