// Package nodestats takes the stats Summaries that are pushed to nodes and gives them the effects of a
// kubelet's: the Node's conditions, metrics.k8s.io and the kubelet's resource metrics.
//
// A push stores the Summary, and a small digest from which every other answer is made,
// so nothing about a node lives in memory alone. Start reading at push.go, then digest.go.
package nodestats

import (
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// The storage resources, both keyed by the node's name. Their names and contents are part of the data format.
const (
	Summaries = kind.PrivatePrefix + "summaries"
	digests   = kind.PrivatePrefix + "summarydigests"
)

func summaryKey(node string) storage.Key { return storage.Key{Resource: Summaries, Name: node} }
func digestKey(node string) storage.Key  { return storage.Key{Resource: digests, Name: node} }

// Group returns the kinds of metrics.k8s.io.
func Group() kind.Group {
	return kind.Group{Kinds: []*kind.Kind{nodeMetricsKind(), podMetricsKind()}}
}

// Attach adds the stats subresources, and the removal of a node's Summary, to the Node kind.
func Attach(node *kind.Kind) *kind.Kind {
	attached := *node
	attached.Subresources = append(slices.Clone(node.Subresources), kind.Subresource{
		Name: "proxy",
		Raw:  &kind.Raw{Verbs: []string{"get"}, Kind: "NodeProxyOptions", Serve: serveProxy},
	})
	attached.Subresource("status").Raw = &kind.Raw{Claims: isSummary, Serve: serveStats}
	attached.Deletion.Release = release
	return &attached
}

// LastPush returns when a node's latest Summary arrived, or the zero time if it has none.
func LastPush(store *storage.Store, node string) time.Time {
	record := store.Get(digestKey(node))
	if record == nil {
		return time.Time{}
	}
	return instant(gjson.GetBytes(record.Value, "arrived").Int()).time()
}

func release(w *kind.Write) error {
	if expectDigest(w) != nil {
		w.Stage(summaryKey(w.Name), nil)
		w.Stage(digestKey(w.Name), nil)
	}
	return nil
}

// expectDigest returns the node's digest record, or nil, and has the write start again if a push overtakes it.
// The Node's own revision would not tell, since most pushes leave it alone.
func expectDigest(w *kind.Write) *storage.Record {
	record := w.Cluster.Store().Get(digestKey(w.Name))
	if record == nil {
		w.Expect(digestKey(w.Name), 0)
	} else {
		w.Expect(record.Key, record.Revision)
	}
	return record
}
