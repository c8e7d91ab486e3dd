package catalog

import (
	"path"
	"strings"
)

// Package is a Go package of API types.
type Package struct {
	Import string
	Group  string
}

const (
	apiModule = "k8s.io/api/"
	// MetaImport is the package of the types that all groups share.
	MetaImport = "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Packages lists the packages whose kinds are described. One whose types have SwaggerDoc methods also belongs in
// openapi/descriptions.go.
func Packages() []Package {
	return []Package{
		{apiModule + "core/v1", ""},
		{apiModule + "admission/v1", "admission.k8s.io"},
		{apiModule + "admissionregistration/v1", "admissionregistration.k8s.io"},
		{apiModule + "admissionregistration/v1beta1", "admissionregistration.k8s.io"},
		{apiModule + "apidiscovery/v2", "apidiscovery.k8s.io"},
		{apiModule + "apps/v1", "apps"},
		{apiModule + "authentication/v1", "authentication.k8s.io"},
		{apiModule + "authorization/v1", "authorization.k8s.io"},
		{apiModule + "autoscaling/v1", "autoscaling"},
		{apiModule + "autoscaling/v2", "autoscaling"},
		{apiModule + "batch/v1", "batch"},
		{apiModule + "certificates/v1", "certificates.k8s.io"},
		{apiModule + "coordination/v1", "coordination.k8s.io"},
		{apiModule + "discovery/v1", "discovery.k8s.io"},
		{apiModule + "events/v1", "events.k8s.io"},
		{apiModule + "flowcontrol/v1", "flowcontrol.apiserver.k8s.io"},
		{apiModule + "flowcontrol/v1beta3", "flowcontrol.apiserver.k8s.io"},
		{apiModule + "networking/v1", "networking.k8s.io"},
		{apiModule + "node/v1", "node.k8s.io"},
		{apiModule + "policy/v1", "policy"},
		{apiModule + "rbac/v1", "rbac.authorization.k8s.io"},
		{apiModule + "resource/v1", "resource.k8s.io"},
		{apiModule + "scheduling/v1", "scheduling.k8s.io"},
		{apiModule + "storage/v1", "storage.k8s.io"},
		{apiModule + "storagemigration/v1", "storagemigration.k8s.io"},
		{"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1", "apiextensions.k8s.io"},
		{"k8s.io/kube-aggregator/pkg/apis/apiregistration/v1", "apiregistration.k8s.io"},
		{"k8s.io/metrics/pkg/apis/metrics/v1", "metrics.k8s.io"},
		{"k8s.io/metrics/pkg/apis/metrics/v1beta1", "metrics.k8s.io"},
		{MetaImport, "meta.k8s.io"},
		// Status and its like are also kinds of the core group.
		{MetaImport, ""},
	}
}

// Version is the API version that the package holds.
func (p Package) Version() string { return path.Base(p.Import) }

// Name is what definitions, references and constraint files call a Go type:
// the last two parts of its import path, then its name, as in core.v1.Pod.
func Name(importPath, typeName string) string {
	return path.Base(path.Dir(importPath)) + "." + path.Base(importPath) + "." + typeName
}

// SplitName splits core.v1.Pod into core.v1 and Pod.
func SplitName(name string) (pkg, typeName string) {
	dot := strings.LastIndexByte(name, '.')
	return name[:max(dot, 0)], name[dot+1:]
}
