// Package apiextensions holds CustomResourceDefinitions and the kinds that they define.
//
// Nothing is registered: what is served is a function of the stored CRDs, so servers that share a store
// agree, and a restart has nothing to rebuild. Start reading at [Served]. crd.go is the CRD's own
// kind, versions.go turns one into custom kinds, and settle.go and cleanup.go do what a cluster's controllers do.
package apiextensions

import (
	"strings"

	"github.com/tidwall/gjson"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// crd is short for the name that most signatures here need.
type crd = apiextensionsv1.CustomResourceDefinition

const (
	crdPlural = "customresourcedefinitions"
	// StoredDefinitions is the storage resource that holds the CRDs.
	StoredDefinitions = crdPlural + "." + apiextensionsv1.GroupName
)

// Group returns this package's kinds.
func Group() kind.Group { return kind.Group{Kinds: []*kind.Kind{crdKind()}, Run: run, Sync: syncAll} }

// Served returns the kind that a CRD serves at a resource, or nil. It is the same pointer for as long as
// the CRD's spec and accepted names stay the same.
func Served(cluster kind.Cluster, resource schema.GroupVersionResource) *kind.Kind {
	record := cluster.Store().Get(crdKey(resource.GroupResource().String()))
	if record == nil {
		return nil
	}
	// A plural with a dot in it would otherwise find the CRD of another group.
	head := headOf(record)
	if head.Spec.Group != resource.Group || !isEstablished(head) && !apihelpers.IsCRDConditionTrue(head, apiextensionsv1.NamesAccepted) {
		return nil
	}
	if v := versionsOf(record).version(resource.Version); v != nil && v.Served {
		return v.kind
	}
	return nil
}

// AllServed returns every kind that the established CRDs serve.
func AllServed(cluster kind.Cluster) []*kind.Kind {
	var kinds []*kind.Kind
	for record := range cluster.Store().View(storage.Range{Resource: StoredDefinitions}).All() {
		if !isEstablished(headOf(record)) {
			continue
		}
		for _, v := range versionsOf(record).versions {
			if v.Served {
				kinds = append(kinds, v.kind)
			}
		}
	}
	return kinds
}

func isEstablished(d *crd) bool {
	return apihelpers.IsCRDConditionTrue(d, apiextensionsv1.Established)
}

func crdKey(name string) storage.Key {
	return storage.Key{Resource: StoredDefinitions, Name: name}
}

// groupOf relies on a CRD being named by its plural and its group.
func groupOf(name string) string {
	_, group, _ := strings.Cut(name, ".")
	return group
}

type headSlot struct{}

const headPaths = `{"metadata":{metadata.name,metadata.deletionTimestamp,metadata.finalizers,` +
	`"annotations":{"api-approved.kubernetes.io":metadata.annotations.api-approved\.kubernetes\.io}},` +
	`"spec":{spec.group,spec.names,spec.conversion},status}`

// headOf returns the few fields of a stored CRD that decide whether it is served and what is left to do
// about it. The schemas, which can run to a megabyte, are skipped. The result is shared.
func headOf(record *storage.Record) *crd {
	head, _ := storage.Derive(record, headSlot{}, nil, func() (*crd, error) {
		head := new(crd)
		mustDecode([]byte(gjson.GetBytes(record.Value, headPaths).Raw), head)
		return head, nil
	})
	return head
}
