package scheduler

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

const (
	notHelpful = "Preemption is not helpful for scheduling"
	// maxCandidates is how many nodes are compared, once one of them violates no PodDisruptionBudget.
	maxCandidates = 100
)

// candidate is a node on which a pod fits once some pods of lower priority are gone.
type candidate struct {
	node *nodeInfo
	// victims are ordered, the most important first.
	victims       []*podInfo
	pdbViolations int
}

// ineligibility says why a pod may not preempt now, or returns "".
func (c *cycle) ineligibility() string {
	if apiutil.Deref(c.pod.Spec.PreemptionPolicy) == corev1.PreemptNever {
		return "not eligible due to preemptionPolicy=Never."
	}
	n := c.cache.existing(c.pod.Status.NominatedNodeName)
	if !slices.Contains(c.preemptible, n) {
		return ""
	}
	for p := range n.pods {
		condition := apiutil.Deref(apiutil.PodCondition(&p.pod.Status, corev1.DisruptionTarget))
		if p.priority < c.priority && p.pod.DeletionTimestamp != nil && condition.Reason == corev1.PodReasonPreemptionByScheduler {
			return "not eligible due to a terminating pod on the nominated node."
		}
	}
	return ""
}

// preempt returns the candidate that does the least harm, or else why there is none.
func (c *cycle) preempt(pdbs *loop.Cache[*policyv1.PodDisruptionBudget]) (best *candidate, message string) {
	failures := reasonCounts{notHelpful: len(c.cache.ring) - len(c.preemptible)}
	found := 0
	for _, n := range c.preemptible {
		next, f := c.selectVictims(n, pdbs)
		if f != nil {
			failures.add(f, 1)
			continue
		}
		if best == nil || slices.Compare(next.harm(), best.harm()) < 0 {
			best = next
		}
		found++
		if found >= maxCandidates && best.pdbViolations == 0 {
			break
		}
	}
	return best, c.cache.noNodeMessage(failures)
}

// selectVictims takes all pods of lower priority off a node, and then puts back as many as leave room: first those
// that a PodDisruptionBudget protects, and then by importance. It leaves the cache as it was.
func (c *cycle) selectVictims(n *nodeInfo, pdbs *loop.Cache[*policyv1.PodDisruptionBudget]) (*candidate, *failure) {
	lower := c.lowerPriorityPods(n)
	if len(lower) == 0 {
		return nil, unschedulable("No preemption victims found for incoming pod")
	}
	for _, p := range lower {
		c.cache.count(p, -1)
	}
	result := &candidate{node: n, victims: lower}
	defer func() {
		for _, p := range result.victims {
			c.cache.count(p, +1)
		}
	}()
	if f := c.filter(n); f != nil {
		return nil, f
	}

	slices.SortFunc(lower, moreImportantFirst)
	protected, others := splitByPDBViolation(lower, pdbs)
	result.victims = nil
	for i, p := range slices.Concat(protected, others) {
		c.cache.count(p, +1)
		if c.filter(n) == nil {
			continue
		}
		c.cache.count(p, -1)
		result.victims = append(result.victims, p)
		if i < len(protected) {
			result.pdbViolations++
		}
	}
	slices.SortFunc(result.victims, moreImportantFirst)
	return result, nil
}

func (c *cycle) lowerPriorityPods(n *nodeInfo) (lower []*podInfo) {
	hasLower := false
	for priority := range n.priorities {
		hasLower = hasLower || priority < c.priority
	}
	if !hasLower {
		return nil
	}
	for p := range n.pods {
		if p.priority < c.priority {
			lower = append(lower, p)
		}
	}
	return lower
}

// startTime counts a pod that has not started as the youngest.
func (p *podInfo) startTime() int64 {
	if p.pod.Status.StartTime == nil {
		return math.MaxInt64
	}
	return p.pod.Status.StartTime.Unix()
}

func moreImportantFirst(a, b *podInfo) int {
	return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.startTime(), b.startTime()), loop.OldestFirst(a.pod, b.pod))
}

// splitByPDBViolation spends each PodDisruptionBudget on the pods in turn, and returns those that overdraw one.
func splitByPDBViolation(pods []*podInfo, pdbs *loop.Cache[*policyv1.PodDisruptionBudget]) (violating, others []*podInfo) {
	spent := map[*policyv1.PodDisruptionBudget]int32{}
	for _, p := range pods {
		violates := false
		for _, pdb := range pdbs.In(p.pod.Namespace) {
			// kube-scheduler, unlike the Eviction API, takes an empty selector to select nothing.
			selector := apiutil.Deref(pdb.Spec.Selector)
			_, counted := pdb.Status.DisruptedPods[p.pod.Name]
			if counted || len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 || !loop.Selects(&selector)(p.pod) {
				continue
			}
			spent[pdb]++
			violates = violates || spent[pdb] > pdb.Status.DisruptionsAllowed
		}
		if violates {
			violating = append(violating, p)
		} else {
			others = append(others, p)
		}
	}
	return violating, others
}

// harm orders candidates as kube-scheduler does: by violations, by the highest priority of a victim, by the sum of
// their priorities, by their number, and by how long the most important one has run.
func (c *candidate) harm() []int64 {
	var sum int64
	for _, p := range c.victims {
		sum += int64(p.priority) - math.MinInt32
	}
	top := c.victims[0]
	return []int64{int64(c.pdbViolations), int64(top.priority), sum, int64(len(c.victims)), -top.startTime()}
}
