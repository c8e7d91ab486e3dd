// Package kind is the vocabulary in which a kind is described to the engine: its names, the hooks by which it
// takes part in the one write path, its subresources, selectable fields and table.
//
// It holds no rule of any one kind. Start reading at [Kind], then [Write].
package kind

import (
	"context"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// Object is any API object: a pointer to a type of k8s.io/api, or an Unstructured.
type Object interface {
	runtime.Object
	metav1.Object
}

// PointerTo is the constraint of an [Object] that is a *T, for code that needs both types.
type PointerTo[T any] interface {
	*T
	Object
}

// Type is a kind of object as clients send it.
type Type struct {
	GVK schema.GroupVersionKind
	New func() Object
	// GoType is what New's result points to. It is nil for a custom resource.
	GoType reflect.Type
	// AlsoTakes is an older group version whose objects have the same fields.
	AlsoTakes schema.GroupVersion
	// Default fills in what a client may leave out. It runs after every decode, patch and apply.
	Default func(Object)
}

// TypeOf describes the Go type T, whose name is the kind's. setDefaults may be nil.
func TypeOf[T any, P PointerTo[T]](groupVersion schema.GroupVersion, setDefaults func(P)) Type {
	t := Type{GoType: reflect.TypeFor[T](), New: func() Object { return P(new(T)) }}
	t.GVK = groupVersion.WithKind(t.GoType.Name())
	if setDefaults != nil {
		t.Default = func(object Object) { setDefaults(object.(P)) }
	}
	return t
}

// Kind describes one resource in one group version. It is immutable and shared by all servers of a process.
// Only Type and Plural are needed.
type Kind struct {
	Type
	Plural     string
	Singular   string // by default the kind in lower case
	ListKind   string // by default the kind with "List"
	ShortNames []string
	Categories []string
	Namespaced bool
	// Deprecation is sent as a warning with every response.
	Deprecation string
	// NotActedOn is sent as a warning with every write: what a real server would do with the object, and we don't.
	NotActedOn string

	// InRelease, if set, changes a shallow copy of the kind to suit a release and its gates.
	InRelease func(*Kind, profile.Profile)

	Strategy
	Deletion     Deletion
	Subresources []Subresource
	// Fields can be selected on, beside metadata.name and metadata.namespace.
	Fields []Field
	// Table is the name and the age if it has no columns.
	Table Table

	// NoStatus is set for a release in which the kind has no status yet, though its Go type has one.
	NoStatus bool

	// View is set if the stored form is not the served one.
	View *View
	// Wire is set if the Go type is not the one that protobuf clients and controllers use.
	Wire *Wire
	// Legacy is set if the API of 2015 had fields of this kind that today's leaves empty.
	Legacy *Legacy
	// Custom is set for a custom resource.
	Custom *Custom

	// Action makes this a kind that is only created, and never stored.
	Action Action
	// Compute makes this a kind that is only read, and never stored. It returns, in list order, the objects
	// of the call's namespace, or of all if that is empty. It may leave out those that lack the call's name.
	Compute func(Call) ([]Object, error)
}

// Strategy is a kind's part in creates and updates. Every field is optional.
//
// If the kind has a "status" subresource, the engine clears the status of a new object and restores that of
// an updated one before Prepare runs.
type Strategy struct {
	// Prepare runs between mutating admission and validation, for writes to the object itself and to its
	// scale. It sets what the server owns, and may stage other keys.
	Prepare Hook
	// Validate is for a kind whose rules are not in package validation. Its errors are reported together with
	// those that package validation found in the metadata.
	Validate func(w *Write) (field.ErrorList, error)
	// AfterValidate runs on a valid object, also for subresources, for rules that need more than the object.
	// See [Write.Invalid].
	AfterValidate Hook
	// Committed runs after any change or removal is durable, and before the response is sent. Its error is logged.
	Committed Hook
	// NewGeneration, if set, makes generation start at 1 and rise when it returns true. See [SpecChanged].
	NewGeneration func(object, old Object) bool
	// KeepsStatusOnCreate leaves a new object the status that its client sent.
	KeepsStatusOnCreate bool
	// StatusKeepsGatedFields lets an update of the status set fields whose feature gate is closed.
	StatusKeepsGatedFields bool
	// CreatedByUpdate lets a PUT create the object.
	CreatedByUpdate bool
	// NeedsResourceVersion refuses an update that names no resourceVersion.
	NeedsResourceVersion bool
}

// Deletion is a kind's part in deletes. Every field is optional.
type Deletion struct {
	// GracePeriod, if set, returns the seconds that the object lingers. requested may be nil.
	GracePeriod func(object Object, requested *int64) int64
	// Begin runs on the first delete of an object, and may change w.Object, for instance to add a finalizer.
	// If it adds one, or Held holds, the engine sets only deletionTimestamp, with no grace period.
	Begin Hook
	// Held reports that something other than metadata.finalizers keeps the object.
	Held func(Object) bool
	// Release runs when w.Old is about to be removed for good, and stages the removal of what goes with it.
	Release Hook
	// OrphansByDefault is for kinds whose dependents stay unless the client says otherwise.
	OrphansByDefault bool
	// NoPolicyWarning is sent to a client that does not say what becomes of the dependents.
	NoPolicyWarning string
	// IgnoresPropagation is for kinds that never get the garbage collector's finalizers.
	IgnoresPropagation bool
	// ReturnsObject makes a completed delete return the object instead of a Status.
	ReturnsObject bool
	// NoCollection withholds deletecollection.
	NoCollection bool
}

// Field is a selectable field.
type Field struct {
	Name string
	// Paths are gjson paths into the stored object, of which the first that is not empty counts.
	// The default is Name. Custom resources are read in their served form.
	Paths []string
	// Absent is the value if no path has one.
	Absent string
	// Indexed makes lists and watches by this field cheap. One field of a resource can have it.
	Indexed bool
}

// View maps between the stored form of an object and a served one. Both functions keep the metadata,
// may be given an object without a name, and may change their argument.
type View struct {
	// Resource is what the objects are stored as. The default is the kind's own group and plural.
	Resource string
	// Serve turns stored JSON into an object of this kind. Unless ServeAll is set, the result is cached on the record,
	// which servers share: it must depend on nothing but the JSON and the kind.
	Serve func(ctx context.Context, cluster Cluster, stored []byte) (Object, error)
	// ServeAll is set if Serve may call a webhook. It serves the items of a list with one call.
	ServeAll func(ctx context.Context, cluster Cluster, stored [][]byte) ([]Object, error)
	// Store returns the object to store, with its apiVersion and kind set.
	Store func(ctx context.Context, cluster Cluster, object Object) (Object, error)
	// Keep, if set, runs on what Store returned for a write that is about to be committed. It is for a view that
	// loses detail, to put back the stored parts that the write cannot change.
	Keep func(w *Write, stored Object)
	// Unchanged, if set, reports cheaply that Serve would give the same JSON back.
	Unchanged func(stored []byte) bool
	// ValidatesStored has package validation validate the stored form of an object instead of the served one.
	ValidatesStored bool
}

// Wire maps between the kind's Go type and the upstream type, which lacks some of its fields.
type Wire struct {
	New      func() Object
	To, From func(Object) Object
	// Keep copies those fields from old if a whole-object update has left them out.
	Keep func(object, old Object)
}

// Legacy is a kind's part in a server that shows the API of 2015.
type Legacy struct {
	// Fill sets the old fields in a copy of a stored object.
	Fill func(Object)
	// Drop clears what Fill set from an object that a client sends back.
	Drop func(object, old Object)
}

// Custom is what a CustomResourceDefinition adds to a kind.
type Custom struct {
	// CRD is the CRD's key. Watches end when it no longer yields this very Kind.
	CRD storage.Key
	// Schema returns the version's openAPIV3Schema as JSON.
	Schema func() []byte
	// Types returns the merge rules of all versions.
	Types func() (managedfields.TypeConverter, error)
	// Prune drops what the schema and ObjectMeta do not know, and returns the paths of those fields.
	Prune func(*unstructured.Unstructured) (unknown []string, err error)
	// Version returns the kind of one of the CRD's versions, served or not, or nil.
	Version func(name string) *Kind
	// IsStored marks the storage version.
	IsStored bool
	// Convert changes objects of other versions into this one. It neither prunes nor defaults.
	Convert func(ctx context.Context, cluster Cluster, objects ...*unstructured.Unstructured) error
}

// Resource returns the kind's place in the API.
func (k *Kind) Resource() schema.GroupVersionResource {
	return k.GVK.GroupVersion().WithResource(k.Plural)
}

// GroupResource is how errors name the kind.
func (k *Kind) GroupResource() schema.GroupResource { return k.Resource().GroupResource() }

// Stored returns the storage resource of the kind's objects, such as "pods" or "deployments.apps".
func (k *Kind) Stored() string {
	if k.View != nil && k.View.Resource != "" {
		return k.View.Resource
	}
	return k.GroupResource().String()
}

// SingularName returns Singular or its default.
func (k *Kind) SingularName() string {
	if k.Singular != "" {
		return k.Singular
	}
	return strings.ToLower(k.GVK.Kind)
}

// ListKindName returns ListKind or its default.
func (k *Kind) ListKindName() string {
	if k.ListKind != "" {
		return k.ListKind
	}
	return k.GVK.Kind + "List"
}

// Subresource returns the subresource of that name, or nil.
func (k *Kind) Subresource(name string) *Subresource {
	if i := slices.IndexFunc(k.Subresources, func(s Subresource) bool { return s.Name == name }); i >= 0 {
		return &k.Subresources[i]
	}
	return nil
}

// SpecChanged is the usual [Strategy.NewGeneration], for Go types with a Spec field.
func SpecChanged(object, old Object) bool {
	spec := func(o Object) any { return reflect.ValueOf(o).Elem().FieldByName("Spec").Addr().Interface() }
	return !codec.Equal(spec(object), spec(old))
}

// Review returns a kind that is never stored: the response to a create is the request, filled in.
func Review[T any, P PointerTo[T]](version schema.GroupVersion, plural string, fill func(*Write, P) error) *Kind {
	return &Kind{Type: TypeOf[T, P](version, nil), Plural: plural, Action: func(w *Write) (runtime.Object, error) {
		return w.Object, fill(w, w.Object.(P))
	}}
}
