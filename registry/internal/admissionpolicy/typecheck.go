package admissionpolicy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/apiserver/pkg/cel/openapi"
	openapispec "k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/utils/lru"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/expression"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/schemas"
)

// maxCheckedKinds is the limit of Kubernetes.
const maxCheckedKinds = 10

// TypeCheck returns the warnings for a policy's status: where its validations and their messages do not fit the schemas
// of the kinds that it names. Rules with wildcards are not checked.
func TypeCheck(cluster kind.Cluster, policy *registrationv1.ValidatingAdmissionPolicy) (warnings []registrationv1.ExpressionWarning) {
	s := specOf(policy)
	var scope expression.Scope
	if s.ParamKind != nil {
		if k, err := findParamKind(cluster, s.ParamKind); err == nil {
			scope.ParamsType = declTypeOf(cluster, k, "Params")
		}
	}
	var compiled []expression.Located
	problems := map[int][]string{}
	for _, k := range namedKinds(cluster, s.MatchConstraints.ResourceRules) {
		if scope.ObjectType = declTypeOf(cluster, k, ""); scope.ObjectType == nil {
			continue
		}
		compiled = s.compile(scope).Compiled
		for i, program := range compiled {
			if program.Error != nil && strings.HasPrefix(program.Path.String(), "spec.validations") {
				problems[i] = append(problems[i], fmt.Sprintf("%v: %s\n", k.GVK, program.Error.Detail))
			}
		}
	}
	for i, program := range compiled {
		if len(problems[i]) > 0 {
			warning := strings.Join(problems[i], "\n")
			warnings = append(warnings, registrationv1.ExpressionWarning{FieldRef: program.Path.String(), Warning: warning})
		}
	}
	return warnings
}

func namedKinds(cluster kind.Cluster, rules []registrationv1.NamedRuleWithOperations) (kinds []*kind.Kind) {
	for _, rule := range rules {
		for _, group := range rule.APIGroups {
			for _, version := range rule.APIVersions {
				for _, resource := range rule.Resources {
					k := cluster.Kind(schema.GroupVersionResource{Group: group, Version: version, Resource: resource})
					if k != nil && !slices.Contains(kinds, k) && len(kinds) < maxCheckedKinds {
						kinds = append(kinds, k)
					}
				}
			}
		}
	}
	slices.SortFunc(kinds, func(a, b *kind.Kind) int {
		return cmp.Or(cmp.Compare(a.GVK.Group, b.GVK.Group), cmp.Compare(a.GVK.Version, b.GVK.Version), cmp.Compare(a.GVK.Kind, b.GVK.Kind))
	})
	return kinds
}

// declTypes holds the types that were used last. A library of policies names the same few large kinds again and again.
var declTypes = sync.OnceValue(func() *lru.Cache { return lru.New(16) })

// declTypeOf returns the CEL type of a kind's published schema, or nil. The suffix keeps two uses of a kind apart.
func declTypeOf(cluster kind.Cluster, k *kind.Kind, suffix string) *apiservercel.DeclType {
	release := cluster.Settings().Profile
	key := [...]any{k, suffix, release.Key()}
	declared, found := declTypes().Get(key)
	if !found {
		declared = newDeclType(release, k, suffix)
		declTypes().Add(key, declared)
	}
	return declared.(*apiservercel.DeclType)
}

func newDeclType(release profile.Profile, k *kind.Kind, suffix string) *apiservercel.DeclType {
	endpoint := schemas.Endpoint{Resource: k.Resource(), Kind: k.GVK, ListKind: k.ListKindName(), Verbs: []string{"get"}}
	if k.Custom != nil {
		endpoint.Custom = k.Custom.Schema()
	}
	var document struct {
		Components struct{ Schemas definitions }
	}
	text, err := schemas.OpenAPIV3(release, []schemas.Endpoint{endpoint})
	if err != nil || json.Unmarshal(text, &document) != nil {
		return nil
	}
	all := document.Components.Schemas
	for _, definition := range all {
		var kinds []schema.GroupVersionKind
		if definition.Extensions.GetObject("x-kubernetes-group-version-kind", &kinds) != nil || !slices.Contains(kinds, k.GVK) {
			continue
		}
		if declared := openapi.SchemaDeclType(all.resolve(*definition, nil), true); declared != nil {
			return declared.MaybeAssignTypeName(k.GVK.Kind + suffix)
		}
	}
	return nil
}

// definitions are the named schemas of an OpenAPI document.
type definitions map[string]*openapispec.Schema

// resolve returns a schema without references. The library's resolver would link every API group's scheme.
// within names the definitions that enclose it: one that contains itself is cut short.
func (d definitions) resolve(s openapispec.Schema, within []string) *openapispec.Schema {
	if len(s.AllOf) == 1 && s.AllOf[0].Ref.GetURL() != nil {
		s = s.AllOf[0]
	}
	if s.Ref.GetURL() != nil {
		name := path.Base(s.Ref.String())
		if d[name] == nil || slices.Contains(within, name) {
			return new(openapispec.Schema).Typed("object", "")
		}
		s, within = *d[name], append(slices.Clip(within), name)
	}
	properties := s.Properties
	s.Properties = make(map[string]openapispec.Schema, len(properties))
	for name, property := range properties {
		s.Properties[name] = *d.resolve(property, within)
	}
	if s.Items != nil && s.Items.Schema != nil {
		s.Items = &openapispec.SchemaOrArray{Schema: d.resolve(*s.Items.Schema, within)}
	}
	if more := s.AdditionalProperties; more != nil && more.Schema != nil {
		s.AdditionalProperties = &openapispec.SchemaOrBool{Allows: true, Schema: d.resolve(*more.Schema, within)}
	}
	return &s
}
