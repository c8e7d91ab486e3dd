package auth

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apiserver/pkg/authentication/user"
)

// peer is who is at the other end of a connection. Checking a certificate costs more than most requests do,
// so it is done once.
type peer struct {
	once sync.Once
	user authenticationv1.UserInfo
	// validUntil is the zero time if the certificate is not accepted.
	validUntil time.Time
}

type peerKey struct{}

// ConnContext is for [http.Server.ConnContext].
func ConnContext(ctx context.Context, _ net.Conn) context.Context {
	return context.WithValue(ctx, peerKey{}, new(peer))
}

func (g *Gate) certificateHolder(r *http.Request) (authenticationv1.UserInfo, bool) {
	p := r.Context().Value(peerKey{}).(*peer)
	p.once.Do(func() { p.verify(r.TLS.PeerCertificates, g.ClientCAs) })
	return p.user, time.Now().Before(p.validUntil)
}

func (p *peer) verify(shown []*x509.Certificate, roots *x509.CertPool) {
	leaf := shown[0]
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	for _, intermediate := range shown[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	chains, err := leaf.Verify(options)
	if err != nil || leaf.Subject.CommonName == "" {
		return
	}
	p.validUntil = slices.MinFunc(chains[0], func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter
	p.user = authenticationv1.UserInfo{
		Username: leaf.Subject.CommonName, Groups: withGroup(leaf.Subject.Organization, user.AllAuthenticated),
		Extra: map[string]authenticationv1.ExtraValue{user.CredentialIDKey: {fmt.Sprintf("X509SHA256=%x", sha256.Sum256(leaf.Raw))}},
	}
}
