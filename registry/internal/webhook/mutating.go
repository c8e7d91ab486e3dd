package webhook

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/tidwall/gjson"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// Mutating returns the plugin that calls mutating webhooks, one after another.
func Mutating() kind.Plugin { return kind.Plugin{Name: "MutatingAdmissionWebhook", Mutate: mutate} }

// mutation is the progress of one write through the mutating webhooks.
type mutation struct {
	// changes counts the changes made to the object, and seen holds the count as each webhook left it.
	changes int
	seen    map[*hook]int
}

func mutate(w *kind.Write) error {
	hooks, err := hooksFor(w, storedMutating)
	if len(hooks) == 0 {
		return err
	}
	m := mutation{seen: map[*hook]int{}}
	for _, h := range hooks {
		if err := m.invoke(h, w); err != nil {
			return err
		}
	}
	if m.changes == 0 {
		return nil
	}

	// There is one more round, for the built-in plugins and for the webhooks that ask to see later changes.
	before := w.Object.DeepCopyObject()
	if err := w.Reinvoke(); err != nil {
		return err
	}
	if !equality.Semantic.DeepEqual(before, w.Object) {
		m.changes++
	}
	for _, h := range hooks {
		seen, called := m.seen[h]
		if called && seen < m.changes && *h.ReinvocationPolicy == admissionregistrationv1.IfNeededReinvocationPolicy {
			if err := m.invoke(h, w); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *mutation) invoke(h *hook, w *kind.Write) error {
	c, err := h.match(w)
	if c == nil {
		return err
	}
	defer func() { m.seen[h] = m.changes }()

	response, err := c.send()
	if err != nil {
		return c.failed(err)
	}
	if err := c.denial(response); err != nil || len(response.Patch) == 0 {
		return err
	}
	patch, err := jsonpatch.DecodePatch(response.Patch)
	if err != nil {
		return c.failed(fmt.Errorf("received undecodable patch in webhook response: %w", err))
	}
	if len(patch) == 0 {
		return nil
	}
	patched, err := c.apply(patch)
	if apierrors.IsInvalid(err) {
		return err
	}
	if err != nil {
		return apierrors.NewInternalError(err)
	}
	if err := managedfields.ValidateManagedFields(patched.GetManagedFields()); err != nil {
		patched.SetManagedFields(w.Object.GetManagedFields())
		w.Warn(fmt.Sprintf(".metadata.managedFields was in an invalid state after admission by %q, and was put back: %v", h.Name, err))
	}
	if !equality.Semantic.DeepEqual(patched, w.Object) {
		w.Object = patched
		m.changes++
	}
	return nil
}

// apply returns the write's object as a patch leaves it: pruned, defaulted and in the client's version.
func (c *call) apply(patch jsonpatch.Patch) (kind.Object, error) {
	w := c.write
	if w.Object == nil {
		return nil, fmt.Errorf("admission webhook %q attempted to modify the object, which is not supported for this operation", c.hook.Name)
	}
	text, err := json.Marshal(c.object)
	if err != nil {
		return nil, err
	}
	if text, err = patch.Apply(text); err != nil {
		return nil, err
	}
	as, body, err := c.typeAfterPatch(text)
	if err != nil {
		return nil, err
	}
	object := body.New()
	if err := kind.Decode(text, object); err != nil {
		return nil, err
	}
	if custom, ok := object.(*unstructured.Unstructured); ok {
		if _, err := as.Custom.Prune(custom); err != nil {
			return nil, err
		}
	}
	object.GetObjectKind().SetGroupVersionKind(body.GVK)
	if body.Default != nil {
		body.Default(object)
	}
	if as != nil && as != w.Kind {
		return w.Cluster.Convert(w.Context, object, as, w.Kind)
	}
	return object, nil
}

// typeAfterPatch returns the kind, which is nil for the body of a subresource, and the type of a patched object.
// A patch may turn an object into another version of its kind, but not into another kind.
func (c *call) typeAfterPatch(patched []byte) (*kind.Kind, kind.Type, error) {
	body := c.bodyType()
	isCustom := c.as != nil && c.as.Custom != nil
	gvk := schema.FromAPIVersionAndKind(gjson.GetBytes(patched, "apiVersion").Str, gjson.GetBytes(patched, "kind").Str)
	if !isCustom { // a Go type needs neither field
		gvk = cmp.Or(gvk.GroupVersion(), body.GVK.GroupVersion()).WithKind(cmp.Or(gvk.Kind, body.GVK.Kind))
	}
	switch {
	case gvk == body.GVK:
		return c.as, body, nil
	case c.as != nil && gvk.Kind == body.GVK.Kind:
		if other := c.write.Cluster.Equivalent(c.as, gvk.GroupVersion().WithResource(c.as.Plural)); other != nil {
			return other, other.Type, nil
		}
	case isCustom && gvk.Kind != "":
		return nil, body, apierrors.NewInvalid(gvk.GroupKind(), c.write.Name, field.ErrorList{
			field.Invalid(field.NewPath("kind"), gvk.Kind, "must be "+body.GVK.Kind),
		})
	}
	return nil, body, fmt.Errorf("admission webhook %q changed the object's type from %q to %q", c.hook.Name, body.GVK, gvk)
}

// bodyType describes what the webhook was shown.
func (c *call) bodyType() kind.Type {
	if c.as != nil {
		return c.as.Type
	}
	body := c.write.Kind.Subresource(c.write.Subresource).Body
	body.GVK = schema.GroupVersionKind(c.request.Kind)
	body.New = func() kind.Object {
		return reflect.New(reflect.TypeOf(c.write.Object).Elem()).Interface().(kind.Object)
	}
	return body
}
