package admission

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// certificateSubjectRestriction refuses requests for a client certificate of the group that no authorizer can restrain.
func certificateSubjectRestriction() kind.Plugin {
	const masters = user.SystemPrivilegedGroup
	refuseMasters := func(w *kind.Write, request, _ *certificatesv1.CertificateSigningRequest) error {
		if w.Operation != kind.Create || request.Spec.SignerName != certificatesv1.KubeAPIServerClientSignerName {
			return nil
		}
		// Validation has passed the request, so it is PEM.
		block, _ := pem.Decode(request.Spec.Request)
		parsed, err := x509.ParseCertificateRequest(block.Bytes)
		if err != nil {
			return w.Forbidden(err)
		}
		if slices.Contains(parsed.Subject.Organization, masters) {
			return w.Forbidden(fmt.Errorf("use of %s signer with %s group is not allowed", request.Spec.SignerName, masters))
		}
		return nil
	}
	return kind.Plugin{Name: "CertificateSubjectRestriction", Validate: kind.Typed(refuseMasters)}
}
