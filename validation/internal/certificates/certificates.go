// Package certificates validates the kinds of certificates.k8s.io, as far as schemas/constraints/certificates.yaml
// cannot.
package certificates

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

type (
	signingRequest = certificatesv1.CertificateSigningRequest
	podRequest     = certificatesv1.PodCertificateRequest
)

// A signer's name has room for a domain, a namespace and an object's name, with two separators.
const maxSignerName = 2*validation.DNS1123SubdomainMaxLength + validation.DNS1123LabelMaxLength + 2

// Rules returns the rules of the API group's kinds.
func Rules() []rule.Set {
	return []rule.Set{
		rule.For[*signingRequest]{
			Name:         rule.AnySegment,
			Create:       validateSigningSpec,
			Subresources: map[string]func(_, _ *signingRequest) field.ErrorList{"approval": validateSigningConditions, "status": validateSigningStatus},
		},
		rule.For[*certificatesv1.ClusterTrustBundle]{
			Name:   rule.AnySegment,
			Object: validateTrustBundle,
			Update: func(bundle, old *certificatesv1.ClusterTrustBundle) field.ErrorList {
				return rule.Immutable(bundle.Spec.SignerName, old.Spec.SignerName, rule.Spec("signerName"))
			},
		},
		rule.For[*podRequest]{
			Create: func(request *podRequest) field.ErrorList {
				return append(validateSignerName(request.Spec.SignerName), validateSelfSigned(request.Spec.StubPKCS10Request, "stubPKCS10Request")...)
			},
			Update: func(request, old *podRequest) field.ErrorList {
				return rule.Immutable(request.Spec, old.Spec, rule.Spec())
			},
			Subresources: map[string]func(_, _ *podRequest) field.ErrorList{"status": validatePodRequestStatus},
		},
	}
}

func validateSigningSpec(request *signingRequest) field.ErrorList {
	errs := validateSignerName(request.Spec.SignerName)
	if signer := request.Spec.SignerName; signer == "kubernetes.io/legacy-unknown" {
		errs = rule.Invalid(rule.Spec("signerName"), signer, "the legacy signerName is not allowed via this API version")
	}
	block, _ := pem.Decode(request.Spec.Request)
	if block == nil || block.Type != "CERTIFICATE REQUEST" {
		return append(errs, field.Invalid(rule.Spec("request"), field.OmitValueType{}, "PEM block type must be CERTIFICATE REQUEST"))
	}
	return append(errs, validateSelfSigned(block.Bytes, "request")...)
}

func validateSelfSigned(der []byte, fieldName string) field.ErrorList {
	request, err := x509.ParseCertificateRequest(der)
	if err == nil {
		err = request.CheckSignature()
	}
	if err != nil {
		return rule.Invalid(rule.Spec(fieldName), field.OmitValueType{}, err.Error())
	}
	return nil
}

func validateSignerName(name string) field.ErrorList {
	path := rule.Spec("signerName")
	domain, rest, _ := strings.Cut(name, "/")
	switch {
	case name == "":
		return nil
	case strings.Count(name, "/") != 1 || !strings.Contains(domain, "."):
		return rule.Invalid(path, name, "must be a fully qualified domain and path of the form 'example.com/signer-name'")
	case len(name) > maxSignerName:
		return field.ErrorList{field.TooLong(path, "", maxSignerName)}
	case len(domain) > validation.DNS1123SubdomainMaxLength:
		return field.ErrorList{field.TooLong(path, "", validation.DNS1123SubdomainMaxLength)}
	}
	var problems []string
	for label := range strings.SplitSeq(domain, ".") {
		problems = append(problems, validation.IsDNS1123Label(label)...)
	}
	for part := range strings.SplitSeq(rest, ".") {
		problems = append(problems, validation.IsDNS1123Subdomain(part)...)
	}
	return rule.Invalid(path, name, problems...)
}

func hasCondition(request *signingRequest, conditionType certificatesv1.RequestConditionType) bool {
	return slices.ContainsFunc(request.Status.Conditions, func(c certificatesv1.CertificateSigningRequestCondition) bool {
		return c.Type == conditionType
	})
}

// validateSigningConditions keeps Approved, Denied and Failed true and final.
func validateSigningConditions(request, old *signingRequest) field.ErrorList {
	path := rule.Status("conditions")
	final := []certificatesv1.RequestConditionType{certificatesv1.CertificateApproved, certificatesv1.CertificateDenied, certificatesv1.CertificateFailed}
	errs := rule.Repeats(request.Status.Conditions, path, "type",
		func(c certificatesv1.CertificateSigningRequestCondition) string { return string(c.Type) })
	for i, condition := range request.Status.Conditions {
		if slices.Contains(final, condition.Type) && (condition.Status == corev1.ConditionFalse || condition.Status == corev1.ConditionUnknown) {
			errs = append(errs, field.NotSupported(path.Index(i).Child("status"), condition.Status, []string{"True"}))
		}
	}
	if hasCondition(request, certificatesv1.CertificateApproved) && hasCondition(request, certificatesv1.CertificateDenied) {
		errs = append(errs, field.Invalid(path, field.OmitValueType{}, "Approved and Denied conditions are mutually exclusive"))
	}
	for _, conditionType := range final {
		if hasCondition(old, conditionType) && !hasCondition(request, conditionType) {
			errs = append(errs, field.Forbidden(path, fmt.Sprintf("updates may not remove a condition of type %q", conditionType)))
		}
	}
	return errs
}

