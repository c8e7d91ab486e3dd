package authentication

import (
	"context"
	"crypto/ecdsa"
	"crypto/rsa"
	"encoding/base64"
	"math/big"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// JWK is a public key in the form of RFC 7517.
type JWK struct {
	Use       string `json:"use"`
	Type      string `json:"kty"`
	ID        string `json:"kid"`
	Algorithm string `json:"alg"`
	N         string `json:"n,omitempty"`
	E         string `json:"e,omitempty"`
	Curve     string `json:"crv,omitempty"`
	X         string `json:"x,omitempty"`
	Y         string `json:"y,omitempty"`
}

// PublicKey returns the key that verifies the cluster's tokens, making it if there is none yet.
func PublicKey(ctx context.Context, cluster kind.Cluster) (JWK, error) {
	s, err := ensureSigner(ctx, cluster)
	if err != nil {
		return JWK{}, err
	}
	encode := base64.RawURLEncoding.EncodeToString
	jwk := JWK{Use: "sig", ID: s.keyID, Algorithm: s.method.Alg()}
	switch key := s.key.Public().(type) {
	case *rsa.PublicKey:
		jwk.Type, jwk.N, jwk.E = "RSA", encode(key.N.Bytes()), encode(big.NewInt(int64(key.E)).Bytes())
	case *ecdsa.PublicKey:
		point, err := key.Bytes() // a byte for the format, then both coordinates
		if err != nil {
			return JWK{}, err
		}
		size := len(point) / 2
		jwk.Type, jwk.Curve, jwk.X, jwk.Y = "EC", key.Params().Name, encode(point[1:1+size]), encode(point[1+size:])
	}
	return jwk, nil
}
