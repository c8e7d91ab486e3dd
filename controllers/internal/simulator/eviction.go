package simulator

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	statsv1 "k8s.io/kubelet/pkg/apis/stats/v1alpha1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/noderesources"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

const (
	resourcePIDs corev1.ResourceName = "pids"
	// cleanupTime is about how long a kubelet waits for an evicted pod to go before it takes new readings.
	cleanupTime = 3 * time.Second
)

// pressuresOf returns a node's pressure conditions that are true, in the order in which a kubelet deals with them.
func pressuresOf(node *corev1.Node) []corev1.NodeConditionType {
	all := []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure}
	return apiutil.Filter(all, func(pressure corev1.NodeConditionType) bool {
		return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == pressure && c.Status == corev1.ConditionTrue
		})
	})
}

// report pushes a node's Summary, and evicts one pod if the node is then under pressure.
//
// A Summary that someone else has pushed, and that shows pressure, stands for one interval in place of the node's own.
func (s *simulator) report(ctx context.Context, node *corev1.Node, overhead usage) error {
	k := s.kubeletOf(node.Name)
	underPressure := len(pressuresOf(node)) > 0 && !s.settings.AnyPodFits
	if wait := cleanupTime - time.Since(k.lastEviction); underPressure && wait > 0 {
		s.nodeQueue.AddAfter(node.Name, wait)
		return nil
	}
	last := s.registry.LastStatsPush(node.Name)
	foreign := !k.ownPush.IsZero() && !last.Equal(k.ownPush)
	if underPressure && foreign && time.Since(last) < s.pushInterval() {
		if last.Equal(k.judged) {
			return nil
		}
		err := s.evictOne(ctx, node)
		if err == nil {
			k.judged = last
		}
		return err
	}

	if err := s.push(ctx, node, overhead); err != nil {
		return err
	}
	k.ownPush = s.registry.LastStatsPush(node.Name)
	if !underPressure {
		return nil // if it is now, the change to the Node brings on another sync
	}
	node, err := s.nodes.Fetch(ctx, loop.KeyOf(node))
	if err != nil {
		return err
	}
	return s.evictOne(ctx, node)
}

// evictOne evicts the pod that ranks first by the stored Summary.
func (s *simulator) evictOne(ctx context.Context, node *corev1.Node) error {
	pressures := pressuresOf(node)
	pods := apiutil.Filter(s.podsOn.List(node.Name), func(pod *corev1.Pod) bool {
		return pod.Status.StartTime != nil && !apiutil.IsPodTerminal(pod) && !isCritical(pod)
	})
	if len(pressures) == 0 || len(pods) == 0 || !s.kubeletOf(node.Name).failures.Allow() {
		return nil
	}
	stats, err := s.storedPodStats(ctx, node)
	if err != nil {
		return err
	}
	starved := resourcePIDs
	switch pressures[0] {
	case corev1.NodeMemoryPressure:
		starved = corev1.ResourceMemory
	case corev1.NodeDiskPressure:
		starved = corev1.ResourceEphemeralStorage
	}
	victim := slices.MinFunc(pods, func(a, b *corev1.Pod) int {
		byRank := slices.Compare(evictionRank(a, stats[loop.KeyOf(a)], starved), evictionRank(b, stats[loop.KeyOf(b)], starved))
		return cmp.Or(byRank, loop.OldestFirst(b, a))
	})

	s.eventsOn(node.Name).Warning(node, "EvictionThresholdMet", "Attempting to reclaim %s", starved)
	p := s.newPodSync(victim)
	p.eviction = evictionMessage(victim, stats[loop.KeyOf(victim)], starved)
	p.advance()
	if err := s.writeStatus(ctx, p); err != nil {
		return err
	}
	s.kubeletOf(node.Name).lastEviction = time.Now()
	s.nodeQueue.AddAfter(node.Name, cleanupTime)
	return nil
}

func (s *simulator) storedPodStats(ctx context.Context, node *corev1.Node) (map[loop.Key]*statsv1.PodStats, error) {
	response, err := s.registry.Get(ctx, s.statsRequest(ctx, node), metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	var data bytes.Buffer
	if err := response.Stream(&data); err != nil {
		return nil, err
	}
	var summary struct{ Pods []*statsv1.PodStats }
	if err := json.Unmarshal(data.Bytes(), &summary); err != nil {
		return nil, err
	}
	stats := map[loop.Key]*statsv1.PodStats{}
	for _, pod := range summary.Pods {
		if pod != nil {
			stats[loop.Key{Namespace: pod.PodRef.Namespace, Name: pod.PodRef.Name}] = pod
		}
	}
	return stats, nil
}

// evictionRank is lowest for the pod to go first. As in a kubelet, pods without stats come first, then those that use
// more than they request; then priority decides, and then the excess. PIDs have no requests, so priority leads.
func evictionRank(pod *corev1.Pod, stats *statsv1.PodStats, starved corev1.ResourceName) []int64 {
	priority := int64(schedulinghelpers.PodPriority(pod))
	group, excess := int64(0), int64(math.MaxInt64)
	if stats != nil {
		excess = podUsage(stats, starved) - noderesources.OfPod(pod).Request(starved)
		group = 1
		if excess <= 0 {
			group = 2
		}
	}
	if starved == resourcePIDs {
		group = 0
	}
	return []int64{group, priority, -excess}
}

// figure is zero if it is missing, and small enough to be added up.
func figure(value *uint64) int64 { return int64(min(apiutil.Deref(value), 1<<55)) }

// podUsage falls back on the sum of the containers.
func podUsage(stats *statsv1.PodStats, name corev1.ResourceName) (used int64) {
	switch name {
	case corev1.ResourceMemory:
		used = figure(apiutil.Deref(stats.Memory).WorkingSetBytes)
	case corev1.ResourceEphemeralStorage:
		used = figure(apiutil.Deref(stats.EphemeralStorage).UsedBytes)
	default:
		return figure(apiutil.Deref(stats.ProcessStats).ProcessCount)
	}
	if used == 0 {
		for i := range stats.Containers {
			used += containerUsage(&stats.Containers[i], name)
		}
	}
	return used
}

func containerUsage(stats *statsv1.ContainerStats, name corev1.ResourceName) int64 {
	switch name {
	case corev1.ResourceMemory:
		return figure(apiutil.Deref(stats.Memory).WorkingSetBytes)
	case corev1.ResourceEphemeralStorage:
		return figure(apiutil.Deref(stats.Rootfs).UsedBytes) + figure(apiutil.Deref(stats.Logs).UsedBytes)
	}
	return 0
}

func evictionMessage(pod *corev1.Pod, stats *statsv1.PodStats, starved corev1.ResourceName) string {
	message := fmt.Sprintf("The node was low on resource: %s. ", starved)
	for _, containerStats := range apiutil.Deref(stats).Containers {
		for container := range apiutil.LongRunningContainers(&pod.Spec) {
			used := resource.NewQuantity(containerUsage(&containerStats, starved), resource.BinarySI)
			if request := container.Resources.Requests[starved]; container.Name == containerStats.Name && used.Cmp(request) > 0 {
				message += fmt.Sprintf("Container %s was using %s, request is %s, has larger consumption of %s. ",
					container.Name, used, &request, starved)
			}
		}
	}
	return message
}
