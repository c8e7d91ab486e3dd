// Package schemas describes the built-in kinds: as JSON Schemas to validate
// against, as merge types for server-side apply, and as OpenAPI documents.
package schemas
