// Package certificates holds the kinds of certificates.k8s.io: CertificateSigningRequest, ClusterTrustBundle and
// PodCertificateRequest.
package certificates

import (
	"slices"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

type (
	signingRequest   = certificatesv1.CertificateSigningRequest
	signingCondition = certificatesv1.CertificateSigningRequestCondition
	podRequest       = certificatesv1.PodCertificateRequest
)

// Group returns the API group's kinds.
func Group() kind.Group {
	version, bySigner := certificatesv1.SchemeGroupVersion, kind.Field{Name: "spec.signerName"}
	approval := kind.Status(kind.Typed(prepareApproval), fieldpath.MakePathOrDie("status", "certificate"))
	approval.Name = "approval"
	return kind.Group{Kinds: []*kind.Kind{
		{
			Type:   kind.TypeOf[signingRequest](version, nil),
			Plural: "certificatesigningrequests", ShortNames: []string{"csr"},
			Strategy: kind.Strategy{Prepare: kind.Typed(prepareSigningRequest)},
			Subresources: []kind.Subresource{
				approval, kind.Status(kind.Typed(prepareSigningStatus), fieldpath.MakePathOrDie("status", "conditions")),
			},
			Fields: []kind.Field{bySigner},
			Table:  signingRequestTable(),
		},
		{
			Type:     kind.TypeOf[certificatesv1.ClusterTrustBundle](version, nil),
			Plural:   "clustertrustbundles",
			Strategy: kind.Strategy{NeedsResourceVersion: true},
			Fields:   []kind.Field{bySigner},
			Table: kind.TableOf(kind.Cells("SignerName", "The signer that it vouches for.", func(bundle *certificatesv1.ClusterTrustBundle) string {
				return kind.OrNone(bundle.Spec.SignerName)
			})),
		},
		{
			Type:   kind.TypeOf(version, func(request *podRequest) { kind.FillPointer(&request.Spec.MaxExpirationSeconds, 24*60*60) }),
			Plural: "podcertificaterequests", Namespaced: true,
			Strategy:     kind.Strategy{NeedsResourceVersion: true},
			Subresources: []kind.Subresource{kind.StatusOnly()},
			Fields:       []kind.Field{bySigner, {Name: "spec.podName"}, {Name: "spec.nodeName"}},
			Table:        podRequestTable(),
		},
	}}
}

// prepareSigningRequest records who asked. After that, changes to the spec are ignored.
func prepareSigningRequest(w *kind.Write, request, old *signingRequest) error {
	spec := &request.Spec
	if old != nil {
		old.Spec.DeepCopyInto(spec)
		return nil
	}
	spec.Username, spec.UID, spec.Groups = w.User.Username, w.User.UID, slices.Clone(w.User.Groups)
	spec.Extra = make(map[string]certificatesv1.ExtraValue, len(w.User.Extra))
	for key, values := range w.User.Extra {
		spec.Extra[key] = certificatesv1.ExtraValue(slices.Clone(values))
	}
	return nil
}

func prepareApproval(_ *kind.Write, request, old *signingRequest) error {
	request.Status.Certificate = slices.Clone(old.Status.Certificate)
	stampConditions(request, old)
	return nil
}

// prepareSigningStatus ignores a signer's edits to the approver's decision. Validation refuses a new or removed one.
func prepareSigningStatus(_ *kind.Write, request, old *signingRequest) error {
	for _, decision := range []certificatesv1.RequestConditionType{certificatesv1.CertificateApproved, certificatesv1.CertificateDenied} {
		if now, before := conditionOf(request, decision), conditionOf(old, decision); now != nil && before != nil {
			*now = *before
		}
	}
	stampConditions(request, old)
	return nil
}

func stampConditions(request, old *signingRequest) {
	now := metav1.Now().Rfc3339Copy()
	for i := range request.Status.Conditions {
		condition := &request.Status.Conditions[i]
		if condition.LastUpdateTime.IsZero() {
			condition.LastUpdateTime = now
		}
		if condition.LastTransitionTime.IsZero() {
			condition.LastTransitionTime = now
			if before := conditionOf(old, condition.Type); before != nil && before.Status == condition.Status {
				condition.LastTransitionTime = before.LastTransitionTime
			}
		}
	}
}

func conditionOf(request *signingRequest, conditionType certificatesv1.RequestConditionType) *signingCondition {
	return apiutil.Find(request.Status.Conditions, func(c signingCondition) bool { return c.Type == conditionType })
}

func signingRequestTable() kind.Table {
	return kind.Table{Columns: []kind.Column{
		kind.NameColumn(),
		kind.AgeColumn(),
		kind.Cells("SignerName", "Who is asked to sign.", func(r *signingRequest) string { return r.Spec.SignerName }),
		kind.Cells("Requestor", "Who asked.", func(r *signingRequest) string { return r.Spec.Username }),
		kind.Cells("RequestedDuration", "How long the certificate should last.", func(r *signingRequest) string {
			if r.Spec.ExpirationSeconds == nil {
				return kind.OrNone("")
			}
			return duration.HumanDuration(time.Duration(*r.Spec.ExpirationSeconds) * time.Second)
		}),
		kind.Cells("Condition", "How far the request has come.", signingProgress),
	}}
}

func signingProgress(request *signingRequest) string {
	progress := "Pending"
	if conditionOf(request, certificatesv1.CertificateDenied) != nil {
		progress = "Denied"
	} else if conditionOf(request, certificatesv1.CertificateApproved) != nil {
		progress = "Approved"
	}
	if conditionOf(request, certificatesv1.CertificateFailed) != nil {
		progress += ",Failed"
	}
	if len(request.Status.Certificate) > 0 {
		progress += ",Issued"
	}
	return progress
}

func podRequestTable() kind.Table {
	return kind.TableOf(
		kind.Cells("PodName", "The pod that gets the certificate.", func(r *podRequest) string { return r.Spec.PodName }),
		kind.Cells("ServiceAccountName", "The pod's account.", func(r *podRequest) string { return r.Spec.ServiceAccountName }),
		kind.Cells("NodeName", "The pod's node.", func(r *podRequest) string { return string(r.Spec.NodeName) }),
		kind.Cells("SignerName", "Who is asked to sign.", func(r *podRequest) string { return r.Spec.SignerName }),
		kind.Cells("State", "The signer's answer.", func(r *podRequest) string {
			// Validation allows no condition but the response.
			if len(r.Status.Conditions) == 0 {
				return "Pending"
			}
			return r.Status.Conditions[0].Type
		}),
	)
}
