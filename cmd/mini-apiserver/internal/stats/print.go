package stats

import (
	"fmt"
	"io"
	"strconv"

	"k8s.io/apimachinery/pkg/labels"
	statsv1 "k8s.io/kubelet/pkg/apis/stats/v1alpha1"
	kjson "sigs.k8s.io/json"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// summary is the kubelet's type, with the volume health that it has dropped.
type summary struct {
	Node statsv1.NodeStats `json:"node"`
	Pods []struct {
		statsv1.PodStats
		Volumes []volume `json:"volume"`
	} `json:"pods"`
}

type volume struct {
	statsv1.VolumeStats
	Health *struct {
		Abnormal bool `json:"abnormal"`
	} `json:"volumeHealthStats"`
}

// report is the tables that a Summary is printed as. Those without rows are not shown.
type report struct{ node, filesystems, pressure, swap, network, volumes, accelerators, metrics table }

// Print shows the parts of a Summary that kubectl top does not.
func Print(out io.Writer, document []byte) error {
	var s summary
	if err := kjson.UnmarshalCaseSensitivePreserveInts(document, &s); err != nil {
		return fmt.Errorf("the answer is not a Summary: %w", err)
	}
	r := report{
		node:         table{{"NODE", "SAMPLED", "CPU", "MEMORY", "AVAILABLE", "PROCESSES", "PODS"}},
		filesystems:  table{{"FILESYSTEM", "USED", "AVAILABLE", "CAPACITY", "FREE", "INODES FREE"}},
		pressure:     table{{"PRESSURE", "RESOURCE", "SOME 10s/60s/300s", "FULL 10s/60s/300s"}},
		swap:         table{{"SWAP", "USED", "AVAILABLE"}},
		network:      table{{"INTERFACE", "RECEIVED", "SENT", "RECEIVE ERRORS", "SEND ERRORS"}},
		volumes:      table{{"VOLUME", "POD", "CLAIM", "HEALTH", "USED", "AVAILABLE", "CAPACITY", "FREE", "INODES FREE"}},
		accelerators: table{{"ACCELERATOR", "CONTAINER", "MAKE", "MODEL", "MEMORY USED", "MEMORY", "BUSY"}},
		metrics:      table{{"METRIC", "CONTAINER", "VALUE", "UNITS", "TYPE", "LABELS"}},
	}
	r.addNode(s.Node, len(s.Pods))
	for _, pod := range s.Pods {
		name := pod.PodRef.Namespace + "/" + pod.PodRef.Name
		r.addFilesystem(name, pod.EphemeralStorage)
		r.addContention(name, pod.CPU, pod.Memory, pod.IO, pod.Swap)
		for _, volume := range pod.Volumes {
			r.addVolume(name, volume)
		}
		for _, container := range pod.Containers {
			r.addContainer(name+"/"+container.Name, container)
		}
	}
	return printTables(out, r.node, r.filesystems, r.pressure, r.swap, r.network, r.volumes, r.accelerators, r.metrics)
}

// wholeNode is the subject of the node's own rows. All others have a slash in theirs.
const wholeNode = "node"

func (r *report) addNode(node statsv1.NodeStats, pods int) {
	cpu, memory, limit := apiutil.Deref(node.CPU), apiutil.Deref(node.Memory), apiutil.Deref(node.Rlimit)
	processes := unknown
	if limit.NumOfRunningProcesses != nil {
		processes = count(limit.NumOfRunningProcesses) + " of " + count(limit.MaxPID)
	}
	r.node.add(node.NodeName, moment(cpu.Time.Time), millicores(cpu.UsageNanoCores),
		size(memory.WorkingSetBytes), size(memory.AvailableBytes), processes, strconv.Itoa(pods))

	r.addFilesystem(wholeNode, node.Fs)
	r.addFilesystem("images", apiutil.Deref(node.Runtime).ImageFs)
	r.addFilesystem("containers", apiutil.Deref(node.Runtime).ContainerFs)
	r.addContention(wholeNode, node.CPU, node.Memory, node.IO, node.Swap)

	network := apiutil.Deref(node.Network)
	if len(network.Interfaces) == 0 && (network.RxBytes != nil || network.TxBytes != nil) {
		network.Interfaces = []statsv1.InterfaceStats{network.InterfaceStats}
	}
	for _, i := range network.Interfaces {
		r.network.add(i.Name, size(i.RxBytes), size(i.TxBytes), count(i.RxErrors), count(i.TxErrors))
	}
	for _, container := range node.SystemContainers {
		r.addContainer("system/"+container.Name, container)
	}
}

func (r *report) addContainer(name string, container statsv1.ContainerStats) {
	r.addFilesystem(name+" rootfs", container.Rootfs)
	r.addFilesystem(name+" logs", container.Logs)
	r.addContention(name, container.CPU, container.Memory, container.IO, container.Swap)
	for _, a := range container.Accelerators {
		r.accelerators.add(a.ID, name, a.Make, a.Model, size(&a.MemoryUsed), size(&a.MemoryTotal), count(&a.DutyCycle)+"%")
	}
	for _, m := range container.UserDefinedMetrics {
		r.metrics.add(m.Name, name, strconv.FormatFloat(m.Value, 'f', -1, 64), m.Units, string(m.Type), labels.Set(m.Labels).String())
	}
}

func (r *report) addFilesystem(name string, fs *statsv1.FsStats) {
	if fs != nil {
		r.filesystems.add(append([]string{name}, filesystemCells(*fs)...)...)
	}
}

func (r *report) addVolume(pod string, v volume) {
	health := unknown
	if v.Health != nil && v.Health.Abnormal {
		health = "abnormal"
	} else if v.Health != nil {
		health = "normal"
	}
	r.volumes.add(append([]string{v.Name, pod, apiutil.Deref(v.PVCRef).Name, health}, filesystemCells(v.FsStats)...)...)
}

func filesystemCells(fs statsv1.FsStats) []string {
	return []string{
		size(fs.UsedBytes), size(fs.AvailableBytes), size(fs.CapacityBytes),
		share(fs.AvailableBytes, fs.CapacityBytes), share(fs.InodesFree, fs.Inodes),
	}
}

// addContention adds pressure and swap. Pods and containers get rows only where they have some:
// the zeros of a whole node would hide the few that matter.
func (r *report) addContention(name string, cpu *statsv1.CPUStats, memory *statsv1.MemoryStats, io *statsv1.IOStats, swap *statsv1.SwapStats) {
	averages := func(d statsv1.PSIData) string { return fmt.Sprintf("%.2f%% %.2f%% %.2f%%", d.Avg10, d.Avg60, d.Avg300) }
	stalls := func(d statsv1.PSIData) bool { return max(d.Avg10, d.Avg60, d.Avg300) > 0 }
	addPressure := func(resource string, psi *statsv1.PSIStats) {
		if psi != nil && (name == wholeNode || stalls(psi.Some) || stalls(psi.Full)) {
			r.pressure.add(name, resource, averages(psi.Some), averages(psi.Full))
		}
	}
	addPressure("cpu", apiutil.Deref(cpu).PSI)
	addPressure("memory", apiutil.Deref(memory).PSI)
	addPressure("io", apiutil.Deref(io).PSI)
	if swap != nil && (name == wholeNode || apiutil.Deref(swap.SwapUsageBytes) > 0) {
		r.swap.add(name, size(swap.SwapUsageBytes), size(swap.SwapAvailableBytes))
	}
}
