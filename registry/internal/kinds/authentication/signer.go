package authentication

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	"errors"
	"fmt"

	"github.com/golang-jwt/jwt/v5"
	"k8s.io/client-go/util/keyutil"
	"k8s.io/utils/lru"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// verifiedCacheSize bounds the tokens whose signature need not be checked again.
const verifiedCacheSize = 4096

// signer signs service accounts' tokens, and checks their signatures.
type signer struct {
	key      crypto.Signer
	method   jwt.SigningMethod
	verified *lru.Cache
}

type signerKey struct{}

// storedKey is where a server that was given no key keeps its own, so that restarts and replicas agree.
func storedKey() storage.Key {
	return storage.Key{Resource: kind.PrivatePrefix + "keys", Name: "service-accounts"}
}

// ParseSigningKey reads an RSA or ECDSA private key in PEM.
func ParseSigningKey(data []byte) (crypto.Signer, error) {
	parsed, _ := keyutil.ParsePrivateKeyPEM(data)
	if key, ok := parsed.(crypto.Signer); ok && methodFor(key) != nil {
		return key, nil
	}
	return nil, errors.New("the service account key is not an RSA or ECDSA private key in PEM")
}

func methodFor(key crypto.Signer) jwt.SigningMethod {
	switch key := key.(type) {
	case *rsa.PrivateKey:
		return jwt.SigningMethodRS256
	case *ecdsa.PrivateKey:
		return jwt.GetSigningMethod(fmt.Sprintf("ES%d", min(key.Params().BitSize, 512)))
	default:
		return nil
	}
}

func newSigner(key crypto.Signer) *signer {
	return &signer{key: key, method: methodFor(key), verified: lru.New(verifiedCacheSize)}
}

// currentSigner returns errInvalidToken if there is no key yet, since then no token can be ours.
func currentSigner(cluster kind.Cluster) (*signer, error) {
	if key := cluster.Settings().Credentials.SigningKey; key != nil {
		return cluster.State(signerKey{}, func() any { return newSigner(key) }).(*signer), nil
	}
	record := cluster.Store().Get(storedKey())
	if record == nil {
		return nil, errInvalidToken
	}
	return storage.Derive(record, signerKey{}, nil, func() (*signer, error) {
		key, err := ParseSigningKey(record.Value)
		if err != nil {
			return nil, err
		}
		return newSigner(key), nil
	})
}

// sign returns a token, making the key if this is the first.
func sign(ctx context.Context, cluster kind.Cluster, c *claims) (string, error) {
	s, err := currentSigner(cluster)
	if errors.Is(err, errInvalidToken) {
		s, err = createSigner(ctx, cluster)
	}
	if err != nil {
		return "", err
	}
	return jwt.NewWithClaims(s.method, c).SignedString(s.key)
}

func createSigner(ctx context.Context, cluster kind.Cluster) (*signer, error) {
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, err
	}
	if err := kind.StoreOnce(ctx, cluster.Store(), storedKey(), key); err != nil {
		return nil, err
	}
	return currentSigner(cluster)
}

// read returns the claims of a token that bears this key's signature, or nil. It does not validate them.
func (s *signer) read(token string) *claims {
	if known, ok := s.verified.Get(token); ok {
		return known.(*claims)
	}
	c := new(claims)
	if _, err := jwt.ParseWithClaims(token, c, func(*jwt.Token) (any, error) { return s.key.Public(), nil },
		jwt.WithValidMethods([]string{s.method.Alg()}), jwt.WithoutClaimsValidation()); err != nil {
		return nil
	}
	s.verified.Add(token, c)
	return c
}
