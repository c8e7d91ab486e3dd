package kind

import (
	"crypto"

	authenticationv1 "k8s.io/api/authentication/v1"
)

// Access is something that a user wants to do: to a Path that is no resource, or else to a resource.
type Access struct {
	User                         authenticationv1.UserInfo
	Verb                         string
	Group, Resource, Subresource string
	Namespace, Name              string
	Path                         string
}

// Credentials are what a server needs to issue and to check bearer tokens.
type Credentials struct {
	// ClientCA returns, as PEM, the authorities of client certificates. It is nil for a cluster without users.
	ClientCA func() ([]byte, error)
	Tokens   map[string]authenticationv1.UserInfo
	// SigningKey is nil if the key is kept in the store.
	SigningKey crypto.Signer
	Issuer     string
	Audiences  []string
}
