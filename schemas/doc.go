// Package schemas describes the built-in kinds: as JSON Schemas to validate against ([Validator], and
// [SummaryValidator] for node stats), as merge types for server-side apply ([TypeConverter]), and as OpenAPI
// documents ([OpenAPIV3], [OpenAPIV2]). [Service] is the one kind whose Go type is not that of k8s.io/api.
//
// Users normally want package server or server/servertest, which serve all this.
//
// The descriptions are made from the files under generated/, which the generator derives from the Go types and from
// the hand-written files under constraints/. Start reading at constraints/README.md. Nothing is parsed until a kind
// is first used, and what is made then is shared by the process and must not be changed.
package schemas

import (
	"embed"
	"sync"

	"github.com/mini-apiserver/mini-apiserver/schemas/internal/catalog"
)

//go:generate go run ./internal/generate

//go:embed generated
var generated embed.FS

var builtIn = sync.OnceValue(func() *catalog.Catalog { return catalog.New(generated) })
