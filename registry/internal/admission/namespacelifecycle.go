package admission

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// namespaceLifecycle keeps objects out of namespaces that are missing or going, and keeps the system's namespaces.
func namespaceLifecycle() kind.Plugin {
	return kind.Plugin{Name: "NamespaceLifecycle", Mutate: func(w *kind.Write) error {
		switch resource := w.Kind.GroupResource(); {
		case w.Operation == kind.Delete:
			isKept := w.Name == metav1.NamespaceDefault || w.Name == metav1.NamespaceSystem || w.Name == metav1.NamespacePublic
			if isKept && resource == corev1.Resource("namespaces") {
				return w.Forbidden(errors.New("this namespace may not be deleted"))
			}
			return nil
		// A review of access must not give away whether a namespace exists.
		case !w.Kind.Namespaced || resource.Resource == "localsubjectaccessreviews" && resource.Group == "authorization.k8s.io":
			return nil
		}
		return needLiveNamespace(w)
	}}
}

func needLiveNamespace(w *kind.Write) error {
	record := w.Cluster.Store().Get(storage.Key{Resource: "namespaces", Name: w.Namespace})
	if record == nil {
		return apierrors.NewNotFound(corev1.Resource("namespaces"), w.Namespace)
	}
	if w.Operation != kind.Create {
		return nil
	}
	if kind.Shared[corev1.Namespace](record).Status.Phase != corev1.NamespaceTerminating {
		// Or the object could arrive after the namespace has been emptied.
		w.Expect(record.Key, record.Revision)
		return nil
	}
	refusal := w.Forbidden(fmt.Errorf("unable to create new content in namespace %s because it is being terminated", w.Namespace))
	if status, ok := errors.AsType[*apierrors.StatusError](refusal); ok {
		status.ErrStatus.Details.Causes = []metav1.StatusCause{{
			Type:    corev1.NamespaceTerminatingCause,
			Message: fmt.Sprintf("namespace %s is being terminated", w.Namespace),
			Field:   "metadata.namespace",
		}}
	}
	return refusal
}
