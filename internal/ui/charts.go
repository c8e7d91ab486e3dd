package ui

import (
	"math"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/mini-apiserver/mini-apiserver/internal/ui/history"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// chart is some series in one unit: cores, bytes, bytes/s, percent or count.
type chart struct {
	Title  string   `json:"title"`
	Unit   string   `json:"unit"`
	Series []series `json:"series"`
	// Capacity is zero if there is none.
	Capacity   figure      `json:"capacity"`
	Thresholds []threshold `json:"thresholds,omitempty"`
}

// threshold is the usage above which a node is under pressure.
type threshold struct {
	// Rule is as in the kubelet's flag.
	Rule  string `json:"rule"`
	Value figure `json:"value"`
}

// reader takes a figure from a sample. Rates need the one before, which may be empty.
type reader func(sample, earlier history.Sample) float64

func gauge(figure history.Figure) reader {
	return func(s, _ history.Sample) float64 { return s.Get(figure) }
}

func traffic(direction history.Figure) reader {
	return func(s, earlier history.Sample) float64 { return s.Traffic(earlier, direction) }
}

// commonCharts returns those that nodes and pods both have.
func commonCharts(samples []history.Sample) (cpu, network, stalls chart) {
	cpu = chart{Title: "CPU", Unit: "cores", Series: []series{seriesOf("Used", samples, history.Sample.Cores)}}
	network = chart{Title: "Network", Unit: "bytes/s", Series: []series{
		seriesOf("Received", samples, traffic(history.Received)),
		seriesOf("Sent", samples, traffic(history.Sent)),
	}}
	stalls = chart{Title: "Pressure stalls", Unit: "percent", Series: []series{
		seriesOf("CPU", samples, gauge(history.CPUStall)),
		seriesOf("Memory", samples, gauge(history.MemoryStall)),
		seriesOf("I/O", samples, gauge(history.IOStall)),
	}}
	return cpu, network, stalls
}

func podCharts(samples []history.Sample) []chart {
	cpu, network, stalls := commonCharts(samples)
	return []chart{
		cpu,
		{Title: "Memory", Unit: "bytes", Series: []series{seriesOf("Working set", samples, gauge(history.WorkingSet))}},
		{Title: "Ephemeral storage", Unit: "bytes", Series: []series{seriesOf("Used", samples, gauge(history.FsUsed))}},
		network,
		stalls,
	}
}

// supply says how much of something is used, out of how much.
type supply func(history.Sample) (used, capacity float64)

func nodeCharts(samples []history.Sample, thresholds []registry.Threshold) []chart {
	memory := func(s history.Sample) (used, capacity float64) {
		return s.Get(history.WorkingSet), s.Get(history.WorkingSet) + s.Get(history.MemoryAvailable)
	}
	processes := func(s history.Sample) (used, capacity float64) {
		return s.Get(history.Processes), s.Get(history.MaxProcesses)
	}
	// What is reserved for root counts as used, as it does towards eviction.
	fs := func(available, total history.Figure) supply {
		return func(s history.Sample) (used, capacity float64) { return s.Get(total) - s.Get(available), s.Get(total) }
	}
	usage := func(title, unit, signal string, of supply) chart {
		return usageChart(chart{Title: title, Unit: unit}, samples, of, thresholds, signal)
	}
	cpu, network, stalls := commonCharts(samples)
	charts := []chart{
		cpu,
		usage("Memory", "bytes", "memory.available", memory),
		network,
		stalls,
		usage("Node file system", "bytes", "nodefs.available", fs(history.FsAvailable, history.FsCapacity)),
		usage("Image file system", "bytes", "imagefs.available", fs(history.ImageFsAvailable, history.ImageFsCapacity)),
		usage("Node inodes", "count", "nodefs.inodesFree", fs(history.FsInodesFree, history.FsInodes)),
		usage("Image inodes", "count", "imagefs.inodesFree", fs(history.ImageFsInodesFree, history.ImageFsInodes)),
		usage("Processes", "count", "pid.available", processes),
	}
	// It is mostly that of the images. Where it is not, it has the thresholds of the node's, unless it has its own.
	last := samples[len(samples)-1]
	capacity := last.Get(history.ContainerFsCapacity)
	if capacity > 0 && capacity != last.Get(history.ImageFsCapacity) {
		containers := fs(history.ContainerFsAvailable, history.ContainerFsCapacity)
		base := chart{Title: "Container file system", Unit: "bytes"}
		signals := []string{"containerfs.available", "nodefs.available"}
		charts = append(charts, usageChart(base, samples, containers, thresholds, signals...))
	}
	return charts
}

// usageChart adds to a chart a supply's usage, its latest capacity, and the thresholds on these signals.
func usageChart(
	c chart, samples []history.Sample, of supply, thresholds []registry.Threshold, signals ...string,
) chart {
	c.Series = []series{seriesOf("Used", samples, func(s, _ history.Sample) float64 {
		used, capacity := of(s)
		if !math.IsNaN(capacity) {
			c.Capacity = figure(capacity)
		}
		return used
	})}
	for _, t := range thresholds {
		reserve, limit := float64(c.Capacity)*t.Percent/100, strconv.FormatFloat(t.Percent, 'f', -1, 64)+"%"
		if t.Amount > 0 {
			reserve, limit = float64(t.Amount), resource.NewQuantity(int64(t.Amount), resource.BinarySI).String()
		}
		if slices.Contains(signals, t.Signal) && c.Capacity > 0 && reserve > 0 {
			c.Thresholds = append(c.Thresholds, threshold{t.Signal + "<" + limit, max(c.Capacity-figure(reserve), 0)})
		}
	}
	return c
}
