package scheduler

import (
	"encoding/json"
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/noderesources"
)

// counter counts the pods that a rule of affinity or spread selects, by topology domain: the value that their nodes
// have for its key. All pods that state the same rule share it, which keeps scheduling linear in their number.
type counter struct {
	topologyKey string
	selects     func(*corev1.Pod) bool
	// includes, if set, limits the nodes whose pods count.
	includes func(*corev1.Node) bool
	// label is one that all selected pods have.
	label label

	matching noderesources.Counts[string]
	// repelling and weights count the pods that state the rule, rather than those that it selects: those that
	// require it as an anti-affinity, and how much the others like a selected pod for a neighbor.
	repelling, weights noderesources.Counts[string]
	stated             bool

	// domains is the number of domains, and fewest the lowest count in any. Each is worked out on demand.
	domains, fewest *int
}

// label is what pods and counters are indexed by. Every pod has the zero value, and one for its controller.
type label struct{ key, value string }

func controllerLabel(pod *corev1.Pod) label {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return label{value: string(owner.UID)}
	}
	return label{}
}

func labelsOf(pod *corev1.Pod) []label {
	labels := slices.Compact(append(make([]label, 1, len(pod.Labels)+2), controllerLabel(pod)))
	for key, value := range pod.Labels {
		labels = append(labels, label{key, value})
	}
	return labels
}

// counters are made on first use, and kept up to date as pods come and go.
type counters struct {
	namespaces *loop.Cache[*corev1.Namespace]
	pods       map[label]map[*podInfo]bool

	// byRule is nil after a reset, until the next pod is scheduled.
	byRule   map[string]*counter
	byLabel  map[label][]*counter
	removals int
}

// reset is for changes that are too rare to follow one by one, such as to the labels of a node.
func (cs *counters) reset() {
	cs.byRule = nil
	cs.byLabel = nil
	cs.removals = 0
}

// prepareCounters undoes a reset: it makes the counters of the terms that placed pods state.
func (c *cache) prepareCounters() {
	if c.counters.byRule != nil {
		return
	}
	c.counters.byRule = map[string]*counter{}
	c.counters.byLabel = map[label][]*counter{}
	for _, p := range c.pods {
		c.counters.countTermsOf(p, +1)
	}
	for _, p := range c.nominated {
		c.counters.countTermsOf(p, 0)
	}
}

// get returns the counter of a rule, which is the data that it depends on. Only the first call visits any pods.
func (cs *counters) get(create func() *counter, rule ...any) *counter {
	key, _ := json.Marshal(rule) // plain data cannot fail
	if k := cs.byRule[string(key)]; k != nil {
		return k
	}
	k := create()
	for p := range cs.pods[k.label] {
		if k.selects(p.pod) {
			k.count(p, +1)
		}
	}
	cs.byRule[string(key)] = k
	cs.byLabel[k.label] = append(cs.byLabel[k.label], k)
	return k
}

// rarestLabel returns the label that the fewest pods have, of those that a selector demands.
func (cs *counters) rarestLabel(selector *metav1.LabelSelector) (rarest label) {
	if selector == nil {
		return rarest
	}
	consider := func(l label) {
		if rarest == (label{}) || len(cs.pods[l]) < len(cs.pods[rarest]) {
			rarest = l
		}
	}
	for key, value := range selector.MatchLabels {
		consider(label{key, value})
	}
	for _, e := range selector.MatchExpressions {
		if e.Operator == metav1.LabelSelectorOpIn && len(e.Values) == 1 {
			consider(label{e.Key, e.Values[0]})
		}
	}
	return rarest
}

func (cs *counters) selecting(pod *corev1.Pod) iter.Seq[*counter] {
	return func(yield func(*counter) bool) {
		for _, l := range labelsOf(pod) {
			for _, k := range cs.byLabel[l] {
				if k.selects(pod) && !yield(k) {
					return
				}
			}
		}
	}
}

func (cs *counters) count(p *podInfo, change int) {
	cs.countTermsOf(p, change)
	for k := range cs.selecting(p.pod) {
		k.count(p, change)
	}
	for _, l := range labelsOf(p.pod) {
		switch pods := cs.pods[l]; {
		case change > 0 && pods == nil:
			cs.pods[l] = map[*podInfo]bool{p: true}
		case change > 0:
			pods[p] = true
		case len(pods) == 1:
			delete(cs.pods, l)
		default:
			delete(pods, p)
		}
	}
}

// domainOf returns false for a node that does not count, which may be nil.
func (k *counter) domainOf(node *corev1.Node) (domain string, counts bool) {
	if node == nil {
		return "", false
	}
	domain, counts = node.Labels[k.topologyKey]
	return domain, counts && (k.includes == nil || k.includes(node))
}

func (k *counter) count(p *podInfo, change int) {
	if domain, counts := k.domainOf(p.node.node); counts {
		k.matching.Add(domain, change)
		k.fewest = nil
	}
}

// at returns the count of a node's domain, or zero if the node lacks the topology key.
func (k *counter) at(counts noderesources.Counts[string], node *corev1.Node) int {
	if len(counts) == 0 {
		return 0
	}
	if domain, has := node.Labels[k.topologyKey]; has {
		return counts[domain]
	}
	return 0
}

// minimum returns the lowest count of any domain, which is zero while there are fewer than minDomains.
func (k *counter) minimum(nodes []*nodeInfo, minDomains int) int {
	if k.domains == nil {
		domains := map[string]bool{}
		for _, n := range nodes {
			if domain, counts := k.domainOf(n.node); counts {
				domains[domain] = true
			}
		}
		k.domains = new(len(domains))
	}
	if len(k.matching) < max(*k.domains, minDomains, 1) {
		return 0
	}
	if k.fewest == nil {
		k.fewest = new(slices.Min(slices.Collect(maps.Values(k.matching))))
	}
	return *k.fewest
}
