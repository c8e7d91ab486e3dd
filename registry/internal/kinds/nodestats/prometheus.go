package nodestats

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// serveResourceMetrics answers as a kubelet's /metrics/resource does.
func serveResourceMetrics(call kind.RawCall) (kind.RawResponse, error) {
	record, err := pushed(call, digestKey(call.Name))
	if err != nil {
		return kind.RawResponse{}, err
	}
	d, err := digestOf(record)
	if err != nil {
		return kind.RawResponse{}, err
	}
	registry := prometheus.NewRegistry()
	if err := registry.Register(resourceCollector{d}); err != nil {
		return kind.RawResponse{}, err
	}
	families, err := registry.Gather()
	if err != nil {
		return kind.RawResponse{}, err
	}
	var text bytes.Buffer
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(&text, family); err != nil {
			return kind.RawResponse{}, err
		}
	}
	return rawResponse(string(expfmt.NewFormat(expfmt.TypeTextPlain)), text.Bytes()), nil
}

type resourceCollector struct{ *digest }

// Describe describes nothing, which makes this an unchecked collector.
func (resourceCollector) Describe(chan<- *prometheus.Desc) {}

// Collect sends the kubelet's series.
func (c resourceCollector) Collect(out chan<- prometheus.Metric) {
	out <- prometheus.MustNewConstMetric(
		prometheus.NewDesc("resource_scrape_error", "Always 0: a Summary that cannot be read is refused when it is pushed.", nil, nil),
		prometheus.GaugeValue, 0)
	collectUsage(out, "node", c.Node, nil)
	for key, namesakes := range c.Pods {
		// Series carry no uid, so only the newest pod of a name can have them.
		pod := slices.MaxFunc(namesakes, func(a, b podUsage) int { return compareAge(a.usage, b.usage) })
		namespace, name, _ := strings.Cut(key, "/")
		collectUsage(out, "pod", pod.usage, prometheus.Labels{"namespace": namespace, "pod": name})
		for container, used := range pod.Containers {
			collectUsage(out, "container", used, prometheus.Labels{"namespace": namespace, "pod": name, "container": container})
		}
	}
}

func collectUsage(out chan<- prometheus.Metric, subject string, u usage, labels prometheus.Labels) {
	const counter, gauge = prometheus.CounterValue, prometheus.GaugeValue
	metric := func(name, help string, valueType prometheus.ValueType, value float64) prometheus.Metric {
		return prometheus.MustNewConstMetric(prometheus.NewDesc(subject+"_"+name, help, nil, labels), valueType, value)
	}
	sample := func(name, help string, valueType prometheus.ValueType, figure *uint64, perUnit float64, at instant) {
		if figure != nil {
			value := metric(name, help, valueType, float64(*figure)/perUnit)
			out <- prometheus.NewMetricWithTimestamp(cmp.Or(at, u.Sampled).time(), value)
		}
	}
	sample("cpu_usage_seconds_total", "Processor time used so far, over all cores.", counter, u.CPUTotal, 1e9, u.Sampled)
	sample("memory_working_set_bytes", "Memory in use that cannot readily be reclaimed.", gauge, u.Memory, 1, u.MemorySampled)
	sample("swap_usage_bytes", "Swap space in use.", gauge, u.Swap, 1, u.SwapSampled)
	if subject != "container" {
		return
	}
	sample("swap_limit_bytes", "Swap space that may be used.", gauge, u.SwapLimit, 1, u.SwapSampled)
	if u.Started != 0 {
		out <- metric("start_time_seconds", "When it started, in Unix time.", gauge, float64(u.Started)/1e6)
	}
}
