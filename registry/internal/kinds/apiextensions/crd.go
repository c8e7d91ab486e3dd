package apiextensions

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	definitionvalidation "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	schemavalidation "k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/utils/lru"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

func crdKind() *kind.Kind {
	return &kind.Kind{
		Type:       kind.TypeOf(apiextensionsv1.SchemeGroupVersion, apiextensionsv1.SetObjectDefaults_CustomResourceDefinition),
		Plural:     crdPlural,
		ShortNames: []string{"crd", "crds"},
		Categories: []string{"api-extensions"},
		Strategy: kind.Strategy{
			Prepare:              kind.Typed(recordStorageVersion),
			Validate:             validateCRD,
			Committed:            func(w *kind.Write) error { return settle(w.Context, w.Cluster, w.Name) },
			NewGeneration:        kind.SpecChanged,
			NeedsResourceVersion: true,
		},
		Deletion:     kind.Deletion{Begin: kind.Typed(beginCleanup), Release: kind.Typed(release)},
		Subresources: []kind.Subresource{crdStatus()},
		Table:        kind.CreationTable(),
		InRelease: func(k *kind.Kind, p profile.Profile) {
			if p.Enabled("CRDTableColumns") {
				k.Table = crdTable()
			}
		},
	}
}

func crdStatus() kind.Subresource { return kind.Status(nil, fieldpath.MakePathOrDie("metadata")) }

func recordStorageVersion(_ *kind.Write, d, _ *crd) error {
	// A CRD without a storage version is refused later, with all its other errors.
	if name, err := apihelpers.GetCRDStorageVersion(d); err == nil && !apihelpers.IsStoredVersion(d, name) {
		d.Status.StoredVersions = append(slices.Clip(d.Status.StoredVersions), name)
	}
	return nil
}

func validateCRD(w *kind.Write) (errs field.ErrorList, err error) {
	var warnings []string
	if d := w.Object.(*crd); w.Old == nil {
		errs, warnings, err = validateCreate(w.Context, w.Cluster.Settings().Profile, d)
		errs = append(errs, validateNotBuiltIn(w.Cluster, d)...)
	} else {
		errs, warnings, err = validateUpdate(w, d, w.Old.(*crd))
	}
	if len(errs) == 0 {
		for _, warning := range warnings {
			w.Warn(warning)
		}
	}
	return errs, err
}

// validateNotBuiltIn keeps custom objects out of the storage of a built-in kind. Every such kind has a v1.
func validateNotBuiltIn(cluster kind.Cluster, d *crd) field.ErrorList {
	plural := d.Spec.Names.Plural
	if k := cluster.Kind(schema.GroupVersionResource{Group: d.Spec.Group, Version: "v1", Resource: plural}); k != nil && k.Custom == nil {
		return field.ErrorList{field.Invalid(field.NewPath("spec", "names", "plural"), plural, "is a built-in resource of this group")}
	}
	return nil
}

// validCRDs holds the warnings of new CRDs that were found valid, by content. Validating one compiles
// its rules, and a test process installs the same ones in server after server.
var validCRDs = sync.OnceValue(func() *lru.Cache { return lru.New(1024) })

func validateCreate(ctx context.Context, p profile.Profile, d *crd) (field.ErrorList, []string, error) {
	content, err := codec.Marshal(&d.Spec)
	if err != nil {
		return nil, nil, err
	}
	approval := d.Annotations[apiextensionsv1.KubeAPIApprovedAnnotation]
	digest := sha256.Sum256(fmt.Appendf(content, "%d%q%q", p.Minor(), d.Name, approval))
	if warnings, passed := validCRDs().Get(digest); passed {
		return nil, warnings.([]string), nil
	}
	internal, err := toInternal(d)
	if err != nil {
		return nil, nil, err
	}
	errs, warnings := definitionvalidation.ValidateCustomResourceDefinition(ctx, internal), formatWarnings(p, internal)
	if len(errs) == 0 {
		errs = validateCELLibraries(p, internal, nil)
	}
	if len(errs) == 0 {
		validCRDs().Add(digest, warnings)
	}
	return errs, warnings, nil
}

func validateUpdate(w *kind.Write, d, old *crd) (field.ErrorList, []string, error) {
	if w.Subresource != "" {
		// The rules of the status need no schema, and converting them is most of the cost.
		d, old = &crd{ObjectMeta: d.ObjectMeta, Status: d.Status}, &crd{ObjectMeta: old.ObjectMeta}
	}
	internal, err := toInternal(d)
	if err != nil {
		return nil, nil, err
	}
	internalOld, err := toInternal(old)
	if err != nil {
		return nil, nil, err
	}
	if w.Subresource != "" {
		return definitionvalidation.ValidateUpdateCustomResourceDefinitionStatus(w.Context, internal, internalOld), nil, nil
	}
	p := w.Cluster.Settings().Profile
	known := formatWarnings(p, internalOld)
	warnings := slices.DeleteFunc(formatWarnings(p, internal), func(warning string) bool {
		return slices.Contains(known, warning)
	})
	errs := definitionvalidation.ValidateCustomResourceDefinitionUpdate(w.Context, internal, internalOld)
	if len(errs) == 0 && d.Generation != old.Generation {
		errs = validateCELLibraries(p, internal, internalOld)
	}
	return errs, warnings, nil
}

func toInternal(d *crd) (*apiextensions.CustomResourceDefinition, error) {
	internal := new(apiextensions.CustomResourceDefinition)
	// The conversion shares memory with its input, and then edits the result.
	err := apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(d.DeepCopy(), internal, nil)
	return internal, err
}

// formatWarnings names the formats that validation will ignore.
func formatWarnings(p profile.Profile, d *apiextensions.CustomResourceDefinition) []string {
	if !p.Enabled("CRDFormatWarnings") {
		return nil
	}
	var warnings []string
	release := compatibilityVersion(p)
	definitionvalidation.HasSchemaWith(&d.Spec, func(root *apiextensions.JSONSchemaProps) bool {
		return definitionvalidation.SchemaHas(root, func(node *apiextensions.JSONSchemaProps) bool {
			if node.Format != "" {
				for _, format := range schemavalidation.GetUnrecognizedFormats(new(spec.Schema).Typed(node.Type, node.Format), release) {
					warnings = append(warnings, fmt.Sprintf("unrecognized format %q", format))
				}
			}
			return false
		})
	})
	return warnings
}
