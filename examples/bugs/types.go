package bugs

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Backup is the custom resource that crd.yaml defines.
type Backup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Status            BackupStatus `json:"status,omitzero"`
}

// BackupStatus is what the controller reports.
type BackupStatus struct {
	// Phase is Starting, Running or, for good, Lost.
	Phase string `json:"phase,omitempty"`
	// Worker names the Pod that does the work.
	Worker    string      `json:"worker,omitempty"`
	StartedAt metav1.Time `json:"startedAt,omitzero"`
	Checks    int         `json:"checks,omitempty"`
}

// BackupList is a list of backups.
type BackupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Backup `json:"items"`
}

// DeepCopyObject implements [runtime.Object].
func (b *Backup) DeepCopyObject() runtime.Object { return &Backup{b.TypeMeta, *b.DeepCopy(), b.Status} }

// DeepCopyObject implements [runtime.Object].
func (l *BackupList) DeepCopyObject() runtime.Object {
	list := &BackupList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for _, item := range l.Items {
		list.Items = append(list.Items, *item.DeepCopyObject().(*Backup))
	}
	return list
}

// NewScheme returns a scheme of the core kinds and Backup.
func NewScheme() (*runtime.Scheme, error) {
	scheme, version := runtime.NewScheme(), schema.GroupVersion{Group: "example.com", Version: "v1"}
	scheme.AddKnownTypes(version, &Backup{}, &BackupList{})
	metav1.AddToGroupVersion(scheme, version)
	return scheme, corev1.AddToScheme(scheme)
}
