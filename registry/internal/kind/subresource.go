package kind

import (
	"io"
	"maps"
	"net/url"
	"reflect"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Subresource is a path below an object. It has one of Part, Scale and Action, or Raw, or both Part and Raw.
type Subresource struct {
	Name string
	// Verbs are by default all that the subresource's sort can serve.
	Verbs []string
	Part  *Part
	Scale *Scale

	// Action takes a create whose body is of type Body.
	Action Action
	Body   Type

	Raw *Raw
}

// Part is a subresource that reads the whole object and writes some of it.
type Part struct {
	// Prepare takes the place of [Strategy.Prepare]. It restores from w.Old what this part may not change.
	Prepare Hook
	// Owns filters the fields that a writer of this part can come to manage. Nil lets all through.
	Owns fieldpath.Filter
}

// Status returns the usual status subresource, which changes the status and the metadata and nothing else.
// prepare may be nil, and otherwise runs afterwards, on a spec that is shared with w.Old.
// Writers do not come to manage spec, nor the further paths.
func Status(prepare Hook, unmanaged ...fieldpath.Path) Subresource {
	return Subresource{Name: "status", Part: &Part{
		Owns: fieldpath.NewExcludeSetFilter(fieldpath.NewSet(append(unmanaged, fieldpath.MakePathOrDie("spec"))...)),
		Prepare: func(w *Write) error {
			keepAllButStatus(w.Object, w.Old)
			if prepare == nil {
				return nil
			}
			return prepare(w)
		},
	}}
}

// StatusOnly returns a status subresource that, unlike [Status], also ignores changes to the metadata.
func StatusOnly() Subresource { return Status(ResetMetadata, fieldpath.MakePathOrDie("metadata")) }

// ResetMetadata is the hook of a subresource that ignores changes to labels, annotations, finalizers, owners and
// the deletion time.
func ResetMetadata(w *Write) error {
	metav1.ResetObjectMetaForStatus(w.Object, w.Old.DeepCopyObject().(Object))
	return nil
}

// keepAllButStatus makes object share the rest with old.
func keepAllButStatus(object, old Object) {
	if custom, ok := object.(*unstructured.Unstructured); ok {
		kept := &unstructured.Unstructured{Object: maps.Clone(old.(*unstructured.Unstructured).Object)}
		CopyStatus(kept, custom)
		kept.Object["metadata"] = custom.Object["metadata"]
		custom.Object = kept.Object
		return
	}
	to, from := reflect.ValueOf(object).Elem(), reflect.ValueOf(old).Elem()
	for i := range to.NumField() {
		if name := to.Type().Field(i).Name; name != "Status" && name != "ObjectMeta" && name != "TypeMeta" {
			to.Field(i).Set(from.Field(i))
		}
	}
}

// CopyStatus makes one object share another's status.
func CopyStatus(to, from Object) {
	custom, ok := to.(*unstructured.Unstructured)
	if !ok {
		reflect.ValueOf(to).Elem().FieldByName("Status").Set(reflect.ValueOf(from).Elem().FieldByName("Status"))
	} else if status, found := from.(*unstructured.Unstructured).Object["status"]; found {
		custom.Object["status"] = status
	} else {
		delete(custom.Object, "status")
	}
}

// Scale is a subresource that shows an object as an autoscaling/v1 Scale.
type Scale struct {
	// Get returns the spec and status. The engine fills in the metadata.
	Get func(Object) (autoscalingv1.ScaleSpec, autoscalingv1.ScaleStatus, error)
	Set func(object Object, replicas int32) error
	// Missing, if set, returns the path of the wanted replicas if the object lacks them.
	// It then has no Scale to read, and a write must give them.
	Missing func(Object) (path string)
	// ReplicasPaths is where each group version keeps the wanted replicas. The default is spec.replicas.
	ReplicasPaths managedfields.ResourcePathMappings
}

// ScaleOf makes the scale subresource from an object's wanted replicas, present replicas and selector.
func ScaleOf[P Object](view func(P) (wanted **int32, present int32, selector string)) Subresource {
	return Subresource{Name: "scale", Scale: &Scale{
		Get: func(object Object) (autoscalingv1.ScaleSpec, autoscalingv1.ScaleStatus, error) {
			wanted, present, selector := view(object.(P))
			return autoscalingv1.ScaleSpec{Replicas: ptr.Deref(*wanted, 0)},
				autoscalingv1.ScaleStatus{Replicas: present, Selector: selector}, nil
		},
		Set: func(object Object, replicas int32) error {
			wanted, _, _ := view(object.(P))
			*wanted = &replicas
			return nil
		},
	}}
}

// Action serves a create that stores nothing by itself. w.Object is the body, admitted and, if it has rules
// in package validation, validated. The action must honour w.DryRun. A nil response is a Status of success.
type Action func(w *Write) (runtime.Object, error)

// Raw is a subresource whose requests and responses are not API objects. Beside a Part, it serves the paths
// below the subresource, and those creates and updates that Claims picks.
type Raw struct {
	// Verbs are shown in discovery, with Kind.
	Verbs  []string
	Kind   string
	Claims func(body []byte) bool
	Serve  func(RawCall) (RawResponse, error)
	// Connect is set if the request opens a connection. It returns the options that admission sees.
	Connect func(RawCall) Object
}

// RawCall is a request to a [Raw] subresource. The object that it names exists.
type RawCall struct {
	Call
	// Verb is get, create, update, patch or delete.
	Verb string
	// Path is what follows the subresource's name, with no slash at either end.
	Path   string
	Query  url.Values
	DryRun bool
	// Body is UTF-8 text, with YAML turned into JSON.
	Body []byte
}

// RawResponse is an object of the subresource's parent kind, or else a stream.
type RawResponse struct {
	Object    Object
	MediaType string
	// Write sends the body. Each write to out reaches the client at once. Nil means no content.
	Write func(out io.Writer) error
}
