package engine

import (
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	listvalidation "k8s.io/apimachinery/pkg/apis/meta/internalversion/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	operators "k8s.io/apimachinery/pkg/selection"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// maxSelectorBytes bounds the work that each object costs a list, and each change a watch.
const maxSelectorBytes = 64 << 10

// selection is the objects that a list or a watch asks for.
type selection struct {
	call *call
	// within is as much of the selection as storage can do.
	within storage.Range
	labels labels.Selector
	fields []fieldTest
}

type fieldTest struct {
	field   kind.Field
	value   string
	negated bool
}

func (c *call) newSelection(options metav1.ListOptions) (*selection, error) {
	if max(len(options.LabelSelector), len(options.FieldSelector)) > maxSelectorBytes {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("a selector may not be longer than %d bytes", maxSelectorBytes))
	}
	var parsed internalversion.ListOptions
	if err := internalversion.Convert_v1_ListOptions_To_internalversion_ListOptions(&options, &parsed, nil); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	errs := listvalidation.ValidateListOptions(&parsed, c.engine.config.Settings.Profile.Enabled("WatchList"))
	if err := errOptions("ListOptions", errs); err != nil {
		return nil, err
	}
	s := &selection{call: c, labels: parsed.LabelSelector, within: storage.Range{
		Resource: c.Kind.Stored(), Namespace: c.Namespace, Name: c.Name, Marks: marksSought(parsed.LabelSelector),
	}}
	for _, requirement := range parsed.FieldSelector.Requirements() {
		if err := s.require(requirement); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *selection) require(requirement fields.Requirement) error {
	test := fieldTest{kind.Field{Name: requirement.Field}, requirement.Value, requirement.Operator == operators.NotEquals}
	known := s.call.Kind.Fields
	if i := slices.IndexFunc(known, func(f kind.Field) bool { return f.Name == requirement.Field }); i >= 0 {
		test.field = known[i]
	} else if requirement.Field != "metadata.name" && (requirement.Field != "metadata.namespace" || !selectsOnNamespace(s.call.Kind)) {
		return apierrors.NewBadRequest(fmt.Sprintf("field label not supported: %s", requirement.Field))
	}
	s.fields = append(s.fields, test)

	switch {
	case test.negated:
	case test.field.Name == "metadata.name" && s.within.Name == "":
		s.within.Name = test.value
	case test.field.Name == "metadata.namespace" && s.within.Namespace == "" && s.call.Kind.Namespaced:
		s.within.Namespace = test.value
	case test.field.Indexed:
		s.within.Index = &test.value
	}
	return nil
}

// selectsOnNamespace is true, as on a real server, even of cluster-scoped kinds that have no fields of their own.
func selectsOnNamespace(k *kind.Kind) bool {
	return k.Namespaced || len(k.Fields) == 0 && k.Custom == nil
}

// isPlain reports whether the selection is all objects of a namespace, or of all namespaces.
func (s *selection) isPlain() bool {
	return s.labels.Empty() && len(s.fields) == 0 && s.within.Name == ""
}

// matches reports whether a stored record, which may be nil, is selected.
func (s *selection) matches(record *storage.Record) (bool, error) {
	if record == nil || !s.within.Contains(record.Key) || !s.labels.Empty() && !s.labels.Matches(labelsOf(record)) {
		return false, nil
	}
	for _, test := range s.fields {
		value, err := s.valueOf(test.field, record)
		if err != nil || (value == test.value) == test.negated {
			return false, err
		}
	}
	return true, nil
}

func (s *selection) valueOf(field kind.Field, record *storage.Record) (string, error) {
	switch {
	case field.Name == "metadata.name":
		return record.Name, nil
	case field.Name == "metadata.namespace":
		return record.Namespace, nil
	case s.call.Kind.Custom == nil:
		return fieldValue(field, record.Value), nil
	}
	served, err := s.call.view(record)
	if err != nil {
		return "", err
	}
	return fieldValue(field, served.record.Value), nil
}

// fieldValue returns a selectable field of a stored object.
func fieldValue(field kind.Field, object []byte) string {
	paths := field.Paths
	if paths == nil {
		paths = []string{field.Name}
	}
	for _, path := range paths {
		if value := codec.View(object).Get(path).String(); value != "" {
			return value
		}
	}
	return field.Absent
}
