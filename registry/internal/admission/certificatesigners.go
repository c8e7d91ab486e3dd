package admission

import (
	"fmt"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// certificateApproval lets only those who may approve for a signer approve or deny its requests.
func certificateApproval() kind.Plugin {
	return kind.Plugin{Name: "CertificateApproval", Validate: kind.Typed(func(w *kind.Write, _, old *certificatesv1.CertificateSigningRequest) error {
		if w.Subresource != "approval" {
			return nil
		}
		return checkSigner(w, "approve", old.Spec.SignerName)
	})}
}

// certificateSigning lets only those who may sign for a signer write the outcome of its requests.
func certificateSigning() kind.Plugin {
	return kind.Plugin{Name: "CertificateSigning", Validate: kind.Typed(func(w *kind.Write, request, old *certificatesv1.CertificateSigningRequest) error {
		if w.Subresource != "status" || equality.Semantic.DeepEqual(request.Status, old.Status) {
			return nil
		}
		return checkSigner(w, "sign", old.Spec.SignerName)
	})}
}

// checkSigner accepts a right to the signer, or to all signers of its domain.
func checkSigner(w *kind.Write, verb, signer string) error {
	domain, _, _ := strings.Cut(signer, "/")
	for _, name := range []string{signer, domain + "/*"} {
		if w.Cluster.Authorize(kind.Access{User: w.User, Verb: verb, Group: certificatesv1.GroupName, Resource: "signers", Name: name}) == nil {
			return nil
		}
	}
	return w.Forbidden(fmt.Errorf("user not permitted to %s requests with signerName %q", verb, signer))
}
