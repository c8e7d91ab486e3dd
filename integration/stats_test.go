package integration

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
)

// statsCommand reads none of the user's kubeconfig files.
func (p *process) statsCommand(args ...string) *exec.Cmd {
	command := exec.CommandContext(p.t.Context(), serverBinary(p.t), append([]string{"stats", "--server", p.url}, args...)...)
	command.Env = []string{"HOME=" + p.home}
	return command
}

func (p *process) stats(stdin string, args ...string) string {
	p.t.Helper()
	command := p.statsCommand(args...)
	command.Stdin = strings.NewReader(stdin)
	printed, err := command.CombinedOutput()
	if err != nil {
		p.t.Fatalf("stats %s: %v\n%s", strings.Join(args, " "), err, printed)
	}
	return string(printed)
}

func (p *process) relay(summary string) {
	p.t.Helper()
	p.stats(summary, "push", "--node", "worker", "--cores", "2", "--from", "-", "--once")
}

// wantRows looks for whole lines of a table, whatever the width of its columns.
func wantRows(t *testing.T, table string, rows ...string) {
	t.Helper()
	table = "\n" + regexp.MustCompile(` +`).ReplaceAllString(table, " ")
	for _, row := range rows {
		wantText(t, strings.ReplaceAll(table, " \n", "\n"), "\n"+row+"\n")
	}
}

func TestAnInformerSeesEachThresholdCrossedAndLeft(t *testing.T) {
	t.Parallel()
	for flags, crossings := range map[string]map[string]string{
		"--in-memory": {
			"memory: {availableBytes: 104857599}":                          "MemoryPressure",
			"fs: {availableBytes: 9, capacityBytes: 100}":                  "DiskPressure",
			"fs: {inodesFree: 4, inodes: 100}":                             "DiskPressure",
			"runtime: {imageFs: {availableBytes: 14, capacityBytes: 100}}": "DiskPressure",
		},
		"--in-memory --eviction-hard pid.available<10%": {"rlimit: {maxpid: 100, curproc: 91}, memory: {availableBytes: 1}": "PIDPressure"},
	} {
		const healthy = "node: {memory: {availableBytes: 104857600}, fs: {availableBytes: 10, capacityBytes: 100}, rlimit: {maxpid: 100, curproc: 90}}"
		s := serve(t, append(strings.Fields(flags), "--controllers", "none")...)
		factory := informers.NewSharedInformerFactory(s.client(), 0)
		nodes := factory.Core().V1().Nodes().Lister()
		factory.Start(t.Context().Done())
		t.Cleanup(factory.Shutdown)
		pushAndSee := func(summary, want string) {
			s.relay(summary)
			eventually(t, fmt.Sprintf("%s makes the node %s", summary, want), func() bool {
				node, err := nodes.Get("worker")
				return err == nil && trueConditions(node) == want
			})
		}
		pushAndSee(healthy, "Ready")
		for figures, pressure := range crossings {
			pushAndSee("node: {"+figures+"}", pressure+" Ready")
			pushAndSee(healthy, "Ready")
		}
		wantText(t, s.kubectl("describe", "node", "worker"), "Node worker status is now: NodeReady", "KubeletHasSufficientPID")
	}
}

func trueConditions(node *corev1.Node) string {
	var names []string
	for _, condition := range node.Status.Conditions {
		if condition.Status == corev1.ConditionTrue {
			names = append(names, string(condition.Type))
		}
	}
	return strings.Join(names, " ")
}

func TestKubectlTopAndStatsShowPrintWhatWasPushed(t *testing.T) {
	t.Parallel()
	s := serve(t, "--in-memory", "--controllers", "none")
	s.kubectlWith(webPod, "apply", "-f", "-")
	s.relay(`
node:
  nodeName: recorded-elsewhere
  cpu: {usageNanoCores: 500000000, psi: {some: {avg10: 12.5, avg60: 3, avg300: 1}, full: {avg10: 2}}}
  memory: {workingSetBytes: 1073741824, availableBytes: 3221225472}
  fs: {usedBytes: 1536, availableBytes: 26843545600, capacityBytes: 107374182400, inodes: 10, inodesFree: 9}
  swap: {swapUsageBytes: 1048576, swapAvailableBytes: 0}
pods:
- podRef: {namespace: default, name: gone}
  containers: [{name: main, cpu: {usageNanoCores: 1}, memory: {workingSetBytes: 1}}]
- podRef: {namespace: default, name: web}
  volume: [{name: data, pvcRef: {name: claim}, usedBytes: 2048, volumeHealthStats: {abnormal: true}}]
  containers:
  - {name: side, cpu: {usageNanoCores: 5000000}, memory: {workingSetBytes: 10485760}}
  - name: main
    cpu: {usageNanoCores: 120000000}
    memory: {workingSetBytes: 314572800}
    accelerators: [{id: gpu0, make: acme, model: x1, memoryTotal: 17179869184, memoryUsed: 1073741824, dutyCycle: 40}]
    userDefinedMetrics: [{name: queue, type: gauge, units: jobs, value: 2.5, labels: {tier: gold}}]
`)
	wantRows(t, s.kubectl("top", "node"), "worker 500m 25% 1024Mi 25%")
	wantRows(t, s.kubectl("top", "pod", "--selector", "app=web"), "web 125m 310Mi")
	wantRows(t, s.kubectl("get", "pods.metrics.k8s.io"), "NAME CPU MEMORY WINDOW\nweb 125m 310Mi 10s")
	containers := s.kubectl("top", "pod", "--containers")
	if wantRows(t, containers, "web main 120m 300Mi", "web side 5m 10Mi"); strings.Contains(containers, "gone") {
		t.Errorf("a pod that does not exist is listed:\n%s", containers)
	}
	wantRows(t, s.stats("", "show", "worker"),
		"node 1.5 KiB 25.0 GiB 100.0 GiB 25.0% 90.0%",
		"node cpu 12.50% 3.00% 1.00% 2.00% 0.00% 0.00%",
		"node 1.0 MiB 0 B",
		"data default/web claim abnormal 2.0 KiB - - - -",
		"gpu0 default/web/main acme x1 1.0 GiB 16.0 GiB 40%",
		"queue default/web/main 2.5 jobs gauge tier=gold")
}

