package manifests

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Document is one object of a file.
type Document struct {
	// Data is the object as JSON.
	Data []byte `json:"-"`
	// Err is why the document cannot be used. It then has a place, and perhaps nothing else.
	Err error `json:"-"`
	// RepeatedKey is set if a mapping has a key twice. Data has the last value, as kubectl would send.
	RepeatedKey *LineError `json:"-"`

	metav1.TypeMeta
	Metadata struct {
		Name, GenerateName, Namespace string
		UID                           types.UID
		DeletionTimestamp             *metav1.Time
		OwnerReferences               []metav1.OwnerReference
	}

	source *source
	// item is the document's path in its source, such as "items[3]", if that is a list.
	item string
}

// LineError is an error at a known line of a file.
type LineError struct {
	Line    int
	Message string
}

func (e *LineError) Error() string { return e.Message }

// File returns the path of the document's file, or the one that Helm's "# Source:" comment names.
func (d *Document) File() string { return d.source.file }

// Line returns the line of a field such as "spec.containers[0].image", or of as much of that path as the file has.
// For "" it is the line at which the document begins.
func (d *Document) Line(field string) int {
	if at, ok := d.Err.(*LineError); ok { //nolint:errorlint // it is never wrapped
		return at.Line
	}
	return d.source.line(d.item + "." + field)
}

func (d *Document) place() string { return fmt.Sprintf("%s:%d", d.File(), d.Line("")) }

// IsDump tells what a server has printed from what a person has written.
func (d *Document) IsDump() bool { return d.Metadata.UID != "" }

// loadable returns why --load cannot take a document, or nil.
func (d *Document) loadable() error {
	switch {
	case d.Err != nil:
		return fmt.Errorf("%s: %w", d.place(), d.Err)
	case d.RepeatedKey != nil:
		return fmt.Errorf("%s:%d: %w", d.File(), d.RepeatedKey.Line, d.RepeatedKey)
	case d.Metadata.Name == "":
		return fmt.Errorf("%s: the %s has no metadata.name; a generated name would make another at each start", d.place(), d.Kind)
	}
	return nil
}

func (d *Document) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %s %q: %w", d.place(), d.Kind, d.Metadata.Name, err)
}

type identity struct{ kind, namespace, name string }

func (d *Document) identity() identity { return identity{d.Kind, d.namespace(), d.Metadata.Name} }

func (d *Document) namespace() string { return cmp.Or(d.Metadata.Namespace, "default") }
