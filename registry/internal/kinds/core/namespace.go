package core

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

func namespaces() *kind.Kind {
	return &kind.Kind{
		Type:       kind.TypeOf(corev1.SchemeGroupVersion, defaultNamespace),
		Plural:     "namespaces",
		ShortNames: []string{"ns"},
		Strategy:   kind.Strategy{Prepare: kind.Typed(prepareNamespace)},
		Deletion: kind.Deletion{
			Begin: kind.Typed(func(_ *kind.Write, namespace, _ *corev1.Namespace) error {
				namespace.Status.Phase = corev1.NamespaceTerminating
				return nil
			}),
			Held:          func(object kind.Object) bool { return len(object.(*corev1.Namespace).Spec.Finalizers) > 0 },
			ReturnsObject: true,
			NoCollection:  true,
		},
		Subresources: []kind.Subresource{kind.Status(nil), {Name: "finalize", Verbs: []string{"update"}, Part: &kind.Part{
			Owns: fieldpath.NewExcludeSetFilter(fieldpath.NewSet(fieldpath.MakePathOrDie("status"))),
			Prepare: kind.Typed(func(_ *kind.Write, namespace, old *corev1.Namespace) error {
				namespace.Status = *old.Status.DeepCopy()
				return nil
			}),
		}}},
		Fields: []kind.Field{{Name: "status.phase"}},
		Table: kind.TableOf(kind.Cells("Status", "Whether the namespace is in use or being emptied.",
			func(namespace *corev1.Namespace) string { return string(namespace.Status.Phase) })),
	}
}

func defaultNamespace(namespace *corev1.Namespace) {
	if namespace.Name != "" {
		metav1.SetMetaDataLabel(&namespace.ObjectMeta, corev1.LabelMetadataName, namespace.Name)
	}
	kind.Fill(&namespace.Status.Phase, corev1.NamespaceActive)
}

func prepareNamespace(_ *kind.Write, namespace, old *corev1.Namespace) error {
	// Again, because a generated name was not known before, and a new object's status has been cleared.
	defaultNamespace(namespace)
	if old != nil {
		namespace.Spec.Finalizers = slices.Clone(old.Spec.Finalizers)
	} else if !slices.Contains(namespace.Spec.Finalizers, corev1.FinalizerKubernetes) {
		namespace.Spec.Finalizers = append(namespace.Spec.Finalizers, corev1.FinalizerKubernetes)
	}
	return nil
}
