//go:build unix

package ui

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster"
)

// cpuOf returns the process's CPU time for some work, which a busy machine changes far less than the time that passes.
func cpuOf(work func()) time.Duration {
	var before, after syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &before) // fails only for a wrong argument
	work()
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &after)
	return time.Duration(after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano())
}

func (f fixture) createWorker(i int) {
	body := fmt.Sprintf(`{"metadata": {"name": "web-%d", "labels": {"app": "web"}}, "spec": {"nodeName": "n%d",
		"containers": [{"name": "web", "image": "web:1", "resources": {"requests": {"cpu": "10m"}}}]}}`, i, i%200)
	if w := f.send(http.MethodPost, pods, body, "Content-Type: application/json"); w.Code != http.StatusCreated {
		f.t.Fatal(w.Body)
	}
}

func (f fixture) startWorker(i, round int) {
	f.patch(fmt.Sprintf("%s/web-%d/status", pods, i), fmt.Sprintf(`{"status": {"phase": "Running", "message": "%d",
		"conditions": [{"type": "Ready", "status": "True"}]}}`, round))
}

// BenchmarkCreate takes turns between a cluster that records and one that does not. Both are in memory and have no
// socket, so that recording is as large a share as it can be.
func BenchmarkCreate(b *testing.B) {
	const batch = 10
	clusters := []fixture{startAsGiven(b, cluster.Config{NewPage: New}), startAsGiven(b, cluster.Config{})}
	clusters[0].createWorker(-1) // the first in a process builds the schemas
	var cpu [2]time.Duration
	for round := 0; b.Loop(); round++ {
		for _, i := range []int{round % 2, 1 - round%2} {
			cpu[i] += cpuOf(func() {
				for j := range batch {
					clusters[i].createWorker(round*batch + j)
				}
			})
		}
	}
	b.ReportMetric(float64(cpu[0].Microseconds())/float64(b.N*batch), "cpu-µs/recorded")
	b.ReportMetric(float64(cpu[1].Microseconds())/float64(b.N*batch), "cpu-µs/unrecorded")
}

// BenchmarkViews asks for each view of 20,000 pods on 200 nodes. Before each request 200 pods change, as in a rollout.
func BenchmarkViews(b *testing.B) {
	const count, changing = 20_000, 200
	f := start(b, cluster.Config{})
	for i := range count {
		if i < 200 {
			f.create("/api/v1/nodes", fmt.Sprintf(`{metadata: {name: n%d}}`, i))
		}
		f.createWorker(i)
		f.startWorker(i, 0)
	}
	round := 0
	for _, address := range []string{
		"overview", "objects", "objects?search=web-77", "timeline", "nodes", "node?name=n1",
		"object?resource=pods&namespace=default&name=web-1&tab=owners",
	} {
		b.Run(strings.Split(address, "=")[0], func(b *testing.B) {
			b.Log("the first request takes", cpuOf(func() { f.view(address) }))
			var cpu time.Duration
			for b.Loop() {
				round++
				for i := range changing {
					f.startWorker((round*changing+i)%count, round)
				}
				cpu += cpuOf(func() { f.view(address) })
			}
			b.ReportMetric(cpu.Seconds()*1000/float64(b.N), "cpu-ms/view")
		})
	}
}
