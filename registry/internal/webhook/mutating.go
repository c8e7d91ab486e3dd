package webhook

import (
	"encoding/json"
	"fmt"

	"github.com/tidwall/gjson"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// Mutating returns the plugin that calls mutating webhooks, one after another.
func Mutating() kind.Plugin { return kind.Plugin{Name: "MutatingAdmissionWebhook", Mutate: mutate} }

// mutation is the progress of one write through the mutating webhooks.
type mutation struct {
	// changes counts the changes made to the object, and seen holds the count as each webhook left it.
	changes int
	seen    map[string]int
	// output is the object at the end of the first round.
	output runtime.Object
}

func mutate(w *kind.Write) error {
	hooks, err := hooksFor(w, storedMutating)
	if len(hooks) == 0 {
		return err
	}
	m, isSecondRound := kind.ReinvocationState[mutation](w), w.Reinvocation.Begun
	if m.seen == nil {
		m.seen = map[string]int{}
	}
	if isSecondRound && !equality.Semantic.DeepEqual(m.output, w.Object) {
		m.changes++
	}
	for _, h := range hooks {
		seen, called := m.seen[h.id]
		if isSecondRound && (!called || seen == m.changes || *h.ReinvocationPolicy != admissionregistrationv1.IfNeededReinvocationPolicy) {
			continue
		}
		if err := m.invoke(h, w); err != nil {
			return err
		}
	}
	if w.Reinvocation.Wanted && !isSecondRound {
		m.output = w.Object.DeepCopyObject()
	}
	return nil
}

func (m *mutation) invoke(h *hook, w *kind.Write) error {
	c, err := newCall(h, w)
	if c == nil {
		return err
	}
	defer func() { m.seen[h.id] = m.changes }()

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
	if !equality.Semantic.DeepEqual(patched, w.Object) {
		w.Object, w.Reinvocation.Wanted = patched, true
		m.changes++
	}
	return nil
}

// apply returns the write's object as a patch leaves it: pruned, defaulted and in the client's version.
func (c *call) apply(patch jsonpatch.Patch) (kind.Object, error) {
	if c.Object == nil {
		return nil, fmt.Errorf("admission webhook %q attempted to modify the object, which is not supported for this operation", c.hook.Name)
	}
	text, err := json.Marshal(c.Object)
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
	return c.Normalize(object, as, c.hook.Name)
}

// typeAfterPatch returns the kind, which is nil for the body of a subresource, and the type of a patched object.
// A patch may turn an object into another version of its kind, but not into another kind.
func (c *call) typeAfterPatch(patched []byte) (*kind.Kind, kind.Type, error) {
	body := c.Type()
	isCustom := c.As != nil && c.As.Custom != nil
	gvk := schema.FromAPIVersionAndKind(gjson.GetBytes(patched, "apiVersion").Str, gjson.GetBytes(patched, "kind").Str)
	gvk = c.KindAfterPatch(gvk)
	switch {
	case gvk == body.GVK:
		return c.As, body, nil
	case c.As != nil && gvk.Kind == body.GVK.Kind:
		if other := c.Write.Cluster.Equivalent(c.As, gvk.GroupVersion().WithResource(c.As.Plural)); other != nil {
			return other, other.Type, nil
		}
	case isCustom && gvk.Kind != "":
		return nil, body, apierrors.NewInvalid(gvk.GroupKind(), c.Write.Name, field.ErrorList{
			field.Invalid(field.NewPath("kind"), gvk.Kind, "must be "+body.GVK.Kind),
		})
	}
	return nil, body, fmt.Errorf("admission webhook %q changed the object's type from %q to %q", c.hook.Name, body.GVK, gvk)
}
