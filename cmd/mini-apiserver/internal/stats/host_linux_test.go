package stats

import (
	"encoding/json"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"syscall"
	"testing"

	statsv1 "k8s.io/kubelet/pkg/apis/stats/v1alpha1"
)

// procNumber returns the number that the pattern's group matches in a file of /proc.
func procNumber(t *testing.T, file, pattern string) uint64 {
	t.Helper()
	text, err := os.ReadFile("/proc/" + file)
	match := regexp.MustCompile("(?m)" + pattern).FindSubmatch(text)
	if match == nil {
		t.Fatalf("/proc/%s has no %q (%v)", file, pattern, err)
	}
	number, _ := strconv.ParseUint(string(match[1]), 10, 64)
	return number
}

func readHost(t *testing.T, host *Host) statsv1.NodeStats {
	t.Helper()
	document, err := host.Summary(t.Context(), "here")
	if err != nil {
		t.Fatal(err)
	}
	var summary statsv1.Summary
	if err := json.Unmarshal(document, &summary); err != nil {
		t.Fatal(err)
	}
	return summary.Node
}

func TestHostAgreesWithProc(t *testing.T) {
	host := &Host{}
	first := readHost(t, host)
	if rate := *first.CPU.UsageNanoCores; rate > uint64(procCores(t))*1.2e9 {
		t.Errorf("%d nanocores are more than this machine has", rate)
	}

	// The machine goes on working, so a figure must lie between readings taken around it, give or take its slack.
	type figure struct {
		name   string
		inProc func() uint64
		pushed func(statsv1.NodeStats) uint64
		slack  uint64
	}
	proc := func(file, pattern string) func() uint64 { return func() uint64 { return procNumber(t, file, pattern) } }
	meminfo := func(name string) uint64 { return procNumber(t, "meminfo", "^"+name+`: +(\d+)`) << 10 }
	root := func() (fs syscall.Statfs_t) {
		if err := syscall.Statfs("/", &fs); err != nil {
			t.Fatal(err)
		}
		return fs
	}
	const churn = 256 << 20
	figures := []figure{
		{"CPU time", func() (ticks uint64) {
			for _, column := range []string{"0", "1", "2", "5", "6"} {
				ticks += procNumber(t, "stat", `^cpu +(?:\d+ ){`+column+`}(\d+)`)
			}
			return ticks * 1e7
		}, func(n statsv1.NodeStats) uint64 { return *n.CPU.UsageCoreNanoSeconds }, 1e6},
		{"memory", func() uint64 { return meminfo("MemTotal") },
			func(n statsv1.NodeStats) uint64 { return *n.Memory.AvailableBytes + *n.Memory.WorkingSetBytes }, 0},
		{"available memory", func() uint64 { return meminfo("MemAvailable") },
			func(n statsv1.NodeStats) uint64 { return *n.Memory.AvailableBytes }, churn},
		{"swap", func() uint64 { return meminfo("SwapTotal") },
			func(n statsv1.NodeStats) uint64 { return *n.Swap.SwapAvailableBytes + *n.Swap.SwapUsageBytes }, 0},
		{"free disk", func() uint64 { return root().Bavail * uint64(root().Bsize) },
			func(n statsv1.NodeStats) uint64 { return *n.Fs.AvailableBytes }, churn},
		{"threads", proc("loadavg", `/(\d+)`), func(n statsv1.NodeStats) uint64 { return uint64(*n.Rlimit.NumOfRunningProcesses) }, 30},
		{"process limit", func() uint64 {
			return min(procNumber(t, "sys/kernel/pid_max", `(\d+)`), procNumber(t, "sys/kernel/threads-max", `(\d+)`))
		}, func(n statsv1.NodeStats) uint64 { return uint64(*n.Rlimit.MaxPID) }, 0},
	}
	for i, device := range first.Network.Interfaces {
		figures = append(figures, figure{"sent by " + device.Name, proc("net/dev", `^ *`+regexp.QuoteMeta(device.Name)+`:(?: *\d+\b){8} +(\d+)`),
			func(n statsv1.NodeStats) uint64 { return *n.Network.Interfaces[i].TxBytes }, 0})
	}
	if _, err := os.ReadFile("/proc/pressure/io"); err == nil {
		figures = append(figures, figure{"I/O stalls", proc("pressure/io", `^some.*total=(\d+)`),
			func(n statsv1.NodeStats) uint64 { return n.IO.PSI.Some.Total }, 0})
	}
	for _, f := range figures {
		before, pushed, after := f.inProc(), f.pushed(readHost(t, host)), f.inProc()
		if pushed+f.slack < min(before, after) || pushed > max(before, after)+f.slack {
			t.Errorf("%s: pushed %d, while /proc went from %d to %d", f.name, pushed, before, after)
		}
	}
}

func procCores(t *testing.T) int {
	t.Helper()
	text, err := os.ReadFile("/proc/stat")
	if err != nil {
		t.Fatal(err)
	}
	return max(len(regexp.MustCompile(`(?m)^cpu\d`).FindAll(text, -1)), runtime.NumCPU())
}
