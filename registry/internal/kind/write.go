package kind

import (
	"context"

	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/storage"
)

// Call is who asks what of which object.
type Call struct {
	Context context.Context
	Cluster Cluster
	Kind    *Kind
	// Name is empty for a collection, and for a create until a name has been generated.
	Subresource, Namespace, Name string
	// OfCollection marks the delete of one object among many, whose request named none.
	OfCollection bool
	User         authenticationv1.UserInfo
	// Warn sends the client a warning. It is never nil, and repeats are dropped.
	Warn func(string)
}

// Key returns where the call's object is stored.
func (c Call) Key() storage.Key {
	return storage.Key{Resource: c.Kind.Stored(), Namespace: c.Namespace, Name: c.Name}
}

// The operations of a [Write].
const (
	Create = admissionv1.Create
	Update = admissionv1.Update
	Delete = admissionv1.Delete
	// Connect is seen by validating webhooks and policies alone. See [Raw.Connect].
	Connect = admissionv1.Connect
)

// Write is one attempt at a change. If a key that it expects has changed by the time it commits,
// the engine starts a new attempt, so hooks must be repeatable and leave their effects to what they stage.
type Write struct {
	Call
	Operation admissionv1.Operation
	// Object may be changed or replaced until it is validated. Admission of a delete has none.
	// For a scale or an action, admission sees the Scale or the body.
	Object Object
	// Old is nil for a create, and must not be changed.
	Old    Object
	DryRun bool
	// Options are the CreateOptions, UpdateOptions or DeleteOptions.
	Options runtime.Object

	// Txn holds what is staged beside the object.
	Txn storage.Txn
	// Undo runs if the attempt is not committed, for the rare effect that cannot be staged.
	Undo []func()
	// Done runs last, whatever the outcome.
	Done []func()
	// Reinvocation is for mutating admission.
	Reinvocation Reinvocation
}

// Reinvocation is the second and last round of the mutating plugins, in which they see each other's changes.
type Reinvocation struct {
	// Wanted is set by a webhook or a policy that changes the object. Begun is set during the second round.
	Wanted, Begun bool
	states        []any
}

// ReinvocationState returns the T that a plugin keeps from one round to the next.
func ReinvocationState[T any](w *Write) *T {
	for _, state := range w.Reinvocation.states {
		if own, ok := state.(*T); ok {
			return own
		}
	}
	own := new(T)
	w.Reinvocation.states = append(w.Reinvocation.states, own)
	return own
}

// Hook is a step of the write path. An error that is not an API status becomes a 500.
type Hook func(w *Write) error

// Typed makes a hook for objects of one Go type, and skips writes of other types.
// old is nil for a create, and object for the admission of a delete.
func Typed[P Object](hook func(w *Write, object, old P) error) Hook {
	return func(w *Write) error {
		object, isNew := w.Object.(P)
		old, isOld := w.Old.(P)
		if !isNew && !isOld {
			return nil
		}
		return hook(w, object, old)
	}
}

// Expect makes the commit depend on a key being at a revision. Zero means absent.
func (w *Write) Expect(key storage.Key, revision int64) {
	if w.Txn.Expect == nil {
		w.Txn.Expect = map[storage.Key]int64{}
	}
	w.Txn.Expect[key] = revision
}

// Stage writes a key in the same transaction as the object. A nil value deletes it.
func (w *Write) Stage(key storage.Key, value []byte) {
	if w.Txn.Write == nil {
		w.Txn.Write = map[storage.Key][]byte{}
	}
	w.Txn.Write[key] = value
}

// StageObject writes a changed copy of an object from [Get] or [List], provided that it is still current.
// A transaction holds at most one object of each resource.
func (w *Write) StageObject(resource string, object Object) error {
	value, err := Encode(object)
	if err != nil {
		return err
	}
	w.Expect(KeyOf(resource, object), RevisionOf(object))
	w.Stage(KeyOf(resource, object), value)
	return nil
}

// Invalid returns the 422 for these errors of the object, or nil if there are none.
func (w *Write) Invalid(errs ...*field.Error) error {
	if len(errs) == 0 {
		return nil
	}
	// The library takes quadratic time to word them.
	const maxErrs = 200
	if len(errs) > maxErrs {
		errs = append(errs[:maxErrs:maxErrs], field.TooMany(field.NewPath("(errors to report)"), len(errs), maxErrs))
	}
	named := w.Object.GetObjectKind().GroupVersionKind().GroupKind()
	if w.Kind.View != nil && named == w.Kind.GVK.GroupKind() {
		// Kubernetes names the group that the object is stored in.
		named.Group = schema.ParseGroupResource(w.Kind.Stored()).Group
	}
	return apierrors.NewInvalid(named, w.Object.GetName(), errs)
}

// Forbidden returns the 403 with which admission refuses the write.
func (w *Write) Forbidden(cause error) error {
	name := w.Name
	if name == "" && w.Object != nil {
		name = w.Object.GetGenerateName()
	}
	return apierrors.NewForbidden(w.Kind.GroupResource(), name, cause)
}

// Plugin is an admission plugin. It sees every create, update and delete, of subresources too.
type Plugin struct {
	// Name is the one that kube-apiserver's admission flags use.
	Name             string
	Mutate, Validate Hook
	// Connects says that Validate also sees the operation Connect.
	Connects bool
}
