package nodestats

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

func nodeMetricsKind() *kind.Kind {
	return &kind.Kind{
		Type:    kind.TypeOf[metricsv1beta1.NodeMetrics](metricsv1beta1.SchemeGroupVersion, nil),
		Plural:  "nodes",
		Compute: nodeMetrics,
		Table: usageTable(func(node *metricsv1beta1.NodeMetrics) ([]metricsv1beta1.ContainerMetrics, metav1.Duration) {
			return []metricsv1beta1.ContainerMetrics{{Usage: node.Usage}}, node.Window
		}),
	}
}

func podMetricsKind() *kind.Kind {
	return &kind.Kind{
		Type:       kind.TypeOf[metricsv1beta1.PodMetrics](metricsv1beta1.SchemeGroupVersion, nil),
		Plural:     "pods",
		Namespaced: true,
		Compute:    podMetrics,
		Table: usageTable(func(pod *metricsv1beta1.PodMetrics) ([]metricsv1beta1.ContainerMetrics, metav1.Duration) {
			return pod.Containers, pod.Window
		}),
	}
}

// usageTable has metrics-server's columns. read returns the parts to add up, and the window.
func usageTable[P kind.Object](read func(P) ([]metricsv1beta1.ContainerMetrics, metav1.Duration)) kind.Table {
	total := func(name corev1.ResourceName, description string) kind.Column {
		column := kind.Cells(string(name), description, func(metrics P) string {
			var total resource.Quantity
			parts, _ := read(metrics)
			for _, part := range parts {
				total.Add(part.Usage[name])
			}
			return total.String()
		})
		column.Format = "quantity"
		return column
	}
	window := kind.Cells("Window", "The time over which CPU use is averaged.", func(metrics P) string {
		_, window := read(metrics)
		return window.Duration.String()
	})
	window.Format = "duration"
	return kind.Table{Columns: []kind.Column{
		kind.NameColumn(), total(corev1.ResourceCPU, "Cores in use."), total(corev1.ResourceMemory, "The working set."), window,
	}}
}

// maxAge is how long after a push its figures are served: metrics-server, too, forgets a node that it cannot scrape.
// It is at least two intervals of the simulated nodes, each of which waits 60 ms for every node that there is.
func maxAge(nodes int) time.Duration {
	return max(90*time.Second, time.Duration(nodes)*120*time.Millisecond)
}

// usageReader reads the digests that are not stale, for one request.
type usageReader struct {
	store  *storage.Store
	now    time.Time
	maxAge time.Duration
	// reporters holds the digests that have a pod of each name, latest arrival first. It is made only if needed.
	reporters map[string][]*digest
}

func newUsageReader(store *storage.Store) *usageReader {
	return &usageReader{store: store, now: time.Now(), maxAge: maxAge(store.Count("nodes", ""))}
}

// fresh is digestOf, but a stale digest is empty. One that arrived far in the future, by a wrong clock, is stale too.
func (r *usageReader) fresh(record *storage.Record) (*digest, error) {
	d, err := digestOf(record)
	if err == nil && r.now.Sub(d.Arrived.time()).Abs() > r.maxAge {
		return &digest{}, nil
	}
	return d, err
}

func nodeMetrics(call kind.Call) ([]kind.Object, error) {
	r := newUsageReader(call.Cluster.Store())
	var all []kind.Object
	for node := range r.store.View(storage.Range{Resource: "nodes", Name: call.Name}).All() {
		d, err := r.fresh(r.store.Get(digestKey(node.Name)))
		if err != nil {
			return nil, err
		}
		if used := d.Node.resources(); used != nil {
			metrics := &metricsv1beta1.NodeMetrics{ObjectMeta: metadataOf(node), Usage: used}
			metrics.SetGroupVersionKind(call.Kind.GVK)
			metrics.Timestamp, metrics.Window = d.Node.period()
			all = append(all, metrics)
		}
	}
	return all, nil
}

