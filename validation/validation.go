// Package validation validates API objects as a real server does: first against the kind's JSON Schema,
// then by the rules across fields and the rules of updates. It knows nothing of storage.
//
// Start reading at [Validate]. The rules of each kind are in the packages under internal.
package validation

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/admissionregistration"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/apiregistration"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/apps"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/authentication"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/authorization"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/autoscaling"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/batch"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/certificates"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/coordination"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/core"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/core/pods"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/discovery"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/events"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/flowcontrol"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/networking"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/node"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/policy"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rbac"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/resource"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/scheduling"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/schemacheck"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/storage"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/storagemigration"
)

// Change is a write to be validated.
type Change struct {
	// Profile is the release, with its feature gates, whose rules apply.
	Profile profile.Profile
	// Object has its defaults, its apiVersion and its kind. Of an Unstructured, only the metadata is validated.
	Object runtime.Object
	// Old is nil for a create.
	Old runtime.Object
	// Subresource is the one through which an update came, such as "status".
	Subresource string
	Namespaced  bool
	// Transient objects are requests that are not stored. Their metadata is not validated.
	Transient bool
	// DisallowPrivileged forbids privileged containers, in pods and in pod templates.
	DisallowPrivileged bool
}

// ruleSets caches the result of newRuleSets for each profile.Key.
var ruleSets sync.Map

func newRuleSets(p profile.Profile) map[reflect.Type]rule.Set {
	sets := map[reflect.Type]rule.Set{}
	for _, set := range slices.Concat(
		admissionregistration.Rules(), apiregistration.Rules(), apps.Rules(p), authentication.Rules(),
		authorization.Rules(),
		autoscaling.Rules(p), batch.Rules(p), certificates.Rules(), coordination.Rules(), core.Rules(p),
		discovery.Rules(p),
		events.Rules(), flowcontrol.Rules(), networking.Rules(p), node.Rules(), policy.Rules(),
		rbac.Rules(), resource.Rules(p), scheduling.Rules(), storage.Rules(p), storagemigration.Rules(),
	) {
		sets[set.Type()] = set
	}
	return sets
}

func rulesFor(change Change) rule.Set {
	sets, found := ruleSets.Load(change.Profile.Key())
	if !found {
		sets, _ = ruleSets.LoadOrStore(change.Profile.Key(), newRuleSets(change.Profile))
	}
	if set := sets.(map[reflect.Type]rule.Set)[reflect.TypeOf(change.Object)]; set != nil {
		return set
	}
	return rule.For[runtime.Object]{AnyFinalizer: true}
}

// Validate returns every validation error of a change.
func Validate(change Change) field.ErrorList {
	rules := rulesFor(change)
	var errs field.ErrorList
	if !change.Transient {
		errs = validateMetadata(change, rules)
	}
	errs = append(errs, validateSchema(change.Object, change.Old)...)
	errs = append(errs, rules.Validate(change.Object, change.Old, change.Subresource)...)
	errs = rules.WithoutExempt(errs, change.Object, change.Old)
	if change.DisallowPrivileged && change.Subresource != "status" {
		errs = append(errs, pods.ValidateUnprivileged(change.Object)...)
	}
	return withoutRepeats(errs)
}

// Warnings returns what a client should be told about a valid change.
func Warnings(change Change) []string {
	return rulesFor(change).Warn(change.Object, change.Old, change.Subresource)
}

func validateSchema(object, old runtime.Object) field.ErrorList {
	if _, isCustom := object.(runtime.Unstructured); isCustom {
		return nil
	}
	gvk, value := object.GetObjectKind().GroupVersionKind(), codec.Of(object)
	var before codec.Value
	if old != nil {
		before = codec.Of(old)
	}
	if schemacheck.Accepts(gvk, value, before) {
		return nil
	}
	tree, ok := value.Tree()
	if !ok {
		return field.ErrorList{field.InternalError(nil, errors.New("the object cannot be encoded as JSON"))}
	}
	return schemacheck.Validate(gvk, tree.(map[string]any))
}

// metadata spares a custom resource the conversion of its managed fields by reflection.
type metadata struct{ metav1.Object }

func (m metadata) GetManagedFields() []metav1.ManagedFieldsEntry {
	return codec.ManagedFields(m.Object)
}

func validateMetadata(change Change, rules rule.Set) field.ErrorList {
	path := field.NewPath("metadata")
	object, err := meta.Accessor(change.Object)
	if err != nil {
		return field.ErrorList{field.InternalError(path, err)}
	}
	object = metadata{object}
	nameRule, anyFinalizer := rules.Metadata()
	errs := apivalidation.ValidateObjectMetaAccessor(object, change.Namespaced, nameRule, path)
	if name := object.GetName(); len(errs) == 0 && (name == "." || name == ".." || strings.ContainsAny(name, "/%")) {
		errs = append(errs, field.Invalid(path.Child("name"), name, "must be usable as one segment of a path"))
	}
	for i, finalizer := range object.GetFinalizers() {
		if !anyFinalizer {
			errs = append(errs, rule.FinalizerDomain(path.Child("finalizers").Index(i), finalizer)...)
		}
	}
	if old, ok := change.Old.(metav1.Object); ok {
		errs = append(errs, apivalidation.ValidateObjectMetaAccessorUpdate(object, old, path)...)
	}
	return errs
}

func withoutRepeats(errs field.ErrorList) field.ErrorList {
	if len(errs) < 2 {
		return errs
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(errs, func(err *field.Error) bool {
		text := err.Error()
		repeated := seen[text]
		seen[text] = true
		return repeated
	})
}
