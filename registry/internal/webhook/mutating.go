package webhook

import (
	"encoding/json"
	"fmt"
	"reflect"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"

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
		if seen, called := m.seen[h]; called && seen < m.changes && *h.ReinvocationPolicy == admissionregistrationv1.IfNeededReinvocationPolicy {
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
	if err := c.verdict(response); err != nil || len(response.Patch) == 0 {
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
	body := c.bodyType()
	object := body.New()
	if err := kind.Decode(text, object); err != nil {
		return nil, err
	}
	if custom, ok := object.(*unstructured.Unstructured); ok {
		if _, err := c.as.Custom.Prune(custom); err != nil {
			return nil, err
		}
	}
	object.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind(c.request.Kind))
	if body.Default != nil {
		body.Default(object)
	}
	if c.converts() {
		return w.Cluster.Convert(w.Context, object, c.as, w.Kind)
	}
	return object, nil
}

// bodyType describes what the webhook was shown.
func (c *call) bodyType() kind.Type {
	if c.as != nil {
		return c.as.Type
	}
	body := c.write.Kind.Subresource(c.write.Subresource).Body
	body.New = func() kind.Object {
		return reflect.New(reflect.TypeOf(c.write.Object).Elem()).Interface().(kind.Object)
	}
	return body
}
