// Package apiextensions holds CustomResourceDefinitions and the kinds that they define.
//
// Nothing is registered: what is served is a function of the stored definitions, so servers that share a store
// agree, and a restart has nothing to rebuild. Start reading at [Served]. definition.go is the definition's own
// kind, family.go turns one into custom kinds, and settle.go and cleanup.go do what a cluster's controllers do.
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

type definition = apiextensionsv1.CustomResourceDefinition

const (
	definitionsPlural = "customresourcedefinitions"
	// StoredDefinitions is the storage resource that holds the definitions.
	StoredDefinitions = definitionsPlural + "." + apiextensionsv1.GroupName
)

// Group returns this package's kinds.
func Group() kind.Group { return kind.Group{Kinds: []*kind.Kind{definitionKind()}, Run: run} }

// Served returns the kind that a definition serves at a resource, or nil. It is the same pointer for as long as
// the definition's spec and accepted names stay the same.
func Served(cluster kind.Cluster, resource schema.GroupVersionResource) *kind.Kind {
	record := cluster.Store().Get(definitionKey(resource.GroupResource().String()))
	if record == nil {
		return nil
	}
	// A plural with a dot in it would otherwise find the definition of another group.
	head := headOf(record)
	if head.Spec.Group != resource.Group || !isEstablished(head) && !apihelpers.IsCRDConditionTrue(head, apiextensionsv1.NamesAccepted) {
		return nil
	}
	if v := familyOf(record).version(resource.Version); v != nil && v.Served {
		return v.kind
	}
	return nil
}

// AllServed returns every kind that the established definitions serve.
func AllServed(cluster kind.Cluster) []*kind.Kind {
	var kinds []*kind.Kind
	for record := range cluster.Store().View(storage.Range{Resource: StoredDefinitions}).All() {
		if !isEstablished(headOf(record)) {
			continue
		}
		for _, v := range familyOf(record).versions {
			if v.Served {
				kinds = append(kinds, v.kind)
			}
		}
	}
	return kinds
}

func isEstablished(d *definition) bool {
	return apihelpers.IsCRDConditionTrue(d, apiextensionsv1.Established)
}

func definitionKey(name string) storage.Key {
	return storage.Key{Resource: StoredDefinitions, Name: name}
}

// groupOf relies on a definition being named by its plural and its group.
func groupOf(name string) string {
	_, group, _ := strings.Cut(name, ".")
	return group
}

type headSlot struct{}

const headPaths = `{"metadata":{metadata.name,metadata.deletionTimestamp,metadata.finalizers,` +
	`"annotations":{"api-approved.kubernetes.io":metadata.annotations.api-approved\.kubernetes\.io}},` +
	`"spec":{spec.group,spec.names,spec.conversion},status}`

// headOf returns the few fields of a stored definition that decide whether it is served and what is left to do
// about it. The schemas, which can run to a megabyte, are skipped. The result is shared.
func headOf(record *storage.Record) *definition {
	head, _ := storage.Derive(record, headSlot{}, nil, func() (*definition, error) {
		head := new(definition)
		mustDecode([]byte(gjson.GetBytes(record.Value, headPaths).Raw), head)
		return head, nil
	})
	return head
}
