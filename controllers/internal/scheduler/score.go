package scheduler

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// maxScore is the most that one score can be. The weights are those of kube-scheduler's default profile.
const (
	maxScore           = 100
	taintWeight        = 3
	nodeAffinityWeight = 2
	podAffinityWeight  = 2
	spreadWeight       = 2
)

// best returns the node with the highest score. Where kube-scheduler draws lots, it takes the one with fewest pods.
func (c *cycle) best(nodes []*nodeInfo) *nodeInfo {
	if len(nodes) == 1 {
		return nodes[0]
	}
	terms := apiutil.Deref(apiutil.Deref(c.pod.Spec.Affinity).NodeAffinity).PreferredDuringSchedulingIgnoredDuringExecution
	preferred, err := nodeaffinity.NewPreferredSchedulingTerms(terms)
	taints, preferences, neighbors := make([]int, len(nodes)), make([]int, len(nodes)), make([]int, len(nodes))
	for i, n := range nodes {
		taints[i] = int(apiutil.Count(n.node.Spec.Taints, func(taint corev1.Taint) bool {
			return taint.Effect == corev1.TaintEffectPreferNoSchedule && !apiutil.Tolerates(&c.pod.Spec, &taint)
		}))
		if err == nil && len(terms) > 0 {
			preferences[i] = int(preferred.Score(n.node))
		}
		neighbors[i] = c.affinity.score(n.node)
	}
	normalize(taints, 0)
	normalize(preferences, 0)
	normalize(neighbors, slices.Min(neighbors))
	spread := c.spread.scores(nodes)

	best, bestScore := nodes[0], -1
	for i, n := range nodes {
		score := taintWeight*(maxScore-taints[i]) + nodeAffinityWeight*preferences[i] + podAffinityWeight*neighbors[i] +
			spreadWeight*spread[i] + c.resourceScore(n)
		if cmp.Or(score-bestScore, len(best.pods)-len(n.pods)) > 0 {
			best, bestScore = n, score
		}
	}
	return best
}

// normalize scales scores so that floor becomes zero, and the highest maxScore.
func normalize(scores []int, floor int) {
	span := max(slices.Max(scores)-floor, 1)
	for i, score := range scores {
		scores[i] = maxScore * (score - floor) / span
	}
}

// scoredRequests has kube-scheduler's stand-ins for missing requests, so that such pods spread too.
func (p *podInfo) scoredRequests() (cpu, memory float64) {
	containers := int64(len(p.pod.Spec.Containers))
	return float64(cmp.Or(p.Request(corev1.ResourceCPU), containers*100)),
		float64(cmp.Or(p.Request(corev1.ResourceMemory), containers*200<<20))
}

// resourceScore is the sum of two scores: for the room that is left, and for using CPU and memory evenly.
func (c *cycle) resourceScore(n *nodeInfo) int {
	cpu := float64(max(n.allocatable[corev1.ResourceCPU], 1))
	memory := float64(max(n.allocatable[corev1.ResourceMemory], 1))
	scoredCPU, scoredMemory := c.scoredRequests()
	used := min((n.scoredCPU+scoredCPU)/cpu, 1) + min((n.scoredMemory+scoredMemory)/memory, 1)
	score := int(maxScore * (1 - used/2))
	if len(c.Requests) == 1 {
		return score // a pod without requests leaves the balance as it is
	}
	share := func(name corev1.ResourceName, of float64) float64 {
		return min(float64(n.Requested[name]+c.Request(name))/of, 1)
	}
	return score + int(maxScore*(1-math.Abs(share(corev1.ResourceCPU, cpu)-share(corev1.ResourceMemory, memory))/2))
}
