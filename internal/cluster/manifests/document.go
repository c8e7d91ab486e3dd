package manifests

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// document is one object of a file.
type document struct {
	file string
	line int
	data []byte // JSON

	metav1.TypeMeta
	Metadata struct {
		Name, Namespace   string
		UID               types.UID
		DeletionTimestamp *metav1.Time
		OwnerReferences   []metav1.OwnerReference
	}
}

func (d *document) place() string { return fmt.Sprintf("%s:%d", d.file, d.line) }

// isDump tells what a server has printed from what a person has written.
func (d *document) isDump() bool { return d.Metadata.UID != "" }

func (d *document) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %s %q: %w", d.place(), d.Kind, d.Metadata.Name, err)
}

type identity struct{ kind, namespace, name string }

func (d *document) identity() identity { return identity{d.Kind, d.namespace(), d.Metadata.Name} }

func (d *document) namespace() string { return cmp.Or(d.Metadata.Namespace, "default") }
