package database

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Database is the custom resource that crd.yaml defines.
type Database struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              Spec   `json:"spec"`
	Status            Status `json:"status,omitzero"`
}

// Spec is what the user wants.
type Spec struct {
	Replicas int32 `json:"replicas"`
	// Exposed asks for a Service.
	Exposed bool `json:"exposed"`
}

// Status is what the operator reports.
type Status struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	ReadyReplicas      int32 `json:"readyReplicas,omitempty"`
	Passes             int   `json:"passes,omitempty"`
}

// List is a list of databases.
type List struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Database `json:"items"`
}

// DeepCopyObject implements [runtime.Object].
func (d *Database) DeepCopyObject() runtime.Object {
	return &Database{d.TypeMeta, *d.DeepCopy(), d.Spec, d.Status}
}

// DeepCopyObject implements [runtime.Object].
func (l *List) DeepCopyObject() runtime.Object {
	list := &List{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for _, item := range l.Items {
		list.Items = append(list.Items, *item.DeepCopyObject().(*Database))
	}
	return list
}

// NewScheme returns a scheme of the kinds that the operator uses.
func NewScheme() (*runtime.Scheme, error) {
	scheme, version := runtime.NewScheme(), schema.GroupVersion{Group: "example.com", Version: "v1"}
	scheme.AddKnownTypes(version, &Database{})
	scheme.AddKnownTypeWithName(version.WithKind("DatabaseList"), &List{})
	metav1.AddToGroupVersion(scheme, version)
	builder := runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme)
	return scheme, builder.AddToScheme(scheme)
}
