package admissionpolicy

import (
	"errors"
	"fmt"
	"strconv"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/match"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

func findParamKind(cluster kind.Cluster, named *registrationv1.ParamKind) (*kind.Kind, error) {
	gvk := schema.FromAPIVersionAndKind(named.APIVersion, named.Kind)
	if k := cluster.KindFor(gvk); k != nil {
		return k, nil
	}
	return nil, fmt.Errorf("failed to find resource referenced by paramKind: '%v'", gvk)
}

// paramsFor returns the parameters for each evaluation of the policy: none if the binding does not take the write,
// and one nil if there are no parameters. k is nil if the policy has no paramKind.
func (b *binding) paramsFor(w *kind.Write, k *kind.Kind) ([]runtime.Object, error) {
	if b.criteria != nil {
		if matches, err := b.criteria.Narrow(w); !matches {
			return nil, err
		}
	}
	ref := b.ParamRef
	if k == nil || ref == nil {
		return []runtime.Object{nil}, nil
	}
	within := storage.Range{Resource: k.Stored(), Namespace: ref.Namespace, Name: ref.Name}
	if k.Namespaced && within.Namespace == "" {
		within.Namespace = match.NamespaceOf(w)
	}
	switch {
	case k.Namespaced && within.Namespace == "":
		return nil, errors.New("cannot use namespaced paramRef in policy binding that matches cluster-scoped resources")
	case !k.Namespaced && within.Namespace != "":
		return nil, errors.New("paramRef.namespace must not be provided for a cluster-scoped `paramKind`")
	}
	selector, err := metav1.LabelSelectorAsSelector(ref.Selector)
	if err != nil {
		return nil, err
	}

	var params []runtime.Object
	for record := range w.Cluster.Store().View(within).All() {
		object, err := loadParams(w, k, record)
		if err != nil {
			return nil, err
		}
		if ref.Name != "" || selector.Matches(labels.Set(object.GetLabels())) {
			params = append(params, object)
		}
	}
	if len(params) == 0 && ptr.Deref(ref.ParameterNotFoundAction, "") == registrationv1.DenyAction {
		return nil, errors.New("no params found for policy binding with `Deny` parameterNotFoundAction")
	}
	return params, nil
}

type paramsSlot struct{}

// loadParams returns a record as an object of a kind. The object is shared.
func loadParams(w *kind.Write, k *kind.Kind, record *storage.Record) (kind.Object, error) {
	load := func() (object kind.Object, err error) {
		if k.View != nil {
			object, err = k.View.Serve(w.Context, w.Cluster, record.Value)
		} else {
			object = k.New()
			err = kind.Decode(record.Value, object)
		}
		if err == nil {
			object.GetObjectKind().SetGroupVersionKind(k.GVK)
			object.SetResourceVersion(strconv.FormatInt(record.Revision, 10))
		}
		return object, err
	}
	if k.View != nil && k.View.ServeAll != nil {
		return load() // what a conversion webhook says is never cached
	}
	return storage.Derive(record, paramsSlot{}, k, load)
}
