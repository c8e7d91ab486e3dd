package credentials

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
)

type signingRequest = certificatesv1.CertificateSigningRequest

const (
	clientAuth       = certificatesv1.UsageClientAuth
	serverAuth       = certificatesv1.UsageServerAuth
	digitalSignature = certificatesv1.UsageDigitalSignature
	keyEncipherment  = certificatesv1.UsageKeyEncipherment
)

// Signer signs the approved CertificateSigningRequests of the built-in signers, or marks them as failed.
func Signer(mgr *loop.Manager) {
	validators := map[string]func(*x509.CertificateRequest, []certificatesv1.KeyUsage) error{
		certificatesv1.KubeAPIServerClientSignerName:        validateClient,
		certificatesv1.KubeAPIServerClientKubeletSignerName: validateKubeletClient,
		certificatesv1.KubeletServingSignerName:             validateKubeletServing,
	}
	requests := loop.Watch[*signingRequest](mgr)
	requests.Notify(loop.NewQueue(mgr, "csrsigning", func(ctx context.Context, key loop.Key) error {
		csr := requests.Get(key)
		if csr == nil || validators[csr.Spec.SignerName] == nil || !awaitsCertificate(csr) {
			return nil
		}
		csr = csr.DeepCopy()
		request, err := parseRequest(csr.Spec.Request)
		if err == nil {
			err = validators[csr.Spec.SignerName](request, csr.Spec.Usages)
		}
		if err != nil {
			csr.Status.Conditions = append(csr.Status.Conditions, certificatesv1.CertificateSigningRequestCondition{
				Type:    certificatesv1.CertificateFailed,
				Status:  corev1.ConditionTrue,
				Reason:  "SignerValidationFailure",
				Message: err.Error(),
			})
			return requests.UpdateStatus(ctx, csr)
		}
		authority, err := mgr.Authority()
		if err != nil {
			return err
		}
		if csr.Status.Certificate, err = authority.Sign(template(request, csr.Spec), request.PublicKey); err != nil {
			return err
		}
		return requests.UpdateStatus(ctx, csr)
	}))
}

func awaitsCertificate(csr *signingRequest) bool {
	has := map[certificatesv1.RequestConditionType]bool{}
	for _, condition := range csr.Status.Conditions {
		has[condition.Type] = true // validation allows these three no status but True
	}
	return len(csr.Status.Certificate) == 0 &&
		has[certificatesv1.CertificateApproved] && !has[certificatesv1.CertificateDenied] && !has[certificatesv1.CertificateFailed]
}

func parseRequest(data []byte) (*x509.CertificateRequest, error) {
	block, _ := pem.Decode(data)
	if block == nil {
		return nil, errors.New("the request is not PEM")
	}
	return x509.ParseCertificateRequest(block.Bytes)
}

// template takes only the subject and its names from a request, which could otherwise ask to become an authority.
func template(request *x509.CertificateRequest, spec certificatesv1.CertificateSigningRequestSpec) *x509.Certificate {
	const backdate, short, longest = 5 * time.Minute, 8 * time.Hour, 365 * 24 * time.Hour
	life := longest
	if spec.ExpirationSeconds != nil {
		life = min(life, loop.Seconds(*spec.ExpirationSeconds))
	}
	if life < short { // a short life is not cut shorter by the allowance for clocks that lag
		life += backdate
	}
	start := time.Now().Add(-backdate)
	certificate := &x509.Certificate{
		Subject:               request.Subject,
		DNSNames:              request.DNSNames,
		IPAddresses:           request.IPAddresses,
		EmailAddresses:        request.EmailAddresses,
		URIs:                  request.URIs,
		NotBefore:             start,
		NotAfter:              start.Add(life),
		BasicConstraintsValid: true,
	}
	for _, usage := range spec.Usages {
		switch usage {
		case digitalSignature:
			certificate.KeyUsage |= x509.KeyUsageDigitalSignature
		case keyEncipherment:
			certificate.KeyUsage |= x509.KeyUsageKeyEncipherment
		case clientAuth:
			certificate.ExtKeyUsage = append(certificate.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
		case serverAuth:
			certificate.ExtKeyUsage = append(certificate.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
		}
	}
	return certificate
}

func validateClient(_ *x509.CertificateRequest, usages []certificatesv1.KeyUsage) error {
	for _, usage := range usages {
		if usage != clientAuth && usage != digitalSignature && usage != keyEncipherment {
			return fmt.Errorf("invalid usage for client certificate: %s", usage)
		}
	}
	if !slices.Contains(usages, clientAuth) {
		return fmt.Errorf("missing required usage for client certificate: %s", clientAuth)
	}
	return nil
}

func validateKubeletClient(request *x509.CertificateRequest, usages []certificatesv1.KeyUsage) error {
	switch {
	case len(request.DNSNames) > 0:
		return errAltNames("DNS")
	case len(request.IPAddresses) > 0:
		return errAltNames("IP")
	default:
		return validateKubelet(request, usages, clientAuth)
	}
}

func validateKubeletServing(request *x509.CertificateRequest, usages []certificatesv1.KeyUsage) error {
	if err := validateKubelet(request, usages, serverAuth); err != nil {
		return err
	}
	if len(request.DNSNames) == 0 && len(request.IPAddresses) == 0 {
		return errors.New("DNS or IP subjectAltName is required")
	}
	return nil
}

func validateKubelet(request *x509.CertificateRequest, usages []certificatesv1.KeyUsage, purpose certificatesv1.KeyUsage) error {
	const nodePrefix = "system:node:"
	allowed := []certificatesv1.KeyUsage{digitalSignature, keyEncipherment, purpose}
	slices.Sort(allowed)
	given := append(slices.Clone(usages), keyEncipherment) // that one is optional
	slices.Sort(given)
	switch {
	case !slices.Equal(request.Subject.Organization, []string{"system:nodes"}):
		return errors.New("subject organization is not system:nodes")
	case len(request.EmailAddresses) > 0:
		return errAltNames("Email")
	case len(request.URIs) > 0:
		return errAltNames("URI")
	case !strings.HasPrefix(request.Subject.CommonName, nodePrefix):
		return fmt.Errorf("subject common name does not begin with %s", nodePrefix)
	case !slices.Equal(slices.Compact(given), allowed):
		return fmt.Errorf("usages did not match %v", allowed)
	default:
		return nil
	}
}

func errAltNames(sort string) error { return fmt.Errorf("%s subjectAltNames are not allowed", sort) }
