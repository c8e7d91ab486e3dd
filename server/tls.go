package server

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"

	"github.com/mini-apiserver/mini-apiserver/internal/certs"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/auth"
)

// TLS configures a server that speaks HTTPS, asks who is calling, and enforces RBAC. The zero value works.
type TLS struct {
	// Dir is where the server keeps its own certificate authority and certificates. Without it, each start makes new ones.
	Dir string
	// Hosts are further names and addresses for the serving certificate that the server makes.
	Hosts []string
	// CertFile and KeyFile hold, as PEM, a serving certificate to use instead.
	CertFile, KeyFile string
	// ClientCAFile holds authorities whose client certificates are accepted, beside the server's own.
	ClientCAFile string
	// RefuseAnonymous answers 401 to a caller without credentials, whatever RBAC grants, except for health and the version.
	RefuseAnonymous bool
	// AlwaysAllow leaves RBAC off, so that all who have credentials may do anything. It implies RefuseAnonymous.
	AlwaysAllow bool
}

// identity is the certificates of both ends. Its zero value stands for plain HTTP.
type identity struct {
	serving     *tls.Config
	admin       rest.TLSClientConfig
	authority   *certs.Authority
	clientCAPEM []byte
}

// load returns the identity of a server that is bound to one host, and whose URL has another or the same.
func (t *TLS) load(boundHost, urlHost string) (identity, error) {
	authority, err := certs.Open(t.Dir)
	if err != nil {
		return identity{}, err
	}
	admin, err := authority.Client(auth.Admin, user.SystemPrivilegedGroup)
	if err != nil {
		return identity{}, err
	}
	var others []*x509.Certificate
	if t.ClientCAFile != "" {
		if others, err = certutil.CertsFromFile(t.ClientCAFile); err != nil {
			return identity{}, fmt.Errorf("read the client CA file: %w", err)
		}
	}
	clientCAPEM, err := certutil.EncodeCertificates(append(others, authority.Leaf)...)
	if err != nil {
		return identity{}, err
	}
	clientCAs := x509.NewCertPool()
	clientCAs.AppendCertsFromPEM(clientCAPEM)
	serving, trusted, err := t.servingCertificate(authority, append(hostNamesFor(boundHost), urlHost))
	if err != nil {
		return identity{}, err
	}
	return identity{
		authority:   authority,
		clientCAPEM: clientCAPEM,
		// A certificate is only asked for: one that is not accepted gets a 401, which says more than a broken handshake.
		serving: &tls.Config{Certificates: []tls.Certificate{serving}, ClientAuth: tls.RequestClientCert, ClientCAs: clientCAs},
		admin: rest.TLSClientConfig{
			CAData: trusted, CertData: admin.CertPEM, KeyData: admin.KeyPEM, ServerName: tlsServerName(serving.Leaf, urlHost),
		},
	}, nil
}

// servingCertificate also returns, as PEM, what a client must trust.
func (t *TLS) servingCertificate(authority *certs.Authority, hosts []string) (serving tls.Certificate, trusted []byte, err error) {
	if t.CertFile == "" && t.KeyFile == "" {
		hosts = slices.Concat(hosts, t.Hosts, []string{"localhost", "127.0.0.1", "::1", "kubernetes.default.svc"})
		slices.Sort(hosts)
		own, err := authority.Serving(slices.Compact(hosts))
		return own.Certificate, authority.CertPEM, err
	}
	if len(t.Hosts) > 0 {
		return serving, nil, errors.New("names cannot be added to a serving certificate that is given")
	}
	if serving, err = tls.LoadX509KeyPair(t.CertFile, t.KeyFile); err != nil {
		return serving, nil, fmt.Errorf("load the serving certificate %q with the key %q: %w", t.CertFile, t.KeyFile, err)
	}
	chain, err := certutil.CertsFromFile(t.CertFile) // the file may also hold the key
	if err == nil {
		trusted, err = certutil.EncodeCertificates(chain...)
	}
	return serving, trusted, err
}

// hostNamesFor returns what clients may call a server that is bound to a host: for all addresses, this machine's.
func hostNamesFor(host string) (hosts []string) {
	if host != "" && !net.ParseIP(host).IsUnspecified() {
		return []string{host}
	}
	if name, err := os.Hostname(); err == nil {
		hosts = append(hosts, name)
	}
	addresses, _ := net.InterfaceAddrs() // without them, the other names still serve
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok {
			hosts = append(hosts, network.IP.String())
		}
	}
	return hosts
}

// tlsServerName returns a name that a given certificate has, if it lacks the host by which it is reached.
func tlsServerName(certificate *x509.Certificate, host string) string {
	switch {
	case certificate.VerifyHostname(host) == nil:
		return ""
	case len(certificate.DNSNames) > 0:
		return certificate.DNSNames[0]
	case len(certificate.IPAddresses) > 0:
		return certificate.IPAddresses[0].String()
	default:
		return ""
	}
}