func validateSigningStatus(request, old *signingRequest) field.ErrorList {
	errs := validateSigningConditions(request, old)
	for _, decision := range []certificatesv1.RequestConditionType{certificatesv1.CertificateApproved, certificatesv1.CertificateDenied} {
		if hasCondition(request, decision) && !hasCondition(old, decision) {
			errs = append(errs, field.Forbidden(rule.Status("conditions"), fmt.Sprintf("updates may not add a condition of type %q", decision)))
		}
	}
	issued, path := request.Status.Certificate, rule.Status("certificate")
	if bytes.Equal(issued, old.Status.Certificate) {
		return errs
	}
	if len(old.Status.Certificate) > 0 {
		errs = append(errs, field.Forbidden(path, "updates may not modify existing certificate content"))
	}
	if _, err := certificates(issued); len(issued) > 0 && err != nil {
		errs = append(errs, field.Invalid(path, field.OmitValueType{}, err.Error()))
	}
	return errs
}

// certificates reads one or more PEM certificates, and ignores the text around them.
func certificates(text []byte) (all []*x509.Certificate, err error) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" || len(block.Headers) > 0 {
			return nil, errors.New("only CERTIFICATE PEM blocks without headers are allowed")
		}
		parsed, err := x509.ParseCertificates(block.Bytes)
		if err != nil {
			return nil, err
		}
		all = append(all, parsed...)
	}
	if len(all) == 0 {
		return nil, errors.New("must contain at least one CERTIFICATE PEM block")
	}
	return all, nil
}

func validateTrustBundle(bundle *certificatesv1.ClusterTrustBundle) field.ErrorList {
	errs, prefix := validateSignerName(bundle.Spec.SignerName), ""
	if bundle.Spec.SignerName != "" {
		prefix = strings.ReplaceAll(bundle.Spec.SignerName, "/", ":") + ":"
	}
	name, prefixed := strings.CutPrefix(bundle.Name, prefix)
	problems := validation.IsDNS1123Subdomain(name)
	if !prefixed {
		problems = []string{"must begin with " + prefix + ", after its signer"}
	}
	errs = append(errs, rule.Invalid(field.NewPath("metadata", "name"), bundle.Name, problems...)...)
	if err := trustAnchors(bundle.Spec.TrustBundle); err != nil {
		errs = append(errs, field.Invalid(rule.Spec("trustBundle"), field.OmitValueType{}, err.Error()))
	}
	return errs
}

func trustAnchors(text string) error {
	anchors, err := certificates([]byte(text))
	for i, anchor := range anchors {
		if !anchor.IsCA {
			return fmt.Errorf("certificate %d is not that of an authority", i)
		}
		if slices.ContainsFunc(anchors[:i], anchor.Equal) {
			return fmt.Errorf("certificate %d repeats an earlier one", i)
		}
	}
	return err
}

// validatePodRequestStatus lets the signer answer once, with a certificate only if it says Issued.
func validatePodRequestStatus(request, old *podRequest) field.ErrorList {
	status, path := request.Status, rule.Status()
	if len(old.Status.Conditions) > 0 {
		return rule.Immutable(status, old.Status, path)
	}
	errs := metavalidation.ValidateConditions(status.Conditions, path.Child("conditions"))
	if !meta.IsStatusConditionTrue(status.Conditions, certificatesv1.PodCertificateRequestConditionTypeIssued) {
		if status.CertificateChain != "" || status.NotBefore != nil || status.BeginRefreshAt != nil || status.NotAfter != nil {
			errs = append(errs, field.Invalid(path, field.OmitValueType{}, "only an issued request has a certificate and its times"))
		}
		return errs
	}
	chain, err := certificates([]byte(status.CertificateChain))
	if err != nil {
		return append(errs, field.Invalid(path.Child("certificateChain"), field.OmitValueType{}, err.Error()))
	}
	return append(errs, podCertificateTimes(request, chain[0])...)
}

func podCertificateTimes(request *podRequest, leaf *x509.Certificate) (errs field.ErrorList) {
	const leastSeconds = 3600
	status, path := request.Status, rule.Status()
	if !status.NotBefore.Equal(&metav1.Time{Time: leaf.NotBefore}) {
		errs = append(errs, field.Invalid(path.Child("notBefore"), status.NotBefore, "must be that of the first certificate"))
	}
	if !status.NotAfter.Equal(&metav1.Time{Time: leaf.NotAfter}) {
		errs = append(errs, field.Invalid(path.Child("notAfter"), status.NotAfter, "must be that of the first certificate"))
	}
	if status.BeginRefreshAt == nil {
		errs = append(errs, field.Required(path.Child("beginRefreshAt"), ""))
	}
	seconds := leaf.NotAfter.Unix() - leaf.NotBefore.Unix()
	if most := request.Spec.MaxExpirationSeconds; seconds < leastSeconds || most != nil && seconds > int64(*most) {
		errs = append(errs, field.Invalid(path.Child("certificateChain"), field.OmitValueType{},
			"the first certificate must last between an hour and spec.maxExpirationSeconds"))
	}
	return errs
}
