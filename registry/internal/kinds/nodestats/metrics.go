package nodestats

import (
	"cmp"
	"maps"
	"slices"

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

func nodeMetrics(call kind.Call) ([]kind.Object, error) {
	store := call.Cluster.Store()
	var all []kind.Object
	for node := range store.View(storage.Range{Resource: "nodes", Name: call.Name}).All() {
		d, err := digestOf(store.Get(digestKey(node.Name)))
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
	finder := podFinder{store: call.Cluster.Store()}
	var all []kind.Object
	for pod := range finder.store.View(storage.Range{Resource: "pods", Namespace: call.Namespace, Name: call.Name}).All() {
		used, err := finder.find(pod)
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

// podFinder finds the figures of stored pods, for one request.
type podFinder struct {
	store *storage.Store
	// reporters holds the digests that have a pod of each name, latest arrival first. It is made only if needed.
	reporters map[string][]*digest
}

// find asks the pod's own node and then the others, since without a scheduler a pod may have no node.
// A pod that none of them reports has no containers.
func (f *podFinder) find(pod *storage.Record) (podUsage, error) {
	key, uid := podKey(pod.Namespace, pod.Name), gjson.GetBytes(pod.Value, "metadata.uid").Str
	own, err := digestOf(f.store.Get(digestKey(gjson.GetBytes(pod.Value, "spec.nodeName").Str)))
	if err != nil {
		return podUsage{}, err
	}
	if used, found := own.pod(key, uid); found {
		return used, nil
	}
	if f.reporters == nil {
		if err := f.index(); err != nil {
			return podUsage{}, err
		}
	}
	for _, d := range f.reporters[key] {
		if used, found := d.pod(key, uid); found {
			return used, nil
		}
	}
	return podUsage{}, nil
}

func (f *podFinder) index() error {
	var all []*digest
	for record := range f.store.View(storage.Range{Resource: digests}).All() {
		d, err := digestOf(record)
		if err != nil {
			return err
		}
		all = append(all, d)
	}
	slices.SortStableFunc(all, func(a, b *digest) int { return cmp.Compare(b.Arrived, a.Arrived) })
	f.reporters = map[string][]*digest{}
	for _, d := range all {
		for key := range d.Pods {
			f.reporters[key] = append(f.reporters[key], d)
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
