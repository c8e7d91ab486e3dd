// Package certs is a server's own certificate authority. It issues ECDSA certificates, and can keep them in a folder.
//
// Start reading at [Open].
package certs

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
)

const (
	year = 365 * 24 * time.Hour
	// A certificate is renewed at a start if it has less than a year left, so no run of a year outlasts it.
	authorityLife, certificateLife, renewBefore = 20 * year, 2 * year, year
)

// AuthorityName is the common name of every authority that [Open] makes.
const AuthorityName = "mini-apiserver-ca"

// Pair is a certificate with its key, parsed and as PEM.
type Pair struct {
	tls.Certificate
	CertPEM, KeyPEM []byte
}

// Authority issues certificates.
type Authority struct {
	Pair
	folder string
}

// Open returns the authority that is kept in a folder, or a new one. With no folder, nothing is kept.
func Open(folder string) (*Authority, error) {
	a := &Authority{folder: folder}
	var err error
	if a.Pair, err = a.read("ca.pem"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		// Replacing it would lock out every client.
		return nil, fmt.Errorf("read the certificate authority: %w; restore %s, or delete it to get a new one", err, a.path("ca.pem"))
	}
	if err != nil || !isCurrent(a.Leaf) {
		a.Pair, err = issue(&x509.Certificate{
			Subject: pkix.Name{CommonName: AuthorityName}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
		}, authorityLife, nil)
		if err == nil && folder != "" {
			err = sysutil.WritePrivateFile(a.path("ca.pem"), slices.Concat(a.CertPEM, a.KeyPEM))
		}
		if err != nil {
			return nil, fmt.Errorf("make the certificate authority: %w", err)
		}
	}
	return a, a.keep("ca.crt", a.CertPEM)
}

// Serving returns a certificate for a server that goes by these names and addresses.
func (a *Authority) Serving(hosts []string) (Pair, error) {
	wanted := &x509.Certificate{Subject: pkix.Name{CommonName: "mini-apiserver"}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	for _, host := range hosts {
		if address := net.ParseIP(host); address != nil {
			wanted.IPAddresses = append(wanted.IPAddresses, address)
		} else {
			wanted.DNSNames = append(wanted.DNSNames, host)
		}
	}
	return a.ensure("server.pem", wanted)
}

// Client returns a certificate by which a user of one group can call.
func (a *Authority) Client(user, group string) (Pair, error) {
	return a.ensure(user+".pem", &x509.Certificate{
		Subject: pkix.Name{CommonName: user, Organization: []string{group}}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
}

// Sign returns, as PEM, a certificate for somebody else's key.
func (a *Authority) Sign(template *x509.Certificate, publicKey any) ([]byte, error) {
	signed, err := x509.CreateCertificate(rand.Reader, template, a.Leaf, publicKey, a.PrivateKey)
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), nil
}

// ensure returns the certificate in a file if it still fits, and otherwise replaces it.
func (a *Authority) ensure(file string, wanted *x509.Certificate) (Pair, error) {
	kept, err := a.read(file)
	if err == nil && isCurrent(kept.Leaf) && kept.Leaf.CheckSignatureFrom(a.Leaf) == nil &&
		slices.Equal(kept.Leaf.DNSNames, wanted.DNSNames) && slices.EqualFunc(kept.Leaf.IPAddresses, wanted.IPAddresses, net.IP.Equal) {
		return kept, nil
	}
	pair, err := issue(wanted, certificateLife, &a.Pair)
	if err != nil {
		return Pair{}, fmt.Errorf("issue a certificate for %s: %w", wanted.Subject.CommonName, err)
	}
	return pair, a.keep(file, slices.Concat(pair.CertPEM, pair.KeyPEM))
}

func isCurrent(certificate *x509.Certificate) bool {
	return time.Since(certificate.NotBefore) >= 0 && time.Until(certificate.NotAfter) > renewBefore
}

func (a *Authority) path(file string) string { return filepath.Join(a.folder, file) }

func (a *Authority) read(file string) (Pair, error) {
	if a.folder == "" {
		return Pair{}, fs.ErrNotExist
	}
	data, err := os.ReadFile(a.path(file))
	if err != nil {
		return Pair{}, err
	}
	certificate, err := tls.X509KeyPair(data, data)
	if err != nil {
		return Pair{}, err
	}
	return pairOf(certificate)
}

// keep does not wait for the disk: the next start makes again whatever a crash has damaged.
func (a *Authority) keep(file string, data []byte) error {
	if a.folder == "" {
		return nil
	}
	if kept, _ := os.ReadFile(a.path(file)); bytes.Equal(kept, data) {
		return nil
	}
	return os.WriteFile(a.path(file), data, 0o600)
}

// issue makes a key and its certificate, which is self-signed if there is no issuer.
func issue(template *x509.Certificate, life time.Duration, issuer *Pair) (Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, err
	}
	template.KeyUsage |= x509.KeyUsageDigitalSignature
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(life) // the hour is for clocks that lag
	parent, parentKey := template, any(key)
	if issuer != nil {
		parent, parentKey = issuer.Leaf, issuer.PrivateKey
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	if err != nil {
		return Pair{}, err
	}
	leaf, err := x509.ParseCertificate(signed)
	if err != nil {
		return Pair{}, err
	}
	return pairOf(tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key, Leaf: leaf})
}

func pairOf(certificate tls.Certificate) (Pair, error) {
	key, err := keyutil.MarshalPrivateKeyToPEM(certificate.PrivateKey)
	return Pair{certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Leaf.Raw}), key}, err
}
