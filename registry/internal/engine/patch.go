package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/mergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kjson "sigs.k8s.io/json"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/bounds"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/strategic"
)

const (
	maxPatchOperations = 10_000
	// The library, which gets the strategic merge patches that the fast path declines, takes quadratic time over a list.
	maxMergedItems = 5_000
)

// The library offers this limit only as a global, and has none by default. Its next major version takes
// an option, but validates some patches differently from a real server.
func init() { jsonpatch.AccumulatedCopySizeLimit = bounds.MaxBytes }

// Patch changes an object by a patch whose type is the body's media type. An apply may also create it.
func (e *Engine) Patch(ctx context.Context, request Request, body Body, options metav1.PatchOptions) (Response, error) {
	c, err := e.begin(ctx, request, "patch")
	if err != nil {
		return Response{}, err
	}
	if response, served, err := c.serveRaw("patch", body, options.DryRun...); served {
		return response, err
	}
	accepted := []string{string(types.JSONPatchType), string(types.MergePatchType), string(types.ApplyYAMLPatchType)}
	if c.Kind.Custom == nil {
		accepted = append(accepted, string(types.StrategicMergePatchType))
	}
	if !slices.Contains(accepted, body.MediaType) {
		return Response{}, errMediaType(body.MediaType, strings.Join(accepted, ", "))
	}
	patchType := types.PatchType(body.MediaType)
	if err := errOptions("PatchOptions", metavalidation.ValidatePatchOptions(&options, patchType)); err != nil {
		return Response{}, err
	}
	c.applying = patchType == types.ApplyYAMLPatchType
	patch, strict, err := toJSON(body.Data, c.applying)
	if err != nil {
		return Response{}, apierrors.NewBadRequest(err.Error())
	}

	updateOptions := metav1.UpdateOptions{
		DryRun: options.DryRun, FieldManager: options.FieldManager, FieldValidation: options.FieldValidation,
	}
	return c.update(updateOptions, func(w *kind.Write, f form, current Object) (object kind.Object, err error) {
		if c.applying {
			object, err = c.apply(w.Old, f, patch, strict, options)
		} else if w.Old == nil {
			err = c.errNotFound()
		} else if object, err = c.patch(current, f, patchType, patch, options.FieldValidation); err == nil {
			c.dropLegacyFields(object, w.Old)
			object = c.fieldManager(f).track(w.Old, object, options.FieldManager)
		}
		if err != nil {
			return nil, err
		}
		return object, c.checkIdentity(object)
	})
}

func (c *call) apply(old kind.Object, f form, patch []byte, strict []error, options metav1.PatchOptions) (kind.Object, error) {
	if old == nil && c.sub != nil {
		return nil, c.errNotFound()
	}
	if err := f.checkBounds(patch); err != nil {
		return nil, errPatchSyntax(err)
	}
	applied := &unstructured.Unstructured{}
	duplicates, err := codec.Unmarshal(patch, &applied.Object)
	if err == nil {
		err = checkStrictErrors(append(duplicates, strict...), options.FieldValidation, c.Warn)
	}
	if err != nil {
		return nil, errPatchSyntax(err)
	}
	if unknown, _ := f.lost.Prune(applied.Object); len(unknown) > 0 {
		return nil, fmt.Errorf("failed to create typed patch object (%s/%s; %s): .%s: field not declared in schema",
			applied.GetNamespace(), applied.GetName(), f.GVK, unknown[0])
	}
	live := old
	if old == nil {
		live = f.empty()
	}
	object, err := c.fieldManager(f).apply(live, applied, options.FieldManager, options.Force != nil && *options.Force)
	if err != nil {
		return nil, withoutValues(err)
	}
	if old != nil {
		c.dropLegacyFields(object, old)
	} else if object.GetUID() != "" {
		return nil, c.errConflict("uid mismatch: the provided object specified UID %s, and no existing object was found", object.GetUID())
	}
	return object, nil
}