func TestStatsPushBacksOffWhileTheServerIsAway(t *testing.T) {
	t.Parallel()
	s := serve(t, "--in-memory", "--controllers", "none")
	var log output
	pusher := s.statsCommand("push", "--node", "host", "--interval", "100ms")
	pusher.Stderr = &log
	if err := pusher.Start(); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the first push", func() bool { return strings.Contains(log.String(), "Pushing stats") })

	s.stop()
	var pauses [][]string
	retry := regexp.MustCompile(`trying again in (\S+):`)
	eventually(t, "three pushes have failed", func() bool {
		pauses = retry.FindAllStringSubmatch(log.String(), -1)
		return len(pauses) >= 3
	})
	first, _ := time.ParseDuration(pauses[0][1])
	if third, _ := time.ParseDuration(pauses[2][1]); first == 0 || third < 3*first {
		t.Errorf("the pauses do not grow:\n%s", &log)
	}

	s = serve(t, "--in-memory", "--controllers", "none", "--listen", s.address())
	eventually(t, "the node is registered again and ready", func() bool {
		node, err := s.client().CoreV1().Nodes().Get(t.Context(), "host", metav1.GetOptions{})
		return err == nil && strings.Contains(trueConditions(node), "Ready") && !node.Status.Capacity.Cpu().IsZero()
	})
	if err := pusher.Process.Signal(syscall.SIGTERM); err != nil || pusher.Wait() != nil {
		t.Errorf("the pusher did not end cleanly (%v):\n%s", err, &log)
	}
}

func TestStatsPushRelaysAURLAndStopsAtARefusal(t *testing.T) {
	t.Parallel()
	s := serve(t, "--in-memory", "--controllers", "none")
	s.relay("node: {fs: {inodes: 18446744073709551615}}")
	s.stats("", "push", "--node", "copy", "--once", "--from", s.url+"/api/v1/nodes/worker/proxy/stats/summary")
	wantText(t, s.kubectl("get", "--raw", "/api/v1/nodes/copy/status/stats"), `{"node":{"fs":{"inodes":18446744073709551615},"nodeName":"copy"}}`)

	file := filepath.Join(t.TempDir(), "summary.yaml")
	if err := os.WriteFile(file, []byte("node: {fs: {inodes: -1}}"), 0o600); err != nil {
		t.Fatal(err)
	}
	printed, err := s.statsCommand("push", "--node", "copy", "--from", file).CombinedOutput()
	if wantText(t, string(printed), "node.fs.inodes: Invalid value: -1"); err == nil {
		t.Error("a refused push succeeded")
	}
}

// metrics returns the server's own, by name and labels as they are printed.
func (p *process) metrics() map[string]float64 {
	p.t.Helper()
	text, err := p.client().RESTClient().Get().AbsPath("/metrics").DoRaw(p.t.Context())
	if err != nil {
		p.t.Fatal(err)
	}
	values := map[string]float64{}
	for line := range strings.Lines(string(text)) {
		var series string
		var value float64
		if _, err := fmt.Sscan(line, &series, &value); err == nil {
			values[series] = value
		}
	}
	return values
}

func TestTheServerCountsRequestsWatchesObjectsAndCommits(t *testing.T) {
	t.Parallel()
	s := serve(t, "--in-memory", "--controllers", "none")
	const commits = `mini_apiserver_storage_commit_duration_seconds_count{result="committed"}`
	const watches = `apiserver_longrunning_requests{component="apiserver",group="",resource="nodes",scope="cluster",subresource="",verb="WATCH",version="v1"}`
	s.relay("node: {}")
	before := s.metrics()
	s.relay("node: {}")
	ctx, stopWatching := context.WithCancel(t.Context())
	defer stopWatching()
	if _, err := s.client().CoreV1().Nodes().Watch(ctx, metav1.ListOptions{}); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"/madeup", "/apis/madeup/v1/madeup", "/api/v1/nodes/worker/madeup", "/api/v1/nodes?dryRun=madeup"} {
		s.client().RESTClient().Get().RequestURI(path).Do(t.Context())
	}

	after := s.metrics()
	const push = `component="apiserver",dry_run="",group="",resource="nodes",scope="resource",subresource="status",verb="PUT",version="v1"}`
	for series, want := range map[string]float64{
		`apiserver_request_total{code="200",` + push:             2,
		`apiserver_request_duration_seconds_count{` + push:       3, // the first found no node
		`apiserver_storage_objects{resource="nodes"}`:            1,
		`apiserver_resource_objects{group="",resource="events"}`: 4,
		commits: before[commits] + 1,
		watches: 1,
	} {
		if after[series] != want {
			t.Errorf("%s is %v, want %v", series, after[series], want)
		}
	}
	for series := range after {
		if strings.Contains(series, "madeup") {
			t.Errorf("a client made up a label: %s", series)
		}
	}
	stopWatching()
	eventually(t, "the watch is no longer counted", func() bool { return s.metrics()[watches] == 0 })
}
