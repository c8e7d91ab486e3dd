package core

import (
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func configMapRules() rule.Set {
	return rule.For[*corev1.ConfigMap]{
		Object: func(c *corev1.ConfigMap) field.ErrorList {
			errs, textSize := validateKeys("data", c.Data)
			binaryErrs, binarySize := validateKeys("binaryData", c.BinaryData)
			errs = append(errs, binaryErrs...)
			for _, key := range slices.Sorted(maps.Keys(c.BinaryData)) {
				if _, ok := c.Data[key]; ok {
					errs = append(errs, field.Invalid(field.NewPath("data").Key(key), key, "duplicate of key present in binaryData"))
				}
			}
			if textSize+binarySize > corev1.MaxSecretSize {
				errs = append(errs, field.TooLong(field.NewPath(""), nil, corev1.MaxSecretSize))
			}
			return errs
		},
		Update: func(c, old *corev1.ConfigMap) field.ErrorList {
			if !ptr.Deref(old.Immutable, false) {
				return nil
			}
			return slices.Concat(
				forbidChange("immutable", !ptr.Equal(c.Immutable, old.Immutable)),
				forbidChange("data", !maps.Equal(c.Data, old.Data)),
				// As on a cluster, an empty map differs from none here.
				forbidChange("binaryData", !reflect.DeepEqual(c.BinaryData, old.BinaryData)))
		},
	}
}

// validateKeys also returns the size of the values.
func validateKeys[V string | []byte](name string, data map[string]V) (errs field.ErrorList, size int) {
	for _, key := range slices.Sorted(maps.Keys(data)) {
		errs = append(errs, rule.Invalid(field.NewPath(name).Key(key), key, validation.IsConfigMapKey(key)...)...)
		size += len(data[key])
	}
	return errs, size
}

// forbidChange refuses a change to a field of an immutable object, and quotes no value.
func forbidChange(name string, changed bool) field.ErrorList {
	if !changed {
		return nil
	}
	return field.ErrorList{field.Forbidden(field.NewPath(name), "field is immutable when `immutable` is set")}
}
