package apiextensions

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	webhookutil "k8s.io/apiserver/pkg/util/webhook"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// settle gives a CRD the names that are free and the conditions that follow. It writes nothing if it has them.
func settle(ctx context.Context, cluster kind.Cluster, name string) error {
	if record := cluster.Store().Get(crdKey(name)); record == nil || isSettled(cluster, record) {
		return nil
	}
	_, err := cluster.Update(ctx, statusOf(shallowKind(), name), kind.Typed(func(w *kind.Write, d, _ *shallowCRD) error {
		record := cluster.Store().Get(w.Key()) // if it is newer than d, the commit fails and this runs again
		if record == nil {
			return kind.ErrUnchanged
		}
		turn, revision := namesLock(cluster, name)
		status := settledStatus(cluster, headOf(record))
		if equality.Semantic.DeepEqual(status, d.Status) {
			return kind.ErrUnchanged
		}
		if !equality.Semantic.DeepEqual(status.AcceptedNames, d.Status.AcceptedNames) {
			w.Expect(turn, revision)
			w.Stage(turn, []byte("{}"))
		}
		d.Status = status
		return nil
	}))
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// statusOf returns the target of a write such as a cluster's own controllers make.
func statusOf(k *kind.Kind, name string) kind.Target {
	return kind.Target{Kind: k, Resource: k.Resource(), Subresource: "status", Name: name, Unadmitted: true}
}

// shallowCRD is a CRD whose spec stays text. Decoding, copying and comparing the schemas would make the write that
// establishes a CRD cost more than its validation.
type shallowCRD struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              apiextensionsv1.JSON                           `json:"spec"`
	Status            apiextensionsv1.CustomResourceDefinitionStatus `json:"status"`
}

// DeepCopyObject shares the spec, which nothing changes.
func (d *shallowCRD) DeepCopyObject() runtime.Object {
	metadata := &d.ObjectMeta
	return &shallowCRD{d.TypeMeta, *metadata.DeepCopy(), d.Spec, *d.Status.DeepCopy()}
}

var shallowKind = sync.OnceValue(func() *kind.Kind {
	return &kind.Kind{
		Type: kind.Type{
			GVK: apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"),
			New: func() kind.Object { return new(shallowCRD) }, GoType: reflect.TypeFor[shallowCRD](),
		},
		Plural:       crdPlural,
		Subresources: []kind.Subresource{crdStatus()},
	}
})

type settledSlot struct{}

func isSettled(cluster kind.Cluster, record *storage.Record) bool {
	head := headOf(record)
	compare := func() (bool, error) {
		return equality.Semantic.DeepEqual(settledStatus(cluster, head), head.Status), nil
	}
	var settled bool
	if hasItsNames(head) {
		// No other CRD has a say, so the answer holds for as long as the record does.
		settled, _ = storage.Derive(record, settledSlot{}, nil, compare)
	} else {
		settled, _ = compare()
	}
	return settled
}

func hasItsNames(d *crd) bool {
	a, b := &d.Spec.Names, &d.Status.AcceptedNames
	return a.Plural == b.Plural && a.Singular == b.Singular && a.Kind == b.Kind && a.ListKind == b.ListKind &&
		slices.Equal(a.ShortNames, b.ShortNames) && slices.Equal(a.Categories, b.Categories)
}

// namesLock returns the key that is written whenever a CRD of the group takes names, so that two cannot
// take the same name at once, even on different replicas. Read it before looking at the group's names.
func namesLock(cluster kind.Cluster, name string) (key storage.Key, revision int64) {
	key = storage.Key{Resource: kind.PrivatePrefix + "customnames", Name: groupOf(name)}
	if record := cluster.Store().Get(key); record != nil {
		revision = record.Revision
	}
	return key, revision
}

// releaseNames removes a group's names lock with its last CRD.
func releaseNames(w *kind.Write) error {
	if turn, revision := namesLock(w.Cluster, w.Name); revision != 0 && len(groupMembers(w.Cluster, groupOf(w.Name))) == 1 {
		w.Expect(turn, revision)
		w.Stage(turn, nil)
	}
	return nil
}

func groupMembers(cluster kind.Cluster, group string) []*crd {
	var heads []*crd
	for record := range cluster.Store().View(storage.Range{Resource: StoredDefinitions}).All() {
		if groupOf(record.Name) == group {
			heads = append(heads, headOf(record))
		}
	}
	return heads
}

