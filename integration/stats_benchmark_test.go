package integration

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// BenchmarkStatsFleet has 1,000 nodes of 30 pods push to a server on bbolt, each every ten seconds.
// An iteration is one such round, so give it a count: -benchtime 6x.
func BenchmarkStatsFleet(b *testing.B) {
	const nodes, pods, interval, mostUnderWay = 1000, 30, 10 * time.Second, 64
	s := serve(b, "--data-dir", b.TempDir(), "--controllers", "none")
	client, template := s.client().CoreV1(), fleetSummary(pods)
	random := rand.New(rand.NewPCG(1, 2))
	forEachNode := func(pause time.Duration, do func(name string) error) {
		var requests sync.WaitGroup
		underWay, start := make(chan struct{}, mostUnderWay), time.Now()
		for i := range nodes {
			time.Sleep(time.Until(start.Add(time.Duration(i+1) * pause)))
			underWay <- struct{}{}
			requests.Go(func() {
				if err := do(fmt.Sprintf("node-%04d", i)); err != nil {
					b.Error(err)
				}
				<-underWay
			})
		}
		if requests.Wait(); b.Failed() {
			b.FailNow()
		}
	}
	var size int
	pushRound := func(pause time.Duration) {
		// Figures that all differ keep the Summary from compressing better than a real one.
		summary := regexp.MustCompile(`\$N`).ReplaceAllStringFunc(template, func(string) string { return strconv.Itoa(1e8 + random.IntN(9e8)) })
		summary = strings.ReplaceAll(summary, "$TIME", time.Now().UTC().Format(time.RFC3339))
		size = len(summary)
		forEachNode(pause, func(name string) error {
			return client.RESTClient().Put().Resource("nodes").Name(name).SubResource("status", "stats").
				Body([]byte(strings.ReplaceAll(summary, "$HOST", name))).Do(b.Context()).Error()
		})
	}
	forEachNode(0, func(name string) error {
		_, err := client.Nodes().Create(b.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		return err
	})
	pushRound(0) // the nodes turn ready, once

	const cpu, resident, heapGoal, mebibyte = "process_cpu_seconds_total", "process_resident_memory_bytes", "go_memstats_next_gc_bytes", 1 << 20
	samples := []map[string]float64{s.metrics()}
	var trend []string
	for b.Loop() {
		pushRound(interval / nodes)
		last, now := samples[len(samples)-1], s.metrics()
		samples = append(samples, now)
		trend = append(trend, fmt.Sprintf("%.2f/%.0f/%.0f", (now[cpu]-last[cpu])/interval.Seconds(), now[resident]/mebibyte, now[heapGoal]/mebibyte))
	}
	b.Logf("a Summary has %d KB; cores/resident MiB/heap goal MiB by round: %s", size/1000, strings.Join(trend, " "))

	// The share is of the schedule, not of the clock, so a busy machine that falls behind does not flatter it.
	halfway, last := samples[len(samples)/2], samples[len(samples)-1]
	perRound := (last[cpu] - samples[0][cpu]) / float64(b.N)
	b.ReportMetric(perRound/interval.Seconds(), "cores")
	b.ReportMetric(perRound*1000/nodes, "cpu-ms/push")
	b.ReportMetric(last[resident]/mebibyte, "resident-MiB")
	b.ReportMetric(last[resident]/halfway[resident], "end/halfway-resident")
	b.ReportMetric(0, "ns/op")
}

// fleetSummary has all that a kubelet with PSI and swap reports for pods of one container and one volume.
func fleetSummary(pods int) string {
	const (
		stall   = `{"total":$N,"avg10":1.25,"avg60":0.5,"avg300":0}`
		psi     = `"psi":{"full":` + stall + `,"some":` + stall + `}`
		fs      = `"time":"$TIME","availableBytes":$N000,"capacityBytes":485473984512,"usedBytes":$N,"inodesFree":29942615,"inodes":30179328,"inodesUsed":236713`
		traffic = `"name":"eth0","rxBytes":$N,"rxErrors":0,"txBytes":$N,"txErrors":0`
		network = `"network":{"time":"$TIME",` + traffic + `,"interfaces":[{` + traffic + `}]}`
		usage   = `"startTime":"2026-01-01T00:00:00Z","cpu":{"time":"$TIME","usageNanoCores":$N,"usageCoreNanoSeconds":$N000,` + psi + `},` +
			`"memory":{"time":"$TIME","availableBytes":$N0,"usageBytes":$N,"workingSetBytes":$N,"rssBytes":$N,"pageFaults":681446,"majorPageFaults":68,` + psi + `},` +
			`"io":{"time":"$TIME",` + psi + `},"swap":{"time":"$TIME","swapAvailableBytes":0,"swapUsageBytes":0}`
	)
	listed := make([]string, pods)
	for i := range listed {
		listed[i] = fmt.Sprintf(`{"podRef":{"name":"web-$HOST-%d","namespace":"default","uid":"00000000-0000-0000-0000-%012[1]d"},`, i) +
			usage + `,` + network + `,"containers":[{"name":"main",` + usage + `,"rootfs":{` + fs + `},"logs":{` + fs + `}}],` +
			`"volume":[{` + fs + `,"name":"data"}],"ephemeral-storage":{` + fs + `},"process_stats":{"process_count":3}}`
	}
	return `{"node":{"nodeName":"$HOST",` + usage + `,` + network + `,"fs":{` + fs + `},"runtime":{"imageFs":{` + fs + `}},` +
		`"systemContainers":[{"name":"kubelet",` + usage + `},{"name":"pods",` + usage + `}]},"pods":[` + strings.Join(listed, ",") + `]}`
}