func (c *call) patch(current Object, f form, patchType types.PatchType, patch []byte, fieldValidation string) (kind.Object, error) {
	var patched []byte
	var inPatch []error
	err := bounds.JSON(patch, nil)
	if err != nil {
		return nil, errPatchSyntax(err)
	}
	if original := current.AppendJSON(nil); patchType == types.JSONPatchType {
		patched, inPatch, err = applyJSONPatch(original, patch)
	} else {
		patched, inPatch, err = applyMergePatch(original, patch, patchType, f)
	}
	if err != nil {
		return nil, err
	}
	object, strict, err := f.fromJSON(patched)
	if apierrors.IsInvalid(err) {
		return nil, err
	}
	if err == nil {
		err = checkStrictErrors(append(inPatch, strict...), fieldValidation, c.Warn)
	}
	if err != nil {
		// The patched object is left out of the message: it may be a Secret.
		return nil, apierrors.NewInvalid(schema.GroupKind{}, "", field.ErrorList{
			field.Invalid(field.NewPath("patch"), field.OmitValueType{}, err.Error()),
		})
	}
	f.setDefaults(object)
	return object, nil
}

func applyJSONPatch(original, patch []byte) (patched []byte, strict []error, err error) {
	operations, err := jsonpatch.DecodePatch(patch)
	if err != nil {
		return nil, nil, errPatchSyntax(err)
	}
	if len(operations) > maxPatchOperations {
		return nil, nil, apierrors.NewRequestEntityTooLargeError(
			fmt.Sprintf("The allowed maximum operations in a JSON patch is %d, got %d", maxPatchOperations, len(operations)))
	}
	if patched, err = operations.Apply(original); err != nil {
		return nil, nil, errUnappliable(err)
	}
	var known []struct {
		Op    any `json:"op"`
		Path  any `json:"path"`
		From  any `json:"from"`
		Value any `json:"value"`
	}
	strict, err = kjson.UnmarshalStrict(patch, &known)
	return patched, strict, err
}

func applyMergePatch(original, patch []byte, patchType types.PatchType, f form) (patched []byte, duplicates []error, err error) {
	var changes map[string]any
	if duplicates, err = codec.Unmarshal(patch, &changes); err != nil {
		return nil, nil, errPatchSyntax(err)
	}
	if patchType == types.MergePatchType {
		if patched, err = jsonpatch.MergePatch(original, patch); err != nil {
			return nil, nil, apierrors.NewBadRequest(err.Error())
		}
		return patched, duplicates, nil
	}

	patched, ok := strategic.Patch(original, changes, reflect.PointerTo(f.GoType))
	if !ok {
		patched, err = applyUnusualStrategicPatch(original, patch, changes, f)
	}
	return patched, duplicates, err
}

func applyUnusualStrategicPatch(original, patch []byte, changes map[string]any, f form) (patched []byte, err error) {
	if inPatch := bounds.LongestList(patch); inPatch > 0 && max(inPatch, bounds.LongestList(original)) > maxMergedItems {
		return nil, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("a strategic merge patch that is faulty, or meets a repeated "+
			"list key, cannot change lists where one has more than %d items; use another type of patch", maxMergedItems))
	}
	var tree map[string]any
	if err := kjson.UnmarshalCaseSensitivePreserveInts(original, &tree); err != nil {
		return nil, err
	}
	defer func() {
		if recover() != nil { // as the library does on these
			err = errPatchSyntax(errors.New("it has a null for a list item, or an object or a list for a key"))
		}
	}()
	if tree, err = strategicpatch.StrategicMergeMapPatch(tree, changes, f.New()); err != nil {
		return nil, strategicPatchError(err)
	}
	return json.Marshal(tree)
}

func strategicPatchError(err error) error {
	isOneOf := func(sorts ...error) bool {
		return slices.ContainsFunc(sorts, func(sort error) bool { return errors.Is(err, sort) })
	}
	switch {
	case isOneOf(mergepatch.ErrNoListOfLists, mergepatch.ErrPatchContentNotMatchRetainKeys):
		return errUnappliable(err)
	case isOneOf(mergepatch.ErrBadJSONDoc, mergepatch.ErrBadPatchFormatForPrimitiveList, mergepatch.ErrBadPatchFormatForRetainKeys,
		mergepatch.ErrBadPatchFormatForSetElementOrderList, mergepatch.ErrUnsupportedStrategicMergePatchFormat):
		return apierrors.NewBadRequest(err.Error())
	default:
		return err
	}
}

func errPatchSyntax(cause error) error {
	return apierrors.NewBadRequest(fmt.Sprintf("error decoding patch: %v", cause))
}

func errUnappliable(cause error) error {
	return statusError(http.StatusUnprocessableEntity, metav1.StatusReasonInvalid,
		"the server rejected our request due to an error in our request: %v", cause)
}
