package registry_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	statsv1 "k8s.io/kubelet/pkg/apis/stats/v1alpha1"
	"sigs.k8s.io/randfill"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

const (
	statsPath       = "v1 nodes n/status/stats"
	nodeMetricsPath = "metrics.k8s.io/v1beta1 nodes n"
	podMetricsPath  = "metrics.k8s.io/v1beta1 pods default/"
)

func openWithNode(t *testing.T, options registry.Options) api {
	t.Helper()
	a := open(t, options)
	a.create("v1 nodes", "metadata: {name: 'n'}").ok()
	return a
}

// pushJSON sends a body as it is, where update would take it for YAML.
func (a api) pushJSON(path, summary string, dryRun ...string) result {
	return a.do(path, func(r registry.Request) (registry.Response, error) {
		return a.Update(a.t.Context(), r, registry.Body{Data: []byte(summary)}, metav1.UpdateOptions{DryRun: dryRun})
	})
}

func conditionPath(name, field string) string {
	return fmt.Sprintf("status.conditions.#(type==%q).%s", name, field)
}

// fullSummary has every field of the kubelet's type, filled at random, and the volume health that it has dropped.
func fullSummary(t *testing.T) string {
	var summary statsv1.Summary
	randfill.NewWithSeed(1).NilChance(0).NumElements(1, 1).Funcs(
		func(n *uint64, c randfill.Continue) { *n = 1<<64 - 1 - uint64(c.Intn(3)) },
		func(n *int64, c randfill.Continue) { *n = c.Int63() },
		func(s *string, c randfill.Continue) { *s = fmt.Sprint("text", c.Uint32()) },
	).Fill(&summary)
	summary.Node.NodeName = "n"
	text, err := json.Marshal(summary)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Replace(string(text), `"pvcRef":`, `"volumeHealthStats":{"abnormal":true},"pvcRef":`, 1)
}

// summaryLeaves calls visit with each scalar of a document and its field path.
func summaryLeaves(value gjson.Result, path string, visit func(path string, leaf gjson.Result)) {
	if value.Type != gjson.JSON {
		visit(strings.TrimPrefix(path, "."), value)
		return
	}
	for key, member := range value.ForEach {
		if value.IsArray() || strings.HasSuffix(path, ".labels") {
			summaryLeaves(member, path+"["+key.String()+"]", visit)
		} else {
			summaryLeaves(member, path+"."+key.Str, visit)
		}
	}
}

func TestEveryFieldOfASummarySurvivesARestart(t *testing.T) {
	file, summary := filepath.Join(t.TempDir(), "data"), fullSummary(t)
	a := openFile(t, file, registry.Options{})
	a.create("v1 nodes", "metadata: {name: 'n'}").ok()
	a.pushJSON(statsPath, summary).has("kind", "Node")
	arrived, usage := a.LastStatsPush("n"), a.get(nodeMetricsPath).ok().Get("usage").Raw
	if err := a.Close(); err != nil {
		t.Fatal(err)
	}

	a = openFile(t, file, registry.Options{})
	for _, path := range []string{statsPath, "v1 nodes n/proxy/stats/summary"} {
		if got := a.get(path).ok().Raw; got != summary {
			t.Errorf("%s is\n%s, want\n%s", path, got, summary)
		}
	}
	a.get(nodeMetricsPath).has("usage", usage)
	if got := a.LastStatsPush("n"); arrived.IsZero() || !got.Equal(arrived) {
		t.Errorf("the push arrived at %v, and after the restart at %v", arrived, got)
	}
}

func TestEveryFieldOfASummaryIsChecked(t *testing.T) {
	a, summary := openWithNode(t, registry.Options{}), fullSummary(t)
	a.pushJSON(statsPath, summary).ok()
	unvisited := map[string]bool{}
	schema, err := os.ReadFile("../schemas/summary.json")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range gjson.GetBytes(schema, "definitions.@values.#.properties.@keys|@flatten").Array() {
		unvisited[name.Str] = true
	}
	if len(unvisited) == 0 {
		t.Fatal("found no fields in the schema")
	}
	summaryLeaves(gjson.Parse(summary), "", func(path string, leaf gjson.Result) {
		for _, name := range strings.FieldsFunc(path, func(r rune) bool { return r == '.' || r == '[' }) {
			delete(unvisited, name)
		}
		wrong := "[]"
		if leaf.Type == gjson.Number && !strings.HasSuffix(path, ".value") {
			wrong = "-1"
		}
		a.pushJSON(statsPath, summary[:leaf.Index]+wrong+summary[leaf.Index+len(leaf.Raw):]).fails(422, path+": Invalid value")
	})
	if len(unvisited) > 0 {
		t.Errorf("the test's Summary lacks %v", slices.Sorted(maps.Keys(unvisited)))
	}
	if got := a.get(statsPath).ok().Raw; got != summary {
		t.Errorf("the last good Summary is gone: %s", got)
	}
}