// settledStatus needs no more of a CRD than [headOf] gives, and does not change it.
func settledStatus(cluster kind.Cluster, d *crd) apiextensionsv1.CustomResourceDefinitionStatus {
	settled := &crd{Status: *d.Status.DeepCopy()}
	conflict := acceptNames(cluster, d, &settled.Status.AcceptedNames)
	if conflict == nil {
		setCondition(settled, apiextensionsv1.NamesAccepted, true, "NoConflicts", "no conflicts found")
	} else {
		setCondition(settled, apiextensionsv1.NamesAccepted, false, conflict.reason, conflict.message)
	}

	switch {
	case isEstablished(d): // for good, under the names that it has
	case conflict != nil:
		setCondition(settled, apiextensionsv1.Established, false, "NotAccepted", "not all names are accepted")
	case hasBadCABundle(d.Spec.Conversion):
		setCondition(settled, apiextensionsv1.Established, false, "InvalidCABundle", "The conversion webhook CABundle is invalid")
	default:
		setCondition(settled, apiextensionsv1.Established, true, "InitialNamesAccepted", "the initial names have been accepted")
	}

	if apihelpers.IsProtectedCommunityGroup(d.Spec.Group) {
		// Validation lets no other state of the annotation through.
		state, message := apihelpers.GetAPIApprovalState(d.Annotations)
		approved, reason := state == apihelpers.APIApproved, "UnapprovedAnnotation"
		if approved {
			reason = "ApprovedAnnotation"
		}
		setCondition(settled, apiextensionsv1.KubernetesAPIApprovalPolicyConformant, approved, reason, message)
	}
	return settled.Status
}

func hasBadCABundle(conversion *apiextensionsv1.CustomResourceConversion) bool {
	return conversion != nil && conversion.Webhook != nil && conversion.Webhook.ClientConfig != nil &&
		len(webhookutil.ValidateCABundle(nil, conversion.Webhook.ClientConfig.CABundle)) > 0
}

type nameConflict struct{ reason, message string }

// acceptNames moves each wanted name that is free into accepted, and returns the last conflict, if any.
func acceptNames(cluster kind.Cluster, d *crd, accepted *apiextensionsv1.CustomResourceDefinitionNames) (conflict *nameConflict) {
	if hasItsNames(d) {
		return nil
	}
	wanted := d.Spec.Names
	var resources, kinds []string
	for _, member := range groupMembers(cluster, d.Spec.Group) {
		names := &member.Status.AcceptedNames
		resources = append(append(resources, names.Plural, names.Singular), names.ShortNames...)
		kinds = append(kinds, names.Kind, names.ListKind)
	}
	free := func(reason string, taken, names []string, own ...string) bool {
		var clashes []error
		for _, name := range names {
			if slices.Contains(taken, name) && !slices.Contains(own, name) {
				clashes = append(clashes, fmt.Errorf("%q is already in use", name))
			}
		}
		if clashes != nil {
			conflict = &nameConflict{reason, utilerrors.NewAggregate(clashes).Error()}
		}
		return clashes == nil
	}
	take := func(reason string, taken []string, name string, own *string) {
		if free(reason, taken, []string{name}, *own) {
			*own = name
		}
	}

	take("PluralConflict", resources, wanted.Plural, &accepted.Plural)
	take("SingularConflict", resources, wanted.Singular, &accepted.Singular)
	if free("ShortNamesConflict", resources, wanted.ShortNames, accepted.ShortNames...) {
		accepted.ShortNames = wanted.ShortNames
	}
	take("KindConflict", kinds, wanted.Kind, &accepted.Kind)
	take("ListKindConflict", kinds, wanted.ListKind, &accepted.ListKind)
	accepted.Categories = wanted.Categories
	return conflict
}

func setCondition(d *crd, name apiextensionsv1.CustomResourceDefinitionConditionType, holds bool, reason, message string) {
	status := apiextensionsv1.ConditionFalse
	if holds {
		status = apiextensionsv1.ConditionTrue
	}
	apihelpers.SetCRDCondition(d, apiextensionsv1.CustomResourceDefinitionCondition{Type: name, Status: status, Reason: reason, Message: message})
}
