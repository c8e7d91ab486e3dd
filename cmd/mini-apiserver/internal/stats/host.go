package stats

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/disk"
	"github.com/shirou/gopsutil/v4/host"
	"github.com/shirou/gopsutil/v4/mem"
	"github.com/shirou/gopsutil/v4/net"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	statsv1 "k8s.io/kubelet/pkg/apis/stats/v1alpha1"
)

// firstWindow is how long the first reading watches the processors. Later ones cover the time since the last.
const firstWindow = 500 * time.Millisecond

// Host reads the figures of this machine. The zero value works.
type Host struct{ last cpuSample }

type cpuSample struct {
	at          time.Time
	nanoseconds uint64
}

// Describe sets the platform and the number of cores. It offers no room for pods, as nothing here would run them.
func (*Host) Describe(ctx context.Context, node *corev1.Node) error {
	cores, err := cpu.CountsWithContext(ctx, true)
	if err != nil {
		return fmt.Errorf("count this host's cores: %w", err)
	}
	node.Labels[corev1.LabelOSStable], node.Labels[corev1.LabelArchStable] = runtime.GOOS, runtime.GOARCH
	node.Status.NodeInfo = corev1.NodeSystemInfo{OperatingSystem: runtime.GOOS, Architecture: runtime.GOARCH}
	node.Status.Capacity = cpuCapacity(cores)
	return nil
}

// Summary returns a Summary without pods.
func (h *Host) Summary(ctx context.Context, name string) ([]byte, error) {
	node := statsv1.NodeStats{NodeName: name}
	for _, read := range []func(context.Context, *statsv1.NodeStats) error{
		h.readCPU, readStartTime, readMemory, readSwap, readFilesystem, readNetwork, readKernel,
	} {
		if err := read(ctx, &node); err != nil {
			return nil, fmt.Errorf("read this host's stats: %w", err)
		}
	}
	return json.Marshal(statsv1.Summary{Node: node, Pods: []statsv1.PodStats{}})
}

func (h *Host) readCPU(ctx context.Context, node *statsv1.NodeStats) (err error) {
	if h.last.at.IsZero() {
		if h.last, err = sampleCPU(ctx); err != nil {
			return err
		}
		time.Sleep(firstWindow)
	}
	sample, err := sampleCPU(ctx)
	if err != nil {
		return err
	}
	used := sample.nanoseconds - min(h.last.nanoseconds, sample.nanoseconds)
	node.CPU = &statsv1.CPUStats{
		Time:                 metav1.NewTime(sample.at),
		UsageCoreNanoSeconds: &sample.nanoseconds,
		UsageNanoCores:       new(uint64(float64(used) / sample.at.Sub(h.last.at).Seconds())),
	}
	h.last = sample
	return nil
}

func sampleCPU(ctx context.Context) (cpuSample, error) {
	times, err := cpu.TimesWithContext(ctx, false)
	if err != nil {
		return cpuSample{}, err
	}
	if len(times) == 0 {
		return cpuSample{}, errors.New("the system reports no processor times")
	}
	all := times[0]
	return cpuSample{time.Now(), uint64((all.User + all.Nice + all.System + all.Irq + all.Softirq) * 1e9)}, nil
}

func readStartTime(ctx context.Context, node *statsv1.NodeStats) error {
	boot, err := host.BootTimeWithContext(ctx)
	node.StartTime = metav1.Unix(int64(boot), 0)
	return err
}

// readMemory takes for the working set whatever the kernel does not count as available, so that the two
// add up to the machine's memory, as a kubelet's do.
func readMemory(ctx context.Context, node *statsv1.NodeStats) error {
	memory, err := mem.VirtualMemoryWithContext(ctx)
	if err != nil {
		return err
	}
	node.Memory = &statsv1.MemoryStats{
		Time:            metav1.Now(),
		AvailableBytes:  &memory.Available,
		WorkingSetBytes: new(memory.Total - memory.Available),
		UsageBytes:      new(memory.Total - min(memory.Free, memory.Available)),
	}
	return nil
}

func readSwap(ctx context.Context, node *statsv1.NodeStats) error {
	swap, err := mem.SwapMemoryWithContext(ctx)
	if err != nil {
		return err
	}
	node.Swap = &statsv1.SwapStats{Time: metav1.Now(), SwapAvailableBytes: &swap.Free, SwapUsageBytes: &swap.Used}
	return nil
}

func readFilesystem(ctx context.Context, node *statsv1.NodeStats) error {
	root, err := disk.UsageWithContext(ctx, filepath.VolumeName(os.TempDir())+string(filepath.Separator))
	if err != nil {
		return err
	}
	node.Fs = &statsv1.FsStats{Time: metav1.Now(), AvailableBytes: &root.Free, CapacityBytes: &root.Total, UsedBytes: &root.Used}
	if root.InodesTotal > 0 { // some filesystems have no fixed number
		node.Fs.Inodes, node.Fs.InodesFree, node.Fs.InodesUsed = &root.InodesTotal, &root.InodesFree, &root.InodesUsed
	}
	return nil
}

func readNetwork(ctx context.Context, node *statsv1.NodeStats) error {
	interfaces, err := net.IOCountersWithContext(ctx, true)
	if err != nil {
		return err
	}
	node.Network = &statsv1.NetworkStats{Time: metav1.Now()}
	for _, counters := range interfaces {
		if counters.Name != "lo" && counters.Name != "lo0" {
			node.Network.Interfaces = append(node.Network.Interfaces, statsv1.InterfaceStats{
				Name:    counters.Name,
				RxBytes: &counters.BytesRecv, RxErrors: &counters.Errin,
				TxBytes: &counters.BytesSent, TxErrors: &counters.Errout,
			})
		}
	}
	return nil
}
