package apiextensions

import (
	"maps"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	definitionvalidation "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	schemavalidation "k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/expression"
)

// compatibilityVersion is the release whose CEL libraries and formats a new CRD may use: the one before the
// profile's, so that a cluster can be rolled back.
func compatibilityVersion(p profile.Profile) *utilversion.Version {
	return utilversion.MajorMinor(1, uint(p.Minor()-1))
}

// dropUnknownFormat returns a function that clears a schema's format unless the release checks it.
func dropUnknownFormat(p profile.Profile) schemavalidation.PostProcessFunc {
	dropUnlisted := schemavalidation.StripUnsupportedFormatsPostProcessorForVersion(compatibilityVersion(p))
	return func(s *spec.Schema) error {
		if (s.Type.Contains("integer") || s.Type.Contains("number")) && !p.Enabled("CRDNumberFormats") {
			s.Format = ""
		}
		return dropUnlisted(s)
	}
}

// validateCELLibraries refuses the rules of a valid CRD that need a later release than the profile's. The library's
// validation cannot: it takes its release from a global. Expressions that old has, which may be nil, are let be.
func validateCELLibraries(p profile.Profile, d, old *apiextensions.CustomResourceDefinition) field.ErrorList {
	release := compatibilityVersion(p)
	if release.AtLeast(environment.DefaultCompatibilityVersion()) {
		return nil
	}
	c := libraryCheck{libraries: expression.Libraries(p.Minor()), stored: map[string]bool{"": true}}
	if old != nil {
		definitionvalidation.HasSchemaWith(&old.Spec, func(root *apiextensions.JSONSchemaProps) bool {
			return definitionvalidation.SchemaHas(root, func(node *apiextensions.JSONSchemaProps) bool {
				for _, rule := range node.XValidations {
					c.stored[rule.Rule], c.stored[rule.MessageExpression] = true, true
				}
				return false
			})
		})
	}
	c.root(d.Spec.Validation, field.NewPath("spec", "validation"))
	for i, v := range d.Spec.Versions {
		c.root(v.Schema, field.NewPath("spec", "versions").Index(i).Child("schema"))
	}
	return c.errs
}

type libraryCheck struct {
	libraries *environment.EnvSet
	stored    map[string]bool
	errs      field.ErrorList
}

func (c *libraryCheck) root(validation *apiextensions.CustomResourceValidation, path *field.Path) {
	if validation == nil || validation.OpenAPIV3Schema == nil {
		return
	}
	// A valid CRD's schema is structural.
	if s, err := structuralschema.NewStructural(validation.OpenAPIV3Schema); err == nil {
		c.node(s, true, path.Child("openAPIV3Schema"))
	}
}

func (c *libraryCheck) node(s *shape, isRoot bool, path *field.Path) {
	if s == nil {
		return
	}
	if len(s.XValidations) > 0 {
		c.rules(s, isRoot, path.Child("x-kubernetes-validations"))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		c.node(new(s.Properties[name]), false, path.Child("properties").Key(name))
	}
	c.node(s.Items, false, path.Child("items"))
	if s.AdditionalProperties != nil {
		c.node(s.AdditionalProperties.Structural, false, path.Child("additionalProperties"))
	}
}

func (c *libraryCheck) rules(s *shape, isRoot bool, path *field.Path) {
	declared := model.SchemaDeclType(s, isRoot || s.XEmbeddedResource)
	results, err := cel.Compile(s, declared, celconfig.PerCallLimit, c.libraries, cel.NewExpressionsEnvLoader())
	if err != nil {
		c.errs = append(c.errs, field.InternalError(path, err))
	}
	for i, result := range results {
		rule := s.XValidations[i]
		if result.Error != nil && !c.stored[rule.Rule] {
			c.errs = append(c.errs, field.Invalid(path.Index(i).Child("rule"), rule.Rule, result.Error.Detail))
		}
		if failure := result.MessageExpressionError; failure != nil && !c.stored[rule.MessageExpression] {
			c.errs = append(c.errs, field.Invalid(path.Index(i).Child("messageExpression"), rule.MessageExpression,
				failure.Detail))
		}
	}
}
