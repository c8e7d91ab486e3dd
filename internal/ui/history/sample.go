package history

import (
	"math"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// Figure names a number in a Summary.
type Figure int

// The figures. Pods have those before [ImageFsAvailable], and their ephemeral storage stands for the file system.
const (
	NanoCores Figure = iota
	CPUTotal
	CPUTime
	WorkingSet
	MemoryAvailable
	Received
	Sent
	NetworkTime
	CPUStall
	MemoryStall
	IOStall
	FsUsed
	ImageFsAvailable
	ImageFsCapacity
	ImageFsInodesFree
	ImageFsInodes
	FsAvailable
	FsCapacity
	FsInodesFree
	FsInodes
	ContainerFsAvailable
	ContainerFsCapacity
	Processes
	MaxProcesses
	figures
)

// Sample is figures that arrived at one time.
type Sample struct {
	Time   time.Time
	values []float64
}

// Get returns NaN for what was not measured. Times are in seconds.
func (s Sample) Get(figure Figure) float64 {
	if int(figure) >= len(s.values) {
		return math.NaN()
	}
	return s.values[figure]
}

// rate returns how fast a counter has risen since an earlier sample, by the counter's own clock if that has moved.
func (s Sample) rate(earlier Sample, counter, clock Figure) float64 {
	rise, seconds := s.Get(counter)-earlier.Get(counter), s.Get(clock)-earlier.Get(clock)
	if math.IsNaN(seconds) || seconds <= 0 {
		seconds = s.Time.Sub(earlier.Time).Seconds()
	}
	if rise < 0 || seconds <= 0 {
		return math.NaN() // the counter was reset
	}
	return rise / seconds
}

// Cores returns the CPU usage. Like metrics.k8s.io, it prefers the counter to a rate that is missing or zero.
func (s Sample) Cores(earlier Sample) float64 {
	nanoCores := s.Get(NanoCores)
	derived := s.rate(earlier, CPUTotal, CPUTime)
	if !math.IsNaN(derived) && (math.IsNaN(nanoCores) || nanoCores == 0) {
		nanoCores = derived
	}
	return nanoCores / 1e9
}

// Traffic returns the bytes a second that were [Received] or [Sent].
func (s Sample) Traffic(earlier Sample, direction Figure) float64 {
	return s.rate(earlier, direction, NetworkTime)
}

func number(value gjson.Result) float64 {
	if value.Type != gjson.Number {
		return math.NaN()
	}
	return value.Num
}

func seconds(value gjson.Result) float64 {
	at, err := time.Parse(time.RFC3339, value.Str)
	if err != nil {
		return math.NaN()
	}
	return float64(at.UnixMilli()) / 1000
}

// sum adds up a figure over those of the items that have it.
func sum(items gjson.Result, path string) float64 {
	total := math.NaN()
	for _, item := range items.Array() {
		if value := number(item.Get(path)); math.IsNaN(total) {
			total = value
		} else if !math.IsNaN(value) {
			total += value
		}
	}
	return total
}

// readCommon fills in what nodes and pods both have.
func readCommon(stats map[string]gjson.Result, values []float64) {
	// Older kubelets report no totals for a pod, and none for a network without an eth0.
	orSum := func(section, name string, items gjson.Result, path string) float64 {
		if value := number(stats[section].Get(name)); !math.IsNaN(value) {
			return value
		}
		return sum(items, path)
	}
	containers, interfaces := stats["containers"], stats["network"].Get("interfaces")
	values[NanoCores] = orSum("cpu", "usageNanoCores", containers, "cpu.usageNanoCores")
	values[CPUTotal] = orSum("cpu", "usageCoreNanoSeconds", containers, "cpu.usageCoreNanoSeconds")
	values[CPUTime] = seconds(stats["cpu"].Get("time"))
	if !stats["cpu"].Exists() {
		values[CPUTime] = seconds(containers.Get("0.cpu.time"))
	}
	values[WorkingSet] = orSum("memory", "workingSetBytes", containers, "memory.workingSetBytes")
	values[MemoryAvailable] = number(stats["memory"].Get("availableBytes"))
	values[Received] = orSum("network", "rxBytes", interfaces, "rxBytes")
	values[Sent] = orSum("network", "txBytes", interfaces, "txBytes")
	values[NetworkTime] = seconds(stats["network"].Get("time"))
	values[CPUStall] = number(stats["cpu"].Get("psi.some.avg10"))
	values[MemoryStall] = number(stats["memory"].Get("psi.some.avg10"))
	values[IOStall] = number(stats["io"].Get("psi.some.avg10"))
	values[FsUsed] = number(stats["ephemeral-storage"].Get("usedBytes"))
}

func readNode(summary []byte, arrived time.Time) Sample {
	stats, values := gjson.GetBytes(summary, "node").Map(), make([]float64, figures)
	readCommon(stats, values)
	read := func(first Figure, section gjson.Result, names ...string) {
		for i, name := range names {
			values[int(first)+i] = number(section.Get(name))
		}
	}
	read(FsAvailable, stats["fs"], "availableBytes", "capacityBytes", "inodesFree", "inodes")
	read(ImageFsAvailable, stats["runtime"].Get("imageFs"), "availableBytes", "capacityBytes", "inodesFree", "inodes")
	read(ContainerFsAvailable, stats["runtime"].Get("containerFs"), "availableBytes", "capacityBytes")
	read(Processes, stats["rlimit"], "curproc", "maxpid")
	return Sample{arrived, values}
}

func readPods(summary []byte, arrived time.Time) []PodSample {
	listed := gjson.GetBytes(summary, "pods.#(podRef.name)#").Array()
	pods := make([]PodSample, len(listed))
	for i, pod := range listed {
		stats, values := pod.Map(), make([]float64, ImageFsAvailable)
		readCommon(stats, values)
		// Cloned, since they would keep the whole Summary in memory.
		name := func(field string) string { return strings.Clone(stats["podRef"].Get(field).Str) }
		pods[i] = PodSample{name("namespace"), name("name"), Sample{arrived, values}}
	}
	return pods
}