func TestStatsRefusals(t *testing.T) {
	a := openWithNode(t, registry.Options{})
	a.get(statsPath).fails(404, "no stats have been pushed")
	a.pushJSON("v1 nodes other/status/stats", `{"node":{}}`).fails(404, `nodes "other" not found`)
	a.pushJSON("v1 nodes n/status/other", `{"node":{}}`).fails(404, "status/stats")
	a.pushJSON("v1 nodes n/proxy/stats/summary", `{"node":{}}`).fails(405)
	a.merge(statsPath, `{"node":{}}`).fails(405)
	a.get("v1 nodes n/proxy/logs").fails(404, "never connects to a node")
	for body, cause := range map[string]string{
		`{"pods":[]}`:                   "node: Required",
		`{"node":{"nodeName":"other"}}`: `node.nodeName: Invalid value: "other"`,
		`{"node":{"startTime":"noon"}}`: "node.startTime",
		`{"node":{},"pods":[{"cpu":{"usageNanoCores":1}},{"cpu":{"usageNanoCores":1.0}}]}`: "pods[1].cpu.usageNanoCores",
		`{"node":{"fs":{"inodes":18446744073709551616}}}`:                                  "node.fs.inodes",
	} {
		a.pushJSON(statsPath, body).fails(422, cause)
	}
	for _, body := range []string{``, `[]`, `{"node":`, `{"node":{}}{}`, `{"node":1,"node":{}}`} {
		a.pushJSON(statsPath, body).fails(400, "not a Summary")
	}
}

func TestASummaryIsTakenAtTheStatusAndGoesWithItsNode(t *testing.T) {
	a := openWithNode(t, registry.Options{})
	const summary = `{"node":{"startTime":null,"future":[1.50],"fs":{},"cpu":{"usageNanoCores":1}},"pods":null}`
	a.pushJSON(statsPath, summary, metav1.DryRunAll).has(conditionPath("Ready", "status"), "True")
	a.get(statsPath).fails(404)
	a.get("v1 nodes n").has("status.conditions", "")

	a.create("v1 nodes n/status", "node: {nodeName: 'n'}").has("kind", "Node")
	a.pushJSON("v1 nodes n/status", summary).ok()
	a.get(statsPath).has("@this", summary)
	trimmed := a.do("v1 nodes n/proxy/stats/summary", func(r registry.Request) (registry.Response, error) {
		r.Query = map[string][]string{"only_cpu_and_memory": {"true"}}
		return a.Get(t.Context(), r, metav1.GetOptions{})
	})
	trimmed.has("@this", `{"node":{"cpu":{"usageNanoCores":1},"startTime":null}}`)

	a.delete("v1 nodes n", metav1.DeleteOptions{}).ok()
	a.create("v1 nodes", "metadata: {name: 'n'}").ok()
	a.get(statsPath).fails(404)
	if at := a.LastStatsPush("n"); !at.IsZero() {
		t.Errorf("a new node has had a push at %v", at)
	}
}

func TestNoSummaryOutlivesANodeThatIsDeletedDuringPushes(t *testing.T) {
	a := open(t, registry.Options{})
	for range 50 {
		a.create("v1 nodes", "metadata: {name: 'n'}").ok()
		var pushes sync.WaitGroup
		for range 3 {
			pushes.Go(func() { a.pushJSON(statsPath, `{"node":{}}`) })
		}
		a.delete("v1 nodes n", metav1.DeleteOptions{}).ok()
		pushes.Wait()
		if !a.LastStatsPush("n").IsZero() {
			t.Fatal("a Summary is left")
		}
	}
}

