// Package metrics is one server's /metrics: requests, watches, objects and commits, under kube-apiserver's names
// where they mean the same. No client can make up a label value. Start reading at [New].
package metrics

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// Metrics counts what one server does.
type Metrics struct {
	requests          *prometheus.CounterVec
	latency, commits  *prometheus.HistogramVec
	streams, underWay *prometheus.GaugeVec
}

// New makes only what counts. What reads and serves is made at the first scrape, which most servers never see.
func New() *Metrics {
	// Two below kube-apiserver's lowest bound, where most of our requests fall, and then some of its own.
	seconds := []float64{0.00025, 0.001, 0.005, 0.025, 0.1, 0.4, 1, 5, 30, 60}
	return &Metrics{
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "apiserver_request_total", Help: "Requests that have been answered.",
		}, requestLabels("dry_run", "code")),
		latency: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "apiserver_request_duration_seconds", Help: "Time from a request to the end of its answer.", Buckets: seconds,
		}, requestLabels("dry_run")),
		streams: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "apiserver_longrunning_requests", Help: "Watches and other streams that are open.",
		}, requestLabels()),
		underWay: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "apiserver_current_inflight_requests", Help: "Requests under way, streams aside.",
		}, []string{"request_kind"}),
		commits: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "mini_apiserver_storage_commit_duration_seconds", Help: "Time that storage takes over a transaction.", Buckets: seconds,
		}, []string{"result"}),
	}
}

// Handler serves the metrics, with those of the registry's store and of the process.
func (m *Metrics) Handler(r *registry.Registry) http.HandlerFunc {
	handler := sync.OnceValue(func() http.Handler {
		all := prometheus.NewRegistry()
		all.MustRegister(m.requests, m.latency, m.streams, m.underWay, m.commits, contents{r},
			collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
		return promhttp.HandlerFor(all, promhttp.HandlerOpts{})
	})
	return func(w http.ResponseWriter, r *http.Request) { handler().ServeHTTP(w, r) }
}

// Backend returns a backend whose commits are timed.
func (m *Metrics) Backend(backend storage.Backend) storage.Backend {
	return timedBackend{backend, m.commits}
}

type timedBackend struct {
	storage.Backend
	commits *prometheus.HistogramVec
}

func (b timedBackend) Commit(ctx context.Context, txn storage.Txn) (int64, error) {
	start, result := time.Now(), "committed"
	revision, err := b.Backend.Commit(ctx, txn)
	if errors.Is(err, storage.ErrConflict) {
		result = "conflict"
	} else if err != nil {
		result = "failed"
	}
	b.commits.WithLabelValues(result).Observe(time.Since(start).Seconds())
	return revision, err
}

// contents reports what is stored at the time of a scrape.
type contents struct{ registry *registry.Registry }

// Describe describes nothing, which makes this an unchecked collector.
func (contents) Describe(chan<- *prometheus.Desc) {}

// Collect counts objects under both of the names that kube-apiserver has had for that.
func (c contents) Collect(out chan<- prometheus.Metric) {
	const help = "Objects in storage."
	byGroup := prometheus.NewDesc("apiserver_resource_objects", help, []string{"group", "resource"}, nil)
	byFullName := prometheus.NewDesc("apiserver_storage_objects", help, []string{"resource"}, nil)
	store, counted := c.registry.Store(), map[string]bool{}
	for _, resource := range c.registry.Resources() {
		if resource.Stored == "" || counted[resource.Stored] {
			continue
		}
		counted[resource.Stored] = true
		name, count := schema.ParseGroupResource(resource.Stored), float64(store.Count(resource.Stored, ""))
		out <- prometheus.MustNewConstMetric(byGroup, prometheus.GaugeValue, count, name.Group, name.Resource)
		out <- prometheus.MustNewConstMetric(byFullName, prometheus.GaugeValue, count, resource.Stored)
	}
	out <- prometheus.MustNewConstMetric(prometheus.NewDesc("mini_apiserver_storage_revision", "The latest resourceVersion.", nil, nil),
		prometheus.GaugeValue, float64(store.Revision()))
}
