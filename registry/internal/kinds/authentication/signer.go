package authentication

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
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
	keyID    string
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
	public, _ := x509.MarshalPKIXPublicKey(key.Public()) // fails for no key that was parsed
	digest := sha256.Sum256(public)
	keyID := base64.RawURLEncoding.EncodeToString(digest[:])
	return &signer{key: key, method: methodFor(key), keyID: keyID, verified: lru.New(verifiedCacheSize)}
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

func sign(ctx context.Context, cluster kind.Cluster, c *claims) (string, error) {
	s, err := ensureSigner(ctx, cluster)
	if err != nil {
		return "", err
	}
	token := jwt.NewWithClaims(s.method, c)
	token.Header = map[string]any{"alg": s.method.Alg(), "kid": s.keyID}
	return token.SignedString(s.key)
}

// ensureSigner makes the key if there is none yet.
func ensureSigner(ctx context.Context, cluster kind.Cluster) (*signer, error) {
	if s, err := currentSigner(cluster); !errors.Is(err, errInvalidToken) {
		return s, err
	}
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
