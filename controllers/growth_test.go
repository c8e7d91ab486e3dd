//go:build unix

package controllers_test

import (
	"flag"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mini-apiserver/mini-apiserver/controllers"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

var growthDivisor = flag.Int("growth-divisor", 1, "divide the sizes of BenchmarkGrowth by this, for a quick trial")

const (
	growthPodSpec  = "{containers: [{name: c, image: a}]}"
	growthTemplate = "selector: {matchLabels: {app: w}}, template: {metadata: {labels: {app: w}}, spec: " + growthPodSpec + "}"
	growthNewImage = "{spec: {template: {spec: {containers: [{name: c, image: b}]}}}}"
)

// growthCase is work of a size n, on a cluster with all controllers.
type growthCase struct {
	name string
	// size is the smaller n. The larger is ten times that.
	size int
	// nodes returns the number of simulated nodes. By default there are enough for n pods.
	nodes func(n int) int
	// setUp is not measured, and may be nil.
	setUp, work func(c *growthCluster, n int)
}

func growthCases() []growthCase {
	makeStatefulSet := func(c *growthCluster, n int) {
		c.create("statefulsets", "{metadata: {name: w}, spec: {replicas: %d, %s}}", n, growthTemplate)
		c.await("statefulsets/w", "status.readyReplicas", n)
	}
	runIndexedJob := func(c *growthCluster, n, parallelism int) {
		c.create("jobs", `{metadata: {name: w}, spec: {completionMode: Indexed, completions: %d, parallelism: %d,
		  template: {spec: {restartPolicy: Never, containers: [{name: c, image: a}]}}}}`, n, parallelism)
		c.await("jobs/w", "status.conditions.#", 2)
	}
	makeDeployment := func(c *growthCluster, n int) {
		c.create("deployments", `{metadata: {name: w}, spec: {replicas: %d, selector: {matchLabels: {app: w}}, template: {
		  metadata: {labels: {app: w}}, spec: {containers: [{name: c, image: a, resources: {requests: {cpu: 10m}}}]}}}}`, n)
		c.await("deployments/w", "status.readyReplicas", n)
	}
	return []growthCase{
		{name: "Deployment made, with all its Events", size: 500, work: func(c *growthCluster, n int) {
			makeDeployment(c, n)
			c.settle()
			if got := c.Registry.Store().Count("events", c.Namespace); got < 2*n {
				c.Fatalf("%d pods that were scheduled and started have %d Events", n, got)
			}
		}},
		{
			name: "Deployment under two quotas", size: 100, work: makeDeployment,
			setUp: func(c *growthCluster, n int) {
				c.create("resourcequotas", "{metadata: {name: cpu}, spec: {hard: {requests.cpu: %d}}}", n)
				c.create("resourcequotas", "{metadata: {name: pods}, spec: {hard: {pods: %d}}}", n)
			},
		},
		{name: "Deployment deleted in the foreground", size: 500, setUp: makeDeployment, work: func(c *growthCluster, _ int) {
			c.delete("deployments/w", metav1.DeletePropagationForeground)
			c.await("deployments", "#", 0)
		}},
		{
			name: "namespace deleted", size: 2000,
			setUp: func(c *growthCluster, n int) {
				c.create("namespaces", "{metadata: {name: doomed}}")
				c.Namespace = "doomed"
				makeDeployment(c, n)
			},
			work: func(c *growthCluster, _ int) {
				c.delete("namespaces/doomed", metav1.DeletePropagationBackground)
				c.await("namespaces", `#(metadata.name=="doomed")#|#`, 0)
			},
		},
		{name: "ordered StatefulSet made", size: 200, work: makeStatefulSet},
		{name: "ordered StatefulSet rolled", size: 200, setUp: makeStatefulSet, work: func(c *growthCluster, n int) {
			c.patch("statefulsets/w", growthNewImage)
			c.await("statefulsets/w", "status.observedGeneration", 2)
			c.await("statefulsets/w", "status.updatedReplicas", n)
			c.await("statefulsets/w", "status.currentReplicas", n)
		}},
		{
			name: "DaemonSet rolled", size: 100, nodes: func(n int) int { return n },
			setUp: func(c *growthCluster, n int) {
				c.create("daemonsets", "{metadata: {name: w}, spec: {%s}}", growthTemplate)
				c.await("daemonsets/w", "status.numberReady", n)
			},
			work: func(c *growthCluster, n int) {
				c.patch("daemonsets/w", growthNewImage)
				c.await("daemonsets/w", "status.observedGeneration", 2)
				c.await("daemonsets/w", "status.updatedNumberScheduled", n)
			},
		},
		{name: "indexed Job, 10 at a time", size: 500, work: func(c *growthCluster, n int) { runIndexedJob(c, n, 10) }},
		{name: "indexed Job, all at once", size: 500, work: func(c *growthCluster, n int) { runIndexedJob(c, n, n) }},
	}
}

// BenchmarkGrowth reports how many times the CPU ten times the work costs. The aim is at most twelve.
func BenchmarkGrowth(b *testing.B) {
	for _, c := range growthCases() {
		b.Run(c.name, func(b *testing.B) {
			size := max(1, c.size / *growthDivisor)
			c.cpu(b, 1) // what the process sets up once must not count towards the smaller size
			var small, large time.Duration
			for b.Loop() {
				// The small runs are short, and so at the mercy of whatever else the machine does just then.
				before := c.cpu(b, size) + c.cpu(b, size)
				large += c.cpu(b, 10*size)
				small += (before + c.cpu(b, size)) / 3
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(small.Seconds()/float64(b.N), "small-cpu-s")
			b.ReportMetric(large.Seconds()/float64(b.N), "large-cpu-s")
			b.ReportMetric(large.Seconds()/small.Seconds(), "ratio")
		})
	}
}

// cpu returns the CPU time of the work, on a new cluster.
func (c growthCase) cpu(b *testing.B, n int) time.Duration {
	const podsPerNode = 100
	nodes := (n + podsPerNode - 1) / podsPerNode
	if c.nodes != nil {
		nodes = c.nodes(n)
	}
	cluster := &growthCluster{controllertest.Fixture{TB: b, Namespace: "default"}}
	var err error
	cluster.Registry, err = registry.Open(b.Context(), registry.Options{})
	cluster.Check(err)
	defer func() { cluster.Check(cluster.Registry.Close()) }()
	manager, err := controllers.Start(b.Context(), cluster.Registry.ForControllers(nil),
		controllers.Options{Names: []string{"all"}, Nodes: nodes})
	cluster.Check(err)
	defer manager.Stop()
	cluster.Manager = manager
	cluster.await("serviceaccounts", "#", 1)
	cluster.await("nodes", "#", nodes)
	if c.setUp != nil {
		c.setUp(cluster, n)
	}

	cluster.settle()
	runtime.GC()
	before := cluster.processCPU()
	c.work(cluster, n)
	cluster.settle()
	return cluster.processCPU() - before
}

// growthCluster runs in real time, since in virtual time any number of changes would fit into one throttled sync.
type growthCluster struct{ controllertest.Fixture }

func (c *growthCluster) settle() { c.Check(c.Manager.Settle(c.Context())) }

func (c *growthCluster) processCPU() time.Duration {
	var usage syscall.Rusage
	c.Check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func (c *growthCluster) create(path, format string, args ...any) {
	_, err := c.Registry.Create(c.Context(), c.Request(path), c.Body("", format, args...), metav1.CreateOptions{})
	c.Check(err)
}

func (c *growthCluster) patch(path, patch string) {
	body := c.Body(string(types.MergePatchType), "%s", patch)
	_, err := c.Registry.Patch(c.Context(), c.Request(path), body, metav1.PatchOptions{})
	c.Check(err)
}

func (c *growthCluster) delete(path string, policy metav1.DeletionPropagation) {
	_, err := c.Registry.Delete(c.Context(), c.Request(path), metav1.DeleteOptions{PropagationPolicy: &policy})
	c.Check(err)
}

// await polls until a query gives a number. It should be a cheap one, as it counts towards the work.
func (c *growthCluster) await(path, query string, want int) {
	deadline := time.Now().Add(10 * time.Minute)
	for c.Read(path, query).Raw != strconv.Itoa(want) {
		if time.Now().After(deadline) {
			c.Fatalf("%s %s is %s, not %d", path, query, c.Read(path, query).Raw, want)
		}
		time.Sleep(50 * time.Millisecond)
	}
}
