package history

import (
	"bytes"
	"slices"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// NodeSample is the node's own figures in one Summary. They are small, so they are kept far longer than its pods'.
type NodeSample struct {
	Node string
	Sample
	// Simulated marks a push of the built-in kubelet.
	Simulated bool
}

func (s *NodeSample) size() int { return 290 + len(s.Node) }

// PodSamples is the pods' figures in one Summary, which is read only once a page asks.
type PodSamples struct {
	Node  string
	Time  time.Time
	bytes int // of the larger form, stored or decoded

	mu     sync.Mutex
	stored []byte
	pods   []PodSample
}

// PodSample is the figures of one pod.
type PodSample struct {
	Namespace, Name string
	Sample
}

func (s *PodSamples) size() int { return 150 + s.bytes }

// Pods returns the figures. They are shared.
func (s *PodSamples) Pods() []PodSample {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stored != nil {
		withSummary(s.stored, func(summary []byte) { s.pods = readPods(summary, s.Time) })
		s.stored = nil
	}
	return s.pods
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// withSummary lends out the JSON of a stored Summary.
func withSummary(stored []byte, use func(summary []byte)) {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	if summary, err := s2.Decode((*buffer)[:cap(*buffer)], stored); err == nil {
		*buffer = summary
		use(summary)
	}
}

func newSamples(node string, stored []byte, arrived time.Time) (*NodeSample, *PodSamples) {
	const decodedPodBytes = 230
	sample, pods := &NodeSample{Node: node}, &PodSamples{Node: node, Time: arrived, stored: stored}
	withSummary(stored, func(summary []byte) {
		sample.Sample = readNode(summary, arrived)
		pods.bytes = max(cap(stored), decodedPodBytes*bytes.Count(summary, []byte(`podRef"`)))
	})
	return sample, pods
}

func (r *Recorder) addSummary(node string, stored []byte, simulated bool) {
	sample, pods := newSamples(node, stored, time.Now())
	sample.Simulated = simulated
	r.mu.Lock()
	defer r.mu.Unlock()
	r.nodeSamples.add(sample)
	r.podSamples.add(pods)
}

// Stats returns what was pushed to a node, oldest first. It ends with the stored Summary, even if that came before
// the server's start or through another replica.
func (r *Recorder) Stats(node string) ([]*NodeSample, []*PodSamples) {
	arrived := r.registry.LastStatsPush(node)
	stored := r.registry.Store().Get(storage.Key{Resource: registry.StoredSummaries, Name: node})
	r.mu.Lock()
	samples, pods := slices.Clone(r.nodeSamples.items), slices.Clone(r.podSamples.items)
	r.mu.Unlock()
	samples = slices.DeleteFunc(samples, func(s *NodeSample) bool { return s.Node != node })
	pods = slices.DeleteFunc(pods, func(s *PodSamples) bool { return s.Node != node })
	slices.SortFunc(samples, func(a, b *NodeSample) int { return a.Time.Compare(b.Time) })
	slices.SortFunc(pods, func(a, b *PodSamples) int { return a.Time.Compare(b.Time) })

	if stored != nil && (len(pods) == 0 || pods[len(pods)-1].Time.Before(arrived)) {
		sample, latest := newSamples(node, stored.Value, arrived)
		pods = append(pods, latest)
		if len(samples) == 0 || samples[len(samples)-1].Time.Before(arrived) {
			samples = append(samples, sample)
		}
	}
	return samples, pods
}

// LatestStats returns the last two samples of each node, or its only one, oldest first. A rate may need both.
func (r *Recorder) LatestStats() map[string][]*NodeSample {
	r.mu.Lock()
	samples := slices.Clone(r.nodeSamples.items)
	r.mu.Unlock()
	latest := map[string][]*NodeSample{}
	for _, sample := range slices.Backward(samples) {
		if later := latest[sample.Node]; len(later) < 2 {
			latest[sample.Node] = slices.Insert(later, 0, sample)
		}
	}
	return latest
}