func TestEachThresholdIsCrossedJustBelowItsLimit(t *testing.T) {
	const custom = "pid.available<1k, allocatableMemory.available<2.5%,containerfs.available<1Ki,containerfs.inodesFree<50%"
	for _, c := range []struct {
		setting, condition, node string
		limit                    int
	}{
		{"", "MemoryPressure", `memory: {availableBytes: %d}`, 100 << 20},
		{"", "MemoryPressure", `systemContainers: [{name: pods, memory: {availableBytes: %d}}]`, 100 << 20},
		{"memory.available<5%", "MemoryPressure", `systemContainers: [{name: pods, memory: {availableBytes: %d, workingSetBytes: 950}}]`, 50},
		{"", "DiskPressure", `fs: {availableBytes: %d, capacityBytes: 1000}`, 100},
		{"", "DiskPressure", `runtime: {containerFs: {availableBytes: %d, capacityBytes: 1000}}`, 100},
		{"", "DiskPressure", `fs: {inodesFree: %d, inodes: 1000}`, 50},
		{"", "DiskPressure", `runtime: {imageFs: {availableBytes: %d, capacityBytes: 1000}}`, 150},
		{"", "DiskPressure", `runtime: {imageFs: {inodesFree: %d, inodes: 1000}}`, 50},
		{custom, "PIDPressure", `rlimit: {maxpid: %d, curproc: 7}`, 1007},
		{custom, "MemoryPressure", `systemContainers: [{name: pods, memory: {availableBytes: %d, workingSetBytes: 975}}]`, 25},
		{custom, "DiskPressure", `runtime: {containerFs: {availableBytes: %d}}`, 1024},
		{custom, "DiskPressure", `runtime: {containerFs: {inodesFree: %d, inodes: 10}}`, 5},
	} {
		a, status := openWithNode(t, registry.Options{EvictionHard: c.setting}), conditionPath(c.condition, "status")
		a.update(statsPath, fmt.Sprintf("node: {"+c.node+"}", c.limit)).has(status, "False")
		a.update(statsPath, fmt.Sprintf("node: {"+c.node+"}", c.limit-1)).has(status, "True")
		a.update(statsPath, "node: {}").has(status, "False")
	}

	const exhausted = "node: {memory: {availableBytes: 0}, fs: {availableBytes: 0, capacityBytes: 9}, rlimit: {maxpid: 1, curproc: 2}}"
	for setting, want := range map[string]string{
		"":                      `["True","True","False","True"]`,
		"pid.available<1":       `["False","False","True","True"]`,
		"nodefs.available<100%": `["False","False","False","True"]`,
	} {
		openWithNode(t, registry.Options{EvictionHard: setting}).update(statsPath, exhausted).has("status.conditions.#.status", want)
	}
	for setting, cause := range map[string]string{
		"memory.free<1Gi": "memory.available, ", "memory.available=1Gi": "signal<limit", "memory.available<1GB": "quantity",
		"nodefs.available<101%": "percentage", "pid.available<1,pid.available<2": "twice",
	} {
		if _, err := registry.Open(t.Context(), registry.Options{EvictionHard: setting}); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", setting, err, cause)
		}
	}
}

func TestPushesAreQuietButForTransitionsAndAHeartbeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := open(t, registry.Options{})
		a.create("v1 nodes", "{metadata: {name: 'n'}, status: {capacity: {memory: 1Ti}, conditions: [{type: Own, status: 'True'}]}}").ok()
		push := func(available int) result {
			return a.update(statsPath, fmt.Sprintf("node: {memory: {availableBytes: %d, workingSetBytes: 1}, fs: {capacityBytes: 2048}}", available))
		}
		now := func() string { return time.Now().UTC().Format(time.RFC3339) }
		start := now()
		version := push(1<<30).has("status.allocatable", `{"ephemeral-storage":"2Ki","memory":"1Ti"}`).Get("metadata.resourceVersion").Str
		for i := range 29 {
			time.Sleep(10 * time.Second)
			push(1<<30+i).has("metadata.resourceVersion", version)
		}
		if at := a.LastStatsPush("n"); !at.Equal(time.Now()) {
			t.Errorf("the last push arrived at %v, want now", at)
		}
		time.Sleep(10 * time.Second)
		push(1<<30).has(conditionPath("Ready", "lastHeartbeatTime"), now()).has(conditionPath("Ready", "lastTransitionTime"), start)

		time.Sleep(10 * time.Second)
		push(0).has(conditionPath("MemoryPressure", "lastTransitionTime"), now()).
			has(conditionPath("MemoryPressure", "reason"), "KubeletHasInsufficientMemory").
			has(conditionPath("DiskPressure", "lastTransitionTime"), start).has(conditionPath("Own", "status"), "True")

		a.merge("v1 nodes n/status", `{"status":{"conditions":[{"type":"Ready","status":"Unknown"}]}}`).ok()
		push(0).has("status.conditions.#.status", `["True","True","False","False"]`)
		for reason, want := range map[string]int{"NodeReady": 2, "NodeHasSufficientMemory": 1, "NodeHasInsufficientMemory": 2} {
			if got := a.names("v1 events default", metav1.ListOptions{FieldSelector: "involvedObject.name=n,reason=" + reason}); len(got) != want {
				t.Errorf("%d Events are %s, want %d", len(got), reason, want)
			}
		}
	})
}

