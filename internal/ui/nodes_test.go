package ui

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster"
	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

func TestChartsHaveRatesThresholdsAndGaps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options := registry.Options{EvictionHard: "memory.available<1Ki,nodefs.available<25%"}
		f := start(t, cluster.Config{Options: options})
		f.create("/api/v1/nodes", `{metadata: {name: edge}}`)
		check(t, f.view("node?name=edge"), "charts", "")
		for i, pause := range []time.Duration{10, 10, 100, 10, 10} {
			// The network's counter starts again before the last push.
			f.push("edge", fmt.Sprintf(`{node: {
				cpu: {usageCoreNanoSeconds: %d, psi: {some: {avg10: 1.5}}}, network: {rxBytes: %d},
				memory: {workingSetBytes: 3072, availableBytes: 5120}, fs: {capacityBytes: 1000, availableBytes: %d}},
				pods: [{podRef: {namespace: default, name: web}, containers: [{name: a, memory: {workingSetBytes: %d}},
				{name: b, memory: {workingSetBytes: 10}}]}]}`, i*5e9, i%4*1000, 900-i*100, i))
			time.Sleep(pause * time.Second)
		}
		set := f.view("node?name=edge").Get("charts")
		for title, want := range map[string]string{
			"CPU":             `[[null,0.5,0.5,null,0.05,0.5],0]`,
			"Network":         `[[null,100,100,null,10,null],0]`,
			"Pressure stalls": `[[1.5,1.5,1.5,null,1.5,1.5],0]`,
			"Memory": `[[3072,3072,3072,null,3072,3072],8192,` +
				`{"rule":"memory.available\u003c1Ki","value":7168}]`,
			"Node file system": `[[100,200,300,null,400,500],1000,{"rule":"nodefs.available\u003c25%","value":750}]`,
		} {
			check(t, set, `charts.#(title=="`+title+`").[series.0.values,capacity,thresholds.0]`, want)
		}
		from := set.Get("from").Int()
		check(t, set, "gaps", fmt.Sprintf("[[%d,%d]]", from+20_000, from+120_000))
		check(t, set, "missing.0", "Image file system")
		check(t, f.view("node?name=edge&pod=default/web"), "charts.charts.#.series.0.values", "[[10,11,12,null,13,14]]")
		check(t, f.view("node?name=edge&minutes=1"), "charts.charts.0.series.0.values", "[null,0.05,0.5]")

		restarted := start(t, cluster.Config{Options: registry.Options{Backend: storage.NewMemory(f.Snapshot())}})
		check(t, restarted.view("node?name=edge"), "[node.memory,pods.0.memory]", "[3072,14]")
	})
}

func TestThinningKeepsASpike(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, cluster.Config{})
		f.create("/api/v1/nodes", `{metadata: {name: edge}}`)
		for i := range 2 * maxPoints {
			f.push("edge", fmt.Sprintf(`{"node": {"memory": {"workingSetBytes": %d}}}`, map[int]int{333: 7}[i]))
			time.Sleep(time.Second)
		}
		values := f.view("node?name=edge").Get("charts.charts.0.series.0.values")
		if check(t, values, "#(>0)#", "[7]"); len(values.Array()) > maxPoints+2 {
			t.Errorf("the chart has %d points", len(values.Array()))
		}
	})
}

func TestRequestsAddUpByZone(t *testing.T) {
	f := start(t, cluster.Config{})
	for i, zone := range []string{"east", "west", "west"} {
		f.create("/api/v1/nodes", fmt.Sprintf(`{metadata: {name: n%d, labels: {topology.kubernetes.io/zone: %s}},
			status: {capacity: {cpu: 4, memory: 4Ki, pods: 10}}}`, i, zone))
		f.create(pods, fmt.Sprintf(`{metadata: {name: p%d}, spec: {nodeName: n%[1]d,
			containers: [{name: c, image: i, resources: {requests: {cpu: 500m, memory: 1Ki}}}]}}`, i))
	}
	f.patch(pods+"/p0/status", `{"status": {"phase": "Succeeded"}}`)
	check(t, f.view("nodes"), "zones.#.[name,nodes,requests.cpu,allocatable.cpu,requests.memory,requests.pods]",
		`[["east",1,0,4,0,0],["west",2,1,8,2048,2]]`)
	check(t, f.view("nodes?zone=east"), "nodes.#.object.name", `["n0"]`)
}
