package engine

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/validation"
)

// plugins returns the admission plugins that see this call.
func (c *call) plugins() []kind.Plugin {
	switch disabled := c.request.DisabledAdmission; {
	case c.unadmitted:
		return nil
	case len(disabled) == 0:
		return c.engine.config.Plugins
	default:
		return slices.DeleteFunc(slices.Clone(c.engine.config.Plugins), func(p kind.Plugin) bool { return slices.Contains(disabled, p.Name) })
	}
}

// mutate runs mutating admission.
func (c *call) mutate(w *kind.Write) error {
	if err := mutateBy(c.plugins(), w); err != nil {
		return err
	}
	if w.Object != nil {
		dropRepeatedOwners(w)
	}
	return nil
}

func mutateBy(plugins []kind.Plugin, w *kind.Write) error {
	for _, plugin := range plugins {
		if err := run(plugin.Mutate, w); err != nil {
			return err
		}
	}
	if !w.Reinvocation.Wanted || w.Reinvocation.Begun {
		return nil
	}
	w.Reinvocation.Begun = true
	return mutateBy(plugins, w)
}

// admit runs validating admission.
func (c *call) admit(w *kind.Write) error {
	for _, plugin := range c.plugins() {
		if w.Operation == kind.Connect && !plugin.Connects {
			continue
		}
		if err := run(plugin.Validate, w); err != nil {
			return err
		}
	}
	if c.Context.Err() != nil {
		return apierrors.NewTimeoutError("the request ended before the write was made", 0)
	}
	return nil
}

// validate validates the finished object: by package validation, by its kind, and by validating admission.
func (c *call) validate(w *kind.Write) error {
	settings := &c.engine.config.Settings
	change := validation.Change{
		Profile: settings.Profile, Object: w.Object, Namespaced: c.Kind.Namespaced,
		DisallowPrivileged: settings.DisallowPrivileged,
	}
	if w.Old != nil {
		change.Old = w.Old
	}
	if c.sub != nil && c.sub.Part != nil {
		change.Subresource = c.Subresource
	}
	if c.Kind.View != nil && c.Kind.View.ValidatesStored {
		for _, object := range []*runtime.Object{&change.Object, &change.Old} {
			if *object != nil {
				stored, err := c.engine.storedForm(c.Context, c.Kind, (*object).(kind.Object))
				if err != nil {
					return err
				}
				*object = stored
			}
		}
	}
	errs := validation.Validate(change)
	if c.Kind.Validate != nil {
		more, err := c.Kind.Validate(w)
		if err != nil {
			return err
		}
		// A schema may have been tightened since a server took the object.
		if _, isCustom := w.Object.(runtime.Unstructured); isCustom && c.restored != nil && len(more) > 0 {
			c.Warn("a dumped " + w.Object.GetObjectKind().GroupVersionKind().Kind + " breaks its CRD's schema, and is kept as it is")
			more = nil
		}
		errs = append(errs, slices.DeleteFunc(more, func(err *field.Error) bool {
			return slices.ContainsFunc(errs, func(known *field.Error) bool { return known.Field == err.Field && known.Detail == err.Detail })
		})...)
	}
	if err := w.Invalid(errs...); err != nil {
		return err
	}
	if err := run(c.Kind.AfterValidate, w); err != nil {
		return err
	}
	for _, warning := range validation.Warnings(change) {
		c.Warn(warning)
	}
	if c.Kind.NotActedOn != "" {
		c.Warn(c.Kind.NotActedOn)
	}
	return c.admit(w)
}

// dropRepeatedOwners removes owner references that are exact repeats, with a warning.
func dropRepeatedOwners(w *kind.Write) {
	owners := w.Object.GetOwnerReferences()
	if len(owners) < 2 {
		return
	}
	seen := map[types.UID]metav1.OwnerReference{}
	distinct := slices.DeleteFunc(slices.Clone(owners), func(owner metav1.OwnerReference) bool {
		first, repeated := seen[owner.UID]
		if !repeated {
			seen[owner.UID] = owner
		} else if repeated = equality.Semantic.DeepEqual(first, owner); repeated {
			w.Warn(fmt.Sprintf(".metadata.ownerReferences contains duplicate entries, which were removed: UID %s", owner.UID))
		}
		return repeated
	})
	w.Object.SetOwnerReferences(distinct)
}