func TestCPURatesComeFromCumulativeSamples(t *testing.T) {
	a := openWithNode(t, registry.Options{})
	a.create("v1 pods default", "{metadata: {name: p}, spec: {containers: [{name: c, image: i}]}}").ok()
	for _, step := range []struct {
		started, second, total int
		want                   string
	}{
		{0, 10, 100, ""},
		{0, 20, 105, "500m"},
		{0, 20, 106, "500m"}, // no time has passed
		{0, 30, 115, "1"},
		{0, 40, 2, "1"}, // the counter was reset
		{0, 44, 3, "250m"},
		{46, 48, 4, "2"},  // restarted, and already past the old total
		{0, 10, 100, "2"}, // a recording starts over
		{0, 20, 101, "100m"},
	} {
		stats := fmt.Sprintf(`startTime: "2020-01-01T00:00:%02dZ", memory: {workingSetBytes: 1024}, cpu: {time: "2020-01-01T00:00:%dZ", usageCoreNanoSeconds: %d000000000}`,
			step.started, step.second, step.total)
		a.update(statsPath, fmt.Sprintf("node: {%s}\npods: [{podRef: {namespace: default, name: p}, containers: [{name: c, %[1]s}]}]", stats)).ok()
		if step.want == "" {
			a.get(nodeMetricsPath).fails(404)
			a.get(podMetricsPath + "p").fails(404)
			continue
		}
		a.get(nodeMetricsPath).has("usage.cpu", step.want).has("usage.memory", "1Ki")
		a.get(podMetricsPath+"p").has("containers.0.usage.cpu", step.want)
	}
}

func TestPodMetricsAreOfThePodsThatExist(t *testing.T) {
	a := openWithNode(t, registry.Options{})
	var reported []string
	for _, name := range []string{"bound", "deleted", "replaced", "unbound"} {
		node := map[bool]string{true: "n"}[name != "unbound"]
		uid := a.create("v1 pods default", fmt.Sprintf("{metadata: {name: %s, labels: {is: %[1]s}}, spec: {nodeName: '%s', containers: [{name: c, image: i}]}}", name, node)).
			ok().Get("metadata.uid").Str
		if name == "replaced" {
			uid = "older"
		}
		reported = append(reported, fmt.Sprintf(`{podRef: {namespace: default, name: %s, uid: %q}, memory: {workingSetBytes: 9}, containers: [
			{name: c, startTime: "2020-01-01T00:00:09Z", cpu: {time: "2020-01-01T00:00:10Z", usageNanoCores: 2, usageCoreNanoSeconds: 1500000000}, memory: {workingSetBytes: 2}},
			{name: c, startTime: "2020-01-01T00:00:00Z", cpu: {usageNanoCores: 1}, memory: {workingSetBytes: 1}}, {name: stopped}]}`, name, uid))
	}
	a.update(statsPath, "node: {}\npods: ["+strings.Join(append(reported, reported[0]), ",")+"]").ok()
	a.delete("v1 pods default/deleted", metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}).ok()

	for options, want := range map[metav1.ListOptions]string{
		{}: "bound unbound", {LabelSelector: "is=unbound"}: "unbound", {FieldSelector: "metadata.name=bound"}: "bound",
	} {
		if got := strings.Join(a.names(podMetricsPath, options), " "); got != want {
			t.Errorf("%+v lists %q, want %q", options, got, want)
		}
	}
	a.get(podMetricsPath+"bound").has("containers", `[{"name":"c","usage":{"cpu":"2n","memory":"2"}}]`).has("timestamp", "2020-01-01T00:00:10Z")

	exposed := a.get("v1 nodes n/proxy/metrics/resource").ok().Raw
	for _, line := range []string{
		`container_cpu_usage_seconds_total{container="c",namespace="default",pod="bound"} 1.5 1577836810000`,
		`container_start_time_seconds{container="c",namespace="default",pod="bound"} 1.577836809e+09`,
		`pod_memory_working_set_bytes{namespace="default",pod="bound"} 9 `,
	} {
		if !strings.Contains(exposed, "\n"+line) {
			t.Errorf("the resource metrics lack %s:\n%s", line, exposed)
		}
	}
}

// pushUsage reports the same figures for the node n, and for the container c of the pod p.
func (a api) pushUsage(uid, stats string) {
	a.t.Helper()
	const summary = "node: {%s}\npods: [{podRef: {namespace: default, name: p, uid: '%s'}, containers: [{name: c, %[1]s}]}]"
	a.update(statsPath, fmt.Sprintf(summary, stats, uid)).ok()
}