func podMetrics(call kind.Call) ([]kind.Object, error) {
	r := newUsageReader(call.Cluster.Store())
	var all []kind.Object
	for pod := range r.store.View(storage.Range{Resource: "pods", Namespace: call.Namespace, Name: call.Name}).All() {
		used, err := r.pod(pod)
		if err != nil {
			return nil, err
		}
		if metrics := used.metrics(); metrics != nil {
			metrics.SetGroupVersionKind(call.Kind.GVK)
			metrics.ObjectMeta = metadataOf(pod)
			all = append(all, metrics)
		}
	}
	return all, nil
}

// pod asks the pod's own node and then the others, since without a scheduler a pod may have no node.
// A pod that none of them reports has no containers.
func (r *usageReader) pod(pod *storage.Record) (podUsage, error) {
	get := func(path string) string { return gjson.GetBytes(pod.Value, path).Str }
	key := podKey(pod.Namespace, pod.Name)
	// A kubelet knows a static pod by the hash in this annotation, not by the uid of its mirror pod.
	uids := []string{get("metadata.uid"), get("metadata.annotations." + gjson.Escape(corev1.MirrorPodAnnotationKey))}
	own, err := r.fresh(r.store.Get(digestKey(get("spec.nodeName"))))
	if err != nil {
		return podUsage{}, err
	}
	if used, found := own.pod(key, uids...); found {
		return used, nil
	}
	if r.reporters == nil {
		if err := r.indexReporters(); err != nil {
			return podUsage{}, err
		}
	}
	for _, d := range r.reporters[key] {
		if used, found := d.pod(key, uids...); found {
			return used, nil
		}
	}
	return podUsage{}, nil
}

func (r *usageReader) indexReporters() error {
	var all []*digest
	for record := range r.store.View(storage.Range{Resource: digests}).All() {
		d, err := r.fresh(record)
		if err != nil {
			return err
		}
		all = append(all, d)
	}
	slices.SortStableFunc(all, func(a, b *digest) int { return cmp.Compare(b.Arrived, a.Arrived) })
	r.reporters = map[string][]*digest{}
	for _, d := range all {
		for key := range d.Pods {
			r.reporters[key] = append(r.reporters[key], d)
		}
	}
	return nil
}

// metrics is nil unless every container has its figures: an autoscaler would take a part for the whole.
func (p podUsage) metrics() *metricsv1beta1.PodMetrics {
	if len(p.Containers) == 0 {
		return nil
	}
	metrics := &metricsv1beta1.PodMetrics{}
	for i, name := range slices.Sorted(maps.Keys(p.Containers)) {
		used := p.Containers[name].resources()
		if used == nil {
			return nil
		}
		metrics.Containers = append(metrics.Containers, metricsv1beta1.ContainerMetrics{Name: name, Usage: used})
		if end, window := p.Containers[name].period(); i == 0 || end.Before(&metrics.Timestamp) {
			metrics.Timestamp, metrics.Window = end, window
		}
	}
	return metrics
}

// resources is nil unless both figures are known, because kubectl would show the missing one as zero.
func (u usage) resources() corev1.ResourceList {
	if u.NanoCores == nil || u.Memory == nil {
		return nil
	}
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewScaledQuantity(capped(*u.NanoCores), resource.Nano),
		corev1.ResourceMemory: byteQuantity(*u.Memory),
	}
}

func (u usage) period() (end metav1.Time, window metav1.Duration) {
	return metav1.NewTime(u.Sampled.time()), metav1.Duration{Duration: cmp.Or(u.Window, kubeletWindow)}
}

// metadataOf gives metrics the name and labels of their subject, without decoding the rest of it.
func metadataOf(subject *storage.Record) metav1.ObjectMeta {
	metadata := metav1.ObjectMeta{
		Namespace: subject.Namespace, Name: subject.Name, CreationTimestamp: metav1.Now(), Labels: map[string]string{},
	}
	for key, value := range gjson.GetBytes(subject.Value, "metadata.labels").ForEach {
		metadata.Labels[key.Str] = value.Str
	}
	return metadata
}
