package api

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

// Others verify service account tokens by OpenID Connect's discovery document and the keys that it leads to.
const (
	issuerPath = "/.well-known/openid-configuration"
	keysPath   = "/openid/v1/jwks"
)

// hasIssuerURL reports whether those are served: OpenID Connect knows no other kind of issuer.
func (a *API) hasIssuerURL() bool { return strings.HasPrefix(a.Registry.TokenIssuer(), "https://") }

func (a *API) serveIssuer(w http.ResponseWriter, r *http.Request) error {
	key, err := a.Registry.TokenKey(r.Context())
	if err != nil {
		return err
	}
	keys := url.URL{Scheme: "https", Host: r.Host, Path: keysPath}
	if r.TLS == nil {
		keys.Scheme = "http"
	}
	w.Header().Set("Cache-Control", "public, max-age=3600")
	return serveJSON(w, r, "application/json", map[string]any{
		"issuer":                                a.Registry.TokenIssuer(),
		"jwks_uri":                              keys.String(),
		"response_types_supported":              []string{"id_token"},
		"subject_types_supported":               []string{"public"},
		"id_token_signing_alg_values_supported": []string{key.Algorithm},
	})
}

func (a *API) serveKeys(w http.ResponseWriter, r *http.Request) error {
	key, err := a.Registry.TokenKey(r.Context())
	if err != nil {
		return err
	}
	w.Header().Set("Cache-Control", "public, max-age=3600")
	return serveJSON(w, r, "application/jwk-set+json", map[string][]registry.JWK{"keys": {key}})
}
