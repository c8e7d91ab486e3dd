package engine

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kjson "sigs.k8s.io/json"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/bounds"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/lostfields"
)

const (
	textMediaTypes    = runtime.ContentTypeJSON + ", " + runtime.ContentTypeYAML
	builtInMediaTypes = textMediaTypes + ", " + runtime.ContentTypeProtobuf
)

// form is the type of object that a request exchanges: the kind's own, a Scale, or an action's body.
type form struct {
	kind.Type
	wire   *kind.Wire
	custom *kind.Custom
	lost   *lostfields.Set
}

func formOf(k *kind.Kind) form { return form{Type: k.Type, wire: k.Wire, custom: k.Custom} }

// inRelease returns a form that knows only the fields of the call's release.
func (c *call) inRelease(f form) form {
	if f.custom == nil {
		f.lost = lostfields.For(c.engine.config.Settings.Profile, f.GoType)
	}
	return f
}

func (f form) empty() kind.Object {
	object := f.New()
	object.GetObjectKind().SetGroupVersionKind(f.GVK)
	return object
}

func (f form) setDefaults(object kind.Object) {
	if f.Default != nil {
		f.Default(object)
	}
}

// decode returns the object of a create or an update, with its defaults.
func (f form) decode(body Body, fieldValidation string, warn func(string)) (kind.Object, error) {
	var object kind.Object
	var strict []error
	var err error
	switch {
	case body.Object != nil:
		object, err = f.fromObject(body.Object)
	case body.MediaType == runtime.ContentTypeProtobuf && f.custom == nil:
		object, err = f.fromProtobuf(body.Data)
	case body.MediaType == "" || body.MediaType == runtime.ContentTypeJSON || body.MediaType == runtime.ContentTypeYAML:
		object, strict, err = f.fromText(body.Data, body.MediaType == runtime.ContentTypeYAML)
	case f.custom != nil:
		return nil, errMediaType(body.MediaType, textMediaTypes)
	default:
		return nil, errMediaType(body.MediaType, builtInMediaTypes)
	}
	if apierrors.IsInvalid(err) {
		return nil, err
	}
	if err == nil {
		err = checkStrictErrors(strict, fieldValidation, warn)
	}
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("%s in version %q cannot be handled as a %[1]s: %[3]v", f.GVK.Kind, f.GVK.Version, err))
	}
	f.lost.DropUnknown(object)
	f.setDefaults(object)
	return object, nil
}

// checkStrictErrors deals with unknown and duplicate fields as the fieldValidation option asks.
func checkStrictErrors(errs []error, fieldValidation string, warn func(string)) error {
	if len(errs) == 0 || fieldValidation == metav1.FieldValidationIgnore {
		return nil
	}
	if fieldValidation == metav1.FieldValidationStrict {
		return runtime.NewStrictDecodingError(errs)
	}
	for _, err := range errs {
		warn(err.Error())
	}
	return nil
}

func (f form) fromText(data []byte, isYAML bool) (kind.Object, []error, error) {
	data, strictYAML, err := toJSON(data, isYAML)
	if err != nil {
		return nil, nil, err
	}
	object, strict, err := f.fromJSON(data)
	return object, append(strictYAML, strict...), err
}

func (f form) fromJSON(data []byte) (object kind.Object, strict []error, err error) {
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, nil, errors.New("the body is empty")
	}
	if err := f.checkBounds(data); err != nil {
		return nil, nil, err
	}
	object = f.New()
	custom, isCustom := object.(*unstructured.Unstructured)
	if isCustom {
		strict, err = codec.Unmarshal(data, &custom.Object)
	} else {
		strict, err = f.unmarshalKnown(data, object)
	}
	if err != nil {
		return nil, nil, err
	}
	if _, err := schema.ParseGroupVersion(gjson.GetBytes(data, "apiVersion").Str); err != nil {
		return nil, nil, err
	}
	sent := object.GetObjectKind().GroupVersionKind()
	if isCustom && (sent.Kind == "" || sent.Version == "") {
		return nil, nil, errors.New("Object 'Kind' is missing, or its apiVersion is") //nolint:staticcheck // clients match on it
	}
	if isCustom && sent.Kind != f.GVK.Kind && sent.GroupVersion() == f.GVK.GroupVersion() {
		return nil, nil, apierrors.NewInvalid(sent.GroupKind(), custom.GetName(), field.ErrorList{
			field.Invalid(field.NewPath("kind"), sent.Kind, "must be "+f.GVK.Kind),
		})
	}
	if err := f.adopt(object, sent); err != nil {
		return nil, nil, err
	}
	if isCustom {
		unknown, err := f.custom.Prune(custom)
		if err != nil {
			return nil, nil, err
		}
		strict = append(strict, unknownFields(unknown)...)
	}
	return object, strict, nil
}

