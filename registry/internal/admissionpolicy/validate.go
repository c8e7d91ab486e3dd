package admissionpolicy

import (
	"cmp"
	"fmt"
	"reflect"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/expression"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// Validate returns those validation errors of a policy or a binding that depend on the cluster: expressions that its
// release cannot compile, and parameters that the user may not read, since a denial could quote them.
func Validate(w *kind.Write) (field.ErrorList, error) {
	switch w.Object.(type) {
	case *registrationv1.ValidatingAdmissionPolicyBinding:
		return authorizeParamRef(w, validatingSource()), nil
	case *registrationv1.MutatingAdmissionPolicyBinding:
		return authorizeParamRef(w, mutatingSource()), nil
	}
	errs := expression.Validate(w, func(object kind.Object, scope expression.Scope) []expression.Located {
		return specOf(object).compile(scope).Compiled
	})
	if len(errs) > 0 {
		return errs, nil
	}
	return authorizeParamKind(w), nil
}

func authorizeParamKind(w *kind.Write) field.ErrorList {
	named := specOf(w.Object).ParamKind
	if named == nil || w.Old != nil && reflect.DeepEqual(named, specOf(w.Old).ParamKind) {
		return nil
	}
	access := readAccess(w, named)
	access.Namespace, access.Name = "*", "*"
	if w.Cluster.Authorize(access) == nil {
		return nil
	}
	return field.ErrorList{field.Forbidden(field.NewPath("spec", "paramKind"), fmt.Sprintf(
		`user %s must have "get" permission on all objects of the referenced paramKind (kind=%s, apiVersion=%s)`,
		w.User.Username, named.Kind, named.APIVersion))}
}

func authorizeParamRef(w *kind.Write, stored source) field.ErrorList {
	b := newBinding(w.Object)
	if b.ParamRef == nil {
		return nil
	}
	if w.Old != nil {
		if old := newBinding(w.Old); old.PolicyName == b.PolicyName && reflect.DeepEqual(old.ParamRef, b.ParamRef) {
			return nil
		}
	}
	var named *registrationv1.ParamKind
	if record := w.Cluster.Store().Get(storage.Key{Resource: stored.policies, Name: b.PolicyName}); record != nil {
		named = specOf(stored.decodePolicy(record)).ParamKind
	}
	access := readAccess(w, named)
	access.Namespace, access.Name = b.ParamRef.Namespace, b.ParamRef.Name
	if access.Name == "" {
		access.Verb = "list"
	}
	if w.Cluster.Authorize(access) == nil {
		return nil
	}
	return field.ErrorList{field.Forbidden(field.NewPath("spec", "paramRef"), fmt.Sprintf(
		`user %s does not have %q permission on the object referenced by paramRef`, w.User.Username, access.Verb))}
}

// readAccess asks for any group or resource where it is not yet known which one is meant.
func readAccess(w *kind.Write, named *registrationv1.ParamKind) kind.Access {
	access := kind.Access{User: w.User, Verb: "get", Group: "*", Resource: "*"}
	if named != nil {
		gvk := schema.FromAPIVersionAndKind(named.APIVersion, named.Kind)
		access.Group = gvk.Group
		access.Resource = cmp.Or(w.Cluster.KindFor(gvk), &kind.Kind{Plural: "*"}).Plural
	}
	return access
}
