package simulator

import (
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	statsv1 "k8s.io/kubelet/pkg/apis/stats/v1alpha1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// cpuCounter adds up a node's CPU time, which must not fall when a pod leaves.
type cpuCounter struct {
	started, read  time.Time
	nanoCores, sum uint64
}

func (m *cpuCounter) advance(now time.Time, nanoCores uint64) {
	if m.started.IsZero() {
		m.started, m.read = now, now
	}
	m.sum += cpuTime(m.nanoCores, now.Sub(m.read))
	m.read, m.nanoCores = now, nanoCores
}

func cpuTime(nanoCores uint64, d time.Duration) uint64 {
	return uint64(min(float64(nanoCores)*max(d.Seconds(), 0), 1<<53))
}

func (u *usage) add(more usage) {
	u.nanoCores, u.bytes = u.nanoCores+more.nanoCores, u.bytes+more.bytes
}

func (u usage) stats(now metav1.Time, cpuTotal uint64) (*statsv1.CPUStats, *statsv1.MemoryStats) {
	return &statsv1.CPUStats{Time: now, UsageNanoCores: &u.nanoCores, UsageCoreNanoSeconds: &cpuTotal},
		&statsv1.MemoryStats{Time: now, WorkingSetBytes: &u.bytes}
}

// push sends a node's Summary the way that any other reporter would.
func (s *simulator) push(ctx context.Context, node *corev1.Node, total usage) error {
	now := metav1.Now()
	summary := statsv1.Summary{Pods: []statsv1.PodStats{}}
	for _, pod := range s.podsOn.List(node.Name) {
		if stats, used := podStats(pod, now); len(stats.Containers) > 0 {
			summary.Pods = append(summary.Pods, stats)
			total.add(used)
		}
	}
	m := &s.kubeletOf(node.Name).cpu
	m.advance(now.Time, total.nanoCores)
	summary.Node = statsv1.NodeStats{NodeName: node.Name, StartTime: metav1.NewTime(m.started)}
	summary.Node.CPU, summary.Node.Memory = total.stats(now, m.sum)
	capacity := uint64(max(node.Status.Capacity.Memory().Value(), 0))
	summary.Node.Memory.AvailableBytes = new(capacity - min(capacity, total.bytes))

	data, err := json.Marshal(summary)
	if err != nil {
		return err
	}
	_, err = s.registry.Update(ctx, s.statsRequest(ctx, node), registry.Body{Data: data}, metav1.UpdateOptions{})
	return err
}

func (s *simulator) statsRequest(ctx context.Context, node *corev1.Node) registry.Request {
	request := s.nodes.As(fieldManager).Request(ctx, loop.KeyOf(node), "status")
	request.Path = "stats"
	return request
}

func podStats(pod *corev1.Pod, now metav1.Time) (stats statsv1.PodStats, total usage) {
	if apiutil.IsPodTerminal(pod) || pod.Status.StartTime == nil {
		return stats, total
	}
	script, _ := scriptOf(pod) // the pod's own sync reports the errors
	var cpuTotal uint64
	for container, role := range containersOf(&pod.Spec) {
		status := statusIn(*role.statuses(&pod.Status), container.Name)
		if status == nil || status.State.Running == nil {
			continue
		}
		used, started := script.behaviorOf(container, role).usage, status.State.Running.StartedAt
		one := statsv1.ContainerStats{Name: container.Name, StartTime: started}
		one.CPU, one.Memory = used.stats(now, cpuTime(used.nanoCores, now.Sub(started.Time)))
		stats.Containers = append(stats.Containers, one)
		cpuTotal += *one.CPU.UsageCoreNanoSeconds
		total.add(used)
	}
	stats.PodRef = statsv1.PodReference{Namespace: pod.Namespace, Name: pod.Name, UID: string(pod.UID)}
	stats.StartTime = *pod.Status.StartTime
	stats.CPU, stats.Memory = total.stats(now, cpuTotal)
	return stats, total
}
