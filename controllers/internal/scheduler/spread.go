package scheduler

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

type spreadConstraint struct {
	*counter
	maxSkew, minDomains int
	// self is 1 if the pod adds to the count.
	self int
}

// topologySpread has one pod's topology spread constraints.
type topologySpread struct {
	hard, soft []spreadConstraint
	// defaulted constraints also score the nodes that lack one of their keys.
	defaulted bool
}

// nodeInclusion is all that decides which nodes a constraint counts.
type nodeInclusion struct {
	Keys         []string
	NodeSelector map[string]string
	NodeAffinity *corev1.NodeAffinity
	HonorTaints  bool
	Tolerations  []corev1.Toleration
}

func (cs *counters) topologySpreadOf(pod *corev1.Pod) topologySpread {
	if len(pod.Spec.TopologySpreadConstraints) == 0 {
		return topologySpread{soft: cs.defaultConstraints(pod), defaulted: true}
	}
	return topologySpread{
		hard: cs.constraints(pod, corev1.DoNotSchedule),
		soft: cs.constraints(pod, corev1.ScheduleAnyway),
	}
}

// defaultConstraints are kube-scheduler's, but count the pods of the same controller whatever Services select them.
func (cs *counters) defaultConstraints(pod *corev1.Pod) []spreadConstraint {
	kind := apiutil.Deref(metav1.GetControllerOfNoCopy(pod)).Kind
	if kind != "ReplicaSet" && kind != "StatefulSet" && kind != "ReplicationController" {
		return nil
	}
	owner := controllerLabel(pod)
	siblings := func(topologyKey string) *counter {
		return cs.get(func() *counter {
			selects := func(other *corev1.Pod) bool { return other.DeletionTimestamp == nil }
			return &counter{topologyKey: topologyKey, selects: selects, label: owner}
		}, "controller", owner.value, topologyKey)
	}
	return []spreadConstraint{
		{counter: siblings(corev1.LabelHostname), maxSkew: 3},
		{counter: siblings(corev1.LabelTopologyZone), maxSkew: 5},
	}
}

func (cs *counters) constraints(pod *corev1.Pod, action corev1.UnsatisfiableConstraintAction) (all []spreadConstraint) {
	stated := apiutil.Filter(pod.Spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool {
		return c.WhenUnsatisfiable == action
	})
	var keys []string
	for _, c := range stated {
		keys = append(keys, c.TopologyKey)
	}
	for _, c := range stated {
		nodes := nodeInclusion{Keys: keys}
		if apiutil.Deref(c.NodeAffinityPolicy) != corev1.NodeInclusionPolicyIgnore {
			nodes.NodeSelector = pod.Spec.NodeSelector
			nodes.NodeAffinity = apiutil.Deref(pod.Spec.Affinity).NodeAffinity
		}
		if apiutil.Deref(c.NodeTaintsPolicy) == corev1.NodeInclusionPolicyHonor {
			nodes.HonorTaints = true
			nodes.Tolerations = pod.Spec.Tolerations
		}
		selector := selectorOf(c, pod)
		constraint := spreadConstraint{
			counter:    cs.forSpread(pod.Namespace, c.TopologyKey, selector, nodes),
			maxSkew:    int(c.MaxSkew),
			minDomains: int(ptr.Deref(c.MinDomains, 1)),
		}
		if constraint.selects(pod) {
			constraint.self = 1
		}
		all = append(all, constraint)
	}
	return all
}

// selectorOf applies matchLabelKeys. As in kube-scheduler, an empty selector counts no pod.
func selectorOf(c corev1.TopologySpreadConstraint, pod *corev1.Pod) *metav1.LabelSelector {
	selector := c.LabelSelector.DeepCopy()
	if selector == nil {
		return nil
	}
	for _, key := range c.MatchLabelKeys {
		if value, has := pod.Labels[key]; has {
			selector.MatchExpressions = append(selector.MatchExpressions,
				metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value}})
		}
	}
	if len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		return nil
	}
	return selector
}

func (cs *counters) forSpread(namespace, key string, selector *metav1.LabelSelector, nodes nodeInclusion) *counter {
	return cs.get(func() *counter {
		matches := loop.Selects(selector)
		required := nodeaffinity.NewRequiredNodeAffinity(nodes.NodeSelector, &corev1.Affinity{NodeAffinity: nodes.NodeAffinity})
		tolerant := &corev1.PodSpec{Tolerations: nodes.Tolerations}
		return &counter{
			topologyKey: key,
			label:       cs.rarestLabel(selector),
			selects: func(pod *corev1.Pod) bool {
				return pod.Namespace == namespace && pod.DeletionTimestamp == nil && matches(pod)
			},
			includes: func(node *corev1.Node) bool {
				suits, _ := required.Match(node) // a term that cannot be read matches nothing
				return suits && (!nodes.HonorTaints || untoleratedTaint(tolerant, node) == nil) &&
					!slices.ContainsFunc(nodes.Keys, func(key string) bool { return !metav1.HasLabel(node.ObjectMeta, key) })
			},
		}
	}, "spread", namespace, key, selector, nodes)
}

func (s *topologySpread) filter(node *corev1.Node, all []*nodeInfo) *failure {
	const reason = "node(s) didn't match pod topology spread constraints"
	for _, c := range s.hard {
		domain, has := node.Labels[c.topologyKey]
		if !has {
			return unresolvable(reason + " (missing required label)")
		}
		if c.matching[domain]+c.self-c.minimum(all, c.minDomains) > c.maxSkew {
			return unschedulable(reason)
		}
	}
	return nil
}

// scores returns a score from 0 to 100 for each node, which is higher where the domains hold fewer of the pods.
func (s *topologySpread) scores(nodes []*nodeInfo) []int {
	scores := make([]int, len(nodes))
	if len(s.soft) == 0 {
		return scores
	}
	var scored []int // indexes into nodes
	for i, n := range nodes {
		lacks := func(c spreadConstraint) bool { return !metav1.HasLabel(n.node.ObjectMeta, c.topologyKey) }
		if s.defaulted || !slices.ContainsFunc(s.soft, lacks) {
			scored = append(scored, i)
		}
	}
	crowding := make([]float64, len(nodes))
	for _, c := range s.soft {
		weight := math.Log(float64(countDomains(c.topologyKey, nodes, scored) + 2))
		for _, i := range scored {
			if domain, has := nodes[i].node.Labels[c.topologyKey]; has {
				crowding[i] += float64(c.matching[domain])*weight + float64(c.maxSkew-1)
			}
		}
	}
	lowest, highest := math.MaxInt, 0
	for _, i := range scored {
		scores[i] = int(math.Round(crowding[i]))
		lowest, highest = min(lowest, scores[i]), max(highest, scores[i])
	}
	for _, i := range scored {
		scores[i] = maxScore - maxScore*(scores[i]-lowest)/max(highest, 1)
	}
	return scores
}

func countDomains(topologyKey string, nodes []*nodeInfo, indexes []int) int {
	if topologyKey == corev1.LabelHostname {
		return len(indexes)
	}
	domains := map[string]bool{}
	for _, i := range indexes {
		domains[nodes[i].node.Labels[topologyKey]] = true
	}
	return len(domains)
}
