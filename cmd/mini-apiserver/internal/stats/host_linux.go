package stats

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/prometheus/procfs"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	statsv1 "k8s.io/kubelet/pkg/apis/stats/v1alpha1"
)

// readKernel adds the figures that only Linux has. Those that this kernel or sandbox withholds are left out.
func readKernel(_ context.Context, node *statsv1.NodeStats) error {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return err
	}
	if memory, err := proc.Meminfo(); err == nil {
		node.Memory.RSSBytes = memory.AnonPagesBytes
	}
	node.CPU.PSI, node.Memory.PSI = readPressure(proc, "cpu"), readPressure(proc, "memory")
	if pressure := readPressure(proc, "io"); pressure != nil {
		node.IO = &statsv1.IOStats{Time: metav1.Now(), PSI: pressure}
	}
	node.Rlimit = readProcessLimit(proc)

	routes, _ := proc.NetRoute()
	if route := slices.IndexFunc(routes, func(r procfs.NetRouteLine) bool { return r.Mask == 0 }); route >= 0 {
		for _, candidate := range node.Network.Interfaces {
			if candidate.Name == routes[route].Iface {
				node.Network.InterfaceStats = candidate
			}
		}
	}
	return nil
}

func readPressure(proc procfs.FS, resource string) *statsv1.PSIStats {
	pressure, err := proc.PSIStatsForResource(resource)
	if err != nil {
		return nil
	}
	// The total stays in the kernel's microseconds, as kubelets send it, though their API says nanoseconds.
	convert := func(line *procfs.PSILine) statsv1.PSIData {
		if line == nil {
			return statsv1.PSIData{}
		}
		return statsv1.PSIData{Total: line.Total, Avg10: line.Avg10, Avg60: line.Avg60, Avg300: line.Avg300}
	}
	return &statsv1.PSIStats{Some: convert(pressure.Some), Full: convert(pressure.Full)}
}

// readProcessLimit counts threads, since each takes a process ID and two settings bound them.
func readProcessLimit(proc procfs.FS) *statsv1.RlimitStats {
	pids, _ := proc.SysctlInts("kernel.pid_max")
	threads, _ := proc.SysctlInts("kernel.threads-max")
	limits := slices.Concat(pids, threads)
	// Neither library passes on the kernel's own count, which ends the fourth field here.
	averages, _ := os.ReadFile("/proc/loadavg")
	var load float64
	var runnable, tasks int64
	if _, err := fmt.Sscanf(string(averages), "%f %f %f %d/%d", &load, &load, &load, &runnable, &tasks); err != nil || len(limits) == 0 {
		return nil
	}
	return &statsv1.RlimitStats{Time: metav1.Now(), MaxPID: new(int64(slices.Min(limits))), NumOfRunningProcesses: &tasks}
}
