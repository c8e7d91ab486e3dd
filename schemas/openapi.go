package schemas

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/schemas/internal/openapi"
)

// Endpoint is a served resource or subresource.
type Endpoint struct {
	Resource schema.GroupVersionResource
	// Subresource is empty for the resource itself.
	Subresource string
	// Kind is what the endpoint takes and answers with. A subresource's may be of another group.
	Kind schema.GroupVersionKind
	// ListKind defaults to the kind's name with "List" added.
	ListKind   string
	Namespaced bool
	// Verbs are as discovery names them.
	Verbs []string
	// Custom is a custom resource's openAPIV3Schema, as JSON. It is nil for
	// built-in kinds, and is not needed for subresources.
	Custom []byte
}

// OpenAPIV3 returns the JSON document for the endpoints of one group version.
// The same endpoints give the same bytes; they are made anew on each call.
func OpenAPIV3(p profile.Profile, endpoints []Endpoint) ([]byte, error) {
	return openapi.V3(builtIn(), p, internalEndpoints(endpoints))
}

// OpenAPIV2 makes a server's one document for all endpoints, and keeps the parts of the last. The zero value is ready.
type OpenAPIV2 struct{ parts openapi.V2 }

// Document returns the document as JSON or as protobuf. The profile must be the same each time.
func (o *OpenAPIV2) Document(p profile.Profile, endpoints []Endpoint, protobuf bool) ([]byte, error) {
	return o.parts.Document(builtIn(), p, internalEndpoints(endpoints), protobuf)
}

func internalEndpoints(endpoints []Endpoint) []openapi.Endpoint {
	converted := make([]openapi.Endpoint, len(endpoints))
	for i, endpoint := range endpoints {
		converted[i] = openapi.Endpoint(endpoint)
	}
	return converted
}