// unmarshalKnown decodes JSON as if the Go type had only the release's fields.
func (f form) unmarshalKnown(data []byte, object kind.Object) (strict []error, err error) {
	if f.lost.MayPrune(data) {
		var tree map[string]any
		duplicates, _ := codec.Unmarshal(data, &tree) // the second decoding reports bad JSON
		if unknown, changed := f.lost.Prune(tree); changed {
			strict = append(duplicates, unknownFields(unknown)...)
			if data, err = json.Marshal(tree); err != nil {
				return nil, err
			}
		}
	}
	more, err := codec.Unmarshal(data, object)
	return append(strict, more...), err
}

func unknownFields(paths []string) (errs []error) {
	for _, path := range paths {
		errs = append(errs, fmt.Errorf("unknown field %q", path))
	}
	return errs
}

// adopt checks what an object says it is, and fills in what it left out.
func (f form) adopt(object kind.Object, sent schema.GroupVersionKind) error {
	if sent.Kind != "" && sent.Kind != f.GVK.Kind {
		return fmt.Errorf("the kind in the data (%s) does not match the expected kind (%s)", sent.Kind, f.GVK.Kind)
	}
	if version := sent.GroupVersion(); !version.Empty() && version != f.GVK.GroupVersion() && version != f.AlsoTakes {
		return fmt.Errorf("the API version in the data (%s) does not match the expected API version (%s)", version, f.GVK.GroupVersion())
	}
	object.GetObjectKind().SetGroupVersionKind(f.GVK)
	return nil
}

// ProtobufPrefix begins the envelope of every protobuf message.
const ProtobufPrefix = "k8s\x00"

func openEnvelope(data []byte) (envelope runtime.Unknown, err error) {
	message, ok := bytes.CutPrefix(data, []byte(ProtobufPrefix))
	if !ok {
		return envelope, errors.New("the data lacks the prefix of a protobuf message")
	}
	err = envelope.Unmarshal(message)
	return envelope, err
}

// Name returns the name of the object in a body, or "" if there is none to be read.
func (b Body) Name() string {
	if b.MediaType != runtime.ContentTypeProtobuf {
		data, _, _ := toJSON(b.Data, b.MediaType == runtime.ContentTypeYAML)
		return gjson.GetBytes(data, "metadata.name").Str
	}
	var object metav1.PartialObjectMetadata // every kind has its metadata in the same field
	if envelope, err := openEnvelope(b.Data); err != nil || object.Unmarshal(envelope.Raw) != nil {
		return ""
	}
	return object.Name
}

// DeleteOptions reads the body of a delete.
func (b Body) DeleteOptions() (options metav1.DeleteOptions, err error) {
	switch b.MediaType {
	case runtime.ContentTypeProtobuf:
		var envelope runtime.Unknown
		if envelope, err = openEnvelope(b.Data); err == nil {
			options.Kind = envelope.Kind
			err = options.Unmarshal(envelope.Raw)
		}
	case "", runtime.ContentTypeJSON, runtime.ContentTypeYAML:
		var data []byte
		if data, _, err = toJSON(b.Data, b.MediaType == runtime.ContentTypeYAML); err == nil {
			err = kjson.UnmarshalCaseSensitivePreserveInts(data, &options)
		}
	default:
		return options, errMediaType(b.MediaType, builtInMediaTypes)
	}
	if err == nil && options.Kind != "" && options.Kind != "DeleteOptions" {
		err = fmt.Errorf("it is a %s", options.Kind)
	}
	if err != nil {
		return options, apierrors.NewBadRequest(fmt.Sprintf("the body cannot be handled as DeleteOptions: %v", err))
	}
	return options, nil
}

func (f form) fromProtobuf(data []byte) (kind.Object, error) {
	envelope, err := openEnvelope(data)
	if err != nil {
		return nil, err
	}
	newObject := f.New
	if f.wire != nil {
		newObject = f.wire.New
	}
	object := newObject()
	if err := f.adopt(object, envelope.GroupVersionKind()); err != nil {
		return nil, err
	}
	type message interface{ Unmarshal([]byte) error }
	if err := bounds.Protobuf(envelope.Raw, func(data []byte) error { return newObject().(message).Unmarshal(data) }); err != nil {
		return nil, err
	}
	if err := object.(message).Unmarshal(envelope.Raw); err != nil {
		return nil, err
	}
	if f.wire != nil {
		object = f.wire.From(object)
	}
	return object, nil
}

func (f form) fromObject(given runtime.Object) (object kind.Object, err error) {
	switch givenType := reflect.TypeOf(given); {
	case f.custom == nil && givenType == reflect.PointerTo(f.GoType):
		object = given.DeepCopyObject().(kind.Object)
	case f.wire != nil && givenType == reflect.TypeOf(f.wire.New()):
		object = f.wire.From(given.DeepCopyObject().(kind.Object))
	default:
		data, err := json.Marshal(given)
		if err == nil {
			object, _, err = f.fromJSON(data)
		}
		return object, err
	}
	return object, f.adopt(object, object.GetObjectKind().GroupVersionKind())
}
