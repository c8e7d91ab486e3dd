package apiextensions

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	schemavalidation "k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	celcommon "k8s.io/apiserver/pkg/cel/common"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// validator is a version's schema, compiled for validation.
type validator struct {
	shape *shape
	whole schemavalidation.SchemaValidator
	// status is nil if the schema has none, and expressions if it has no x-kubernetes-validations.
	status      schemavalidation.SchemaValidator
	expressions *cel.Validator
}

func (v *version) validator(p profile.Profile) (*validator, error) {
	compile, found := v.validators.Load(p.Key())
	if !found {
		once := sync.OnceValues(func() (*validator, error) { return v.compileValidator(p) })
		compile, _ = v.validators.LoadOrStore(p.Key(), once)
	}
	return compile.(func() (*validator, error))()
}

func (v *version) compileValidator(p profile.Profile) (*validator, error) {
	s, err := v.shape()
	if err != nil {
		return nil, err
	}
	parsed, err := v.parseSchema()
	if err != nil {
		return nil, err
	}
	openAPI := &spec.Schema{}
	if err := schemavalidation.ConvertJSONSchemaPropsWithPostProcess(parsed, openAPI,
		dropUnknownFormat(p)); err != nil {
		return nil, err
	}
	whole := schemavalidation.NewSchemaValidatorFromOpenAPI(openAPI)
	r := &validator{shape: s, whole: whole, expressions: cel.NewValidator(s, true, celconfig.PerCallLimit)}
	if status, declared := openAPI.Properties["status"]; declared {
		r.status = schemavalidation.NewSchemaValidatorFromOpenAPI(&status)
	}
	return r, nil
}

func (v *version) validate(w *kind.Write) (field.ErrorList, error) {
	r, err := v.validator(w.Cluster.Settings().Profile)
	if err != nil {
		return nil, err
	}
	c := change{validator: r, write: w, content: w.Object.(*unstructured.Unstructured).Object}
	if old, isUpdate := w.Old.(*unstructured.Unstructured); isUpdate {
		c.old = old.Object
		c.pairs = celcommon.NewCorrelatedObject(c.content, c.old, &model.Structural{Structural: r.shape})
	}
	statusOnly := w.Subresource == "status"
	errs := slices.Concat(withoutDuplicateRangeErrors(c.validateSchema(statusOnly)), v.validateScale(c.content, statusOnly))
	if !statusOnly {
		errs = append(errs, objectmeta.Validate(w.Context, nil, c.content, r.shape, false)...)
	}
	errs = append(errs, c.validateLists()...)
	return append(errs, c.validateCEL(errs)...), nil
}

// change is one write being validated.
type change struct {
	*validator
	write        *kind.Write
	content, old map[string]any
	// pairs matches new values with old ones, so that a value which has not changed escapes a rule that has.
	// Like old, it is nil for a create.
	pairs *celcommon.CorrelatedObject
}

func (c change) validateSchema(statusOnly bool) field.ErrorList {
	if c.old == nil {
		return schemavalidation.ValidateCustomResource(nil, c.content, c.whole)
	}
	if !statusOnly {
		return schemavalidation.ValidateCustomResourceUpdate(nil, c.content, c.old, c.whole, schemavalidation.WithRatcheting(c.pairs))
	}
	status, present := c.content["status"]
	if !present {
		return nil
	}
	return schemavalidation.ValidateCustomResourceUpdate(field.NewPath("status"), status, c.old["status"], c.status,
		schemavalidation.WithRatcheting(c.pairs.Key("status")))
}

// withoutDuplicateRangeErrors drops the second, pathless error that the library reports for a fraction where an integer belongs.
func withoutDuplicateRangeErrors(errs field.ErrorList) field.ErrorList {
	mistyped := map[string]bool{}
	for _, err := range errs {
		mistyped[err.Field] = mistyped[err.Field] || err.Type == field.ErrorTypeTypeInvalid
	}
	return slices.DeleteFunc(errs, func(err *field.Error) bool {
		text, isRange := strings.CutPrefix(err.Detail, "Checked value must be of type")
		_, path, _ := strings.Cut(text, " in ")
		return isRange && (mistyped[path] || mistyped["status."+path])
	})
}

// validateLists finds repeats in sets and keyed lists. An object that already had some may keep them.
func (c change) validateLists() field.ErrorList {
	errs := listtype.ValidateListSetsAndMaps(nil, c.shape, c.content)
	if len(errs) > 0 && c.old != nil && len(listtype.ValidateListSetsAndMaps(nil, c.shape, c.old)) > 0 {
		return nil
	}
	return errs
}

func (c change) validateCEL(earlier field.ErrorList) field.ErrorList {
	if c.expressions == nil {
		return nil
	}
	if slices.ContainsFunc(earlier, voidsCostEstimates) {
		return field.ErrorList{field.Invalid(nil, nil,
			"some validation rules were not checked because the object was invalid; correct the existing errors to complete validation")}
	}
	var old any // must be an untyped nil for a create
	var options []cel.Option
	if c.old != nil {
		old, options = c.old, []cel.Option{cel.WithRatcheting(c.pairs)}
	}
	errs, _ := c.expressions.Validate(c.write.Context, nil, c.shape, c.content, old, celconfig.RuntimeCELCostBudget, options...)
	return errs
}

// voidsCostEstimates picks the errors after which a value may lack the type or bounds that its rules were compiled for.
func voidsCostEstimates(err *field.Error) bool {
	return slices.Contains([]field.ErrorType{
		field.ErrorTypeTypeInvalid, field.ErrorTypeRequired, field.ErrorTypeNotSupported, field.ErrorTypeTooLong, field.ErrorTypeTooMany,
	}, err.Type)
}

// warnOfBareFinalizers warns of new finalizers that a built-in kind would refuse.
func warnOfBareFinalizers(w *kind.Write) error {
	exempt := []string{"kubernetes", metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents}
	if w.Old != nil {
		exempt = append(exempt, w.Old.GetFinalizers()...)
	}
	for _, name := range w.Object.GetFinalizers() {
		if strings.Contains(name, "/") || slices.Contains(exempt, name) {
			continue
		}
		advice := "prefer a domain-qualified finalizer name"
		if strings.Contains(name, ".") {
			advice += " including a path (/)"
		}
		w.Warn(fmt.Sprintf("metadata.finalizers: %q: %s to avoid accidental conflicts with other finalizer writers", name, advice))
	}
	return nil
}
