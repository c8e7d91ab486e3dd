// Package kindtest stands in for the engine, in tests of code that only reads from a [kind.Cluster].
package kindtest

import (
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// Cluster is a store in memory. The methods of [kind.Cluster] that it does not define panic.
type Cluster struct {
	kind.Cluster
	// Kinds are those among which Equivalent looks.
	Kinds []*kind.Kind

	t        *testing.T
	settings kind.Settings
	store    *storage.Store
	state    sync.Map
}

// NewCluster returns an empty cluster, which lasts as long as the test.
func NewCluster(t *testing.T, settings kind.Settings) *Cluster {
	t.Helper()
	store, err := storage.Open(t.Context(), storage.NewMemory(storage.Snapshot{}), storage.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	return &Cluster{t: t, settings: settings, store: store}
}

// Put stores an object, given as the inside of a YAML mapping, with no defaults and no validation.
func (c *Cluster) Put(resource, fields string) {
	c.t.Helper()
	value, err := yaml.YAMLToJSON([]byte("{" + fields + "}"))
	if err != nil {
		c.t.Fatal(err)
	}
	var object metav1.PartialObjectMetadata
	if err := kind.Decode(value, &object); err != nil {
		c.t.Fatal(err)
	}
	txn := storage.Txn{Write: map[storage.Key][]byte{kind.KeyOf(resource, &object): value}}
	if _, err := c.store.Commit(c.t.Context(), txn); err != nil {
		c.t.Fatal(err)
	}
}

// Settings implements [kind.Cluster].
func (c *Cluster) Settings() *kind.Settings { return &c.settings }

// Store implements [kind.Cluster].
func (c *Cluster) Store() *storage.Store { return c.store }

// State implements [kind.Cluster].
func (c *Cluster) State(key any, create func() any) any {
	value, _ := c.state.LoadOrStore(key, create())
	return value
}

// Equivalent implements [kind.Cluster].
func (c *Cluster) Equivalent(to *kind.Kind, resource schema.GroupVersionResource) *kind.Kind {
	for _, other := range c.Kinds {
		if other.Resource() == resource && other.Stored() == to.Stored() {
			return other
		}
	}
	return nil
}