const sampleOf2020 = `cpu: {time: "2020-01-01T00:00:00Z", usageNanoCores: 5}, memory: {workingSetBytes: 1}`

func TestAMirrorPodHasTheMetricsOfItsStaticPod(t *testing.T) {
	a := openWithNode(t, registry.Options{})
	a.create("v1 pods default", `{metadata: {name: p, annotations: {kubernetes.io/config.mirror: hash}},
  spec: {nodeName: 'n', containers: [{name: c, image: i}]}}`).ok()
	a.pushUsage("hash", sampleOf2020)
	a.get(podMetricsPath+"p").has("containers.0.usage.cpu", "5n")
	a.pushUsage("older-hash", sampleOf2020)
	a.get(podMetricsPath + "p").fails(404)
}

func TestMetricsGoStaleAfterTheLastPush(t *testing.T) {
	for _, nodeName := range []string{"n", ""} {
		synctest.Test(t, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "data")
			a := openFile(t, file, registry.Options{})
			a.create("v1 nodes", "metadata: {name: 'n'}").ok()
			a.create("v1 pods default", "{metadata: {name: p}, spec: {nodeName: '"+nodeName+"', containers: [{name: c, image: i}]}}").ok()
			expect := func(want int) {
				t.Helper()
				for _, path := range []string{"metrics.k8s.io/v1beta1 nodes", podMetricsPath} {
					if got := a.names(path, metav1.ListOptions{}); len(got) != want {
						t.Errorf("%s lists %v, want %d", path, got, want)
					}
				}
			}
			a.pushUsage("", sampleOf2020)
			time.Sleep(90 * time.Second)
			if err := a.Close(); err != nil {
				t.Fatal(err)
			}
			a = openFile(t, file, registry.Options{})
			expect(1)
			time.Sleep(time.Second)
			expect(0)
			a.get(statsPath).has("node.cpu.usageNanoCores", "5")
			a.pushUsage("", sampleOf2020)
			expect(1)
		})
	}
}

func TestMetricsLastLongerWhereSimulatedNodesPushLessOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const nodes = 1600
		a := openWithNode(t, registry.Options{})
		for i := range nodes - 1 {
			a.create("v1 nodes", fmt.Sprintf(`{"metadata": {"name": "n%d"}}`, i)).ok()
		}
		a.pushUsage("", sampleOf2020)
		time.Sleep(nodes * 60 * time.Millisecond)
		a.get(nodeMetricsPath).has("usage.cpu", "5n")
	})
}

func TestARisingCounterOverridesARateOfZero(t *testing.T) {
	a := openWithNode(t, registry.Options{})
	a.create("v1 pods default", "{metadata: {name: p}, spec: {containers: [{name: c, image: i}]}}").ok()
	for _, step := range []struct {
		second, rate, total int
		want                string
	}{
		{10, 0, 100, "0"},
		{20, 0, 105, "500m"},
		{20, 0, 105, "500m"}, // the same sample again
		{30, 0, 105, "0"},
		{40, 7, 110, "7n"},
		{40, 0, 110, "0"}, // a file was edited, but for its time
	} {
		const stats = `memory: {workingSetBytes: 1}, cpu: {time: "2020-01-01T00:00:%dZ", usageNanoCores: %d, usageCoreNanoSeconds: %d000000000}`
		a.pushUsage("", fmt.Sprintf(stats, step.second, step.rate, step.total))
		a.get(nodeMetricsPath).has("usage.cpu", step.want)
		a.get(podMetricsPath+"p").has("containers.0.usage.cpu", step.want)
	}
}

func TestEachPrometheusSampleHasItsOwnTime(t *testing.T) {
	a := openWithNode(t, registry.Options{})
	a.pushUsage("", `cpu: {time: "2020-01-01T00:00:01Z", usageCoreNanoSeconds: 0},
  memory: {time: "2020-01-01T00:00:02Z", workingSetBytes: 2}, swap: {time: "2020-01-01T00:00:03Z", swapUsageBytes: 3}`)
	exposed := a.get("v1 nodes n/proxy/metrics/resource").ok().Raw
	for _, line := range []string{
		"node_cpu_usage_seconds_total 0 1577836801000",
		"node_memory_working_set_bytes 2 1577836802000",
		"node_swap_usage_bytes 3 1577836803000",
		`container_memory_working_set_bytes{container="c",namespace="default",pod="p"} 2 1577836802000`,
	} {
		if !strings.Contains(exposed, "\n"+line+"\n") {
			t.Errorf("the resource metrics lack %s:\n%s", line, exposed)
		}
	}
}
