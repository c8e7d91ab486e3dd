package scheduler

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// term is a rule of affinity or anti-affinity between pods. All pods that state the same one share its counts,
// which are by the value that nodes have for its topology key.
type term struct {
	topologyKey string
	selects     func(*corev1.Pod) bool
	// selected counts the pods that the term selects, and repelling those that have it as an anti-affinity.
	selected, repelling map[string]int
}

func podAffinities(spec *corev1.PodSpec) (attract corev1.PodAffinity, repel corev1.PodAntiAffinity) {
	affinity := apiutil.Deref(spec.Affinity)
	return apiutil.Deref(affinity.PodAffinity), apiutil.Deref(affinity.PodAntiAffinity)
}

func (l *ledger) forgetTerms() { l.terms, l.removals = nil, 0 }

// term returns the shared form of a pod's rule, which selects the pods that all of the given rules select.
// Only the first pod to state it has the others visited.
func (l *ledger) term(namespace, topologyKey string, rules ...corev1.PodAffinityTerm) *term {
	key, _ := json.Marshal([]any{namespace, topologyKey, rules}) // plain data cannot fail
	if t := l.terms[string(key)]; t != nil {
		return t
	}
	var tests []func(*corev1.Pod) bool
	for _, rule := range rules {
		tests = append(tests, l.selector(namespace, rule))
	}
	t := &term{topologyKey: topologyKey, selected: map[string]int{}, repelling: map[string]int{}, selects: func(pod *corev1.Pod) bool {
		return !slices.ContainsFunc(tests, func(test func(*corev1.Pod) bool) bool { return !test(pod) })
	}}
	for _, f := range l.pods {
		t.count(f, +1)
	}
	l.terms[string(key)] = t
	return t
}

func (l *ledger) selector(own string, rule corev1.PodAffinityTerm) func(*corev1.Pod) bool {
	named := rule.Namespaces
	if len(named) == 0 && rule.NamespaceSelector == nil {
		named = []string{own}
	}
	selectsPod, selectsNamespace := loop.Selects(rule.LabelSelector), loop.Selects(rule.NamespaceSelector)
	isSelected := func(name string) bool {
		if namespace := l.namespaces.Get(loop.Key{Name: name}); namespace != nil {
			return selectsNamespace(namespace)
		}
		return selectsNamespace(&metav1.ObjectMeta{})
	}
	return func(pod *corev1.Pod) bool {
		return selectsPod(pod) && (slices.Contains(named, pod.Namespace) || rule.NamespaceSelector != nil && isSelected(pod.Namespace))
	}
}

func (t *term) count(f *footprint, change int) {
	if domain, has := f.host.labels()[t.topologyKey]; has && t.selects(f.pod) {
		tally(t.selected, domain, change)
	}
}

func (l *ledger) countRepulsion(f *footprint, change int) {
	_, repel := podAffinities(&f.pod.Spec)
	for _, rule := range repel.RequiredDuringSchedulingIgnoredDuringExecution {
		if domain, has := f.host.labels()[rule.TopologyKey]; has {
			tally(l.term(f.pod.Namespace, rule.TopologyKey, rule).repelling, domain, change)
		}
	}
}

// neighbors are the terms that bear on one pod.
type neighbors struct {
	sought, shunned, shunning []*term
	// first says that the pod seeks its own sort, of which there is none yet, so it may go anywhere.
	first bool
}

func (l *ledger) neighborsOf(pod *corev1.Pod) neighbors {
	if l.terms == nil {
		l.terms = map[string]*term{}
		for _, f := range l.pods {
			l.countRepulsion(f, +1)
		}
	}
	n := neighbors{first: true}
	attract, repel := podAffinities(&pod.Spec)
	for _, rule := range attract.RequiredDuringSchedulingIgnoredDuringExecution {
		// As in kube-scheduler, a neighbor counts only if it meets all of the pod's affinities.
		t := l.term(pod.Namespace, rule.TopologyKey, attract.RequiredDuringSchedulingIgnoredDuringExecution...)
		n.sought, n.first = append(n.sought, t), n.first && len(t.selected) == 0 && t.selects(pod)
	}
	for _, rule := range repel.RequiredDuringSchedulingIgnoredDuringExecution {
		n.shunned = append(n.shunned, l.term(pod.Namespace, rule.TopologyKey, rule))
	}
	for _, t := range l.terms {
		if len(t.repelling) > 0 && t.selects(pod) {
			n.shunning = append(n.shunning, t)
		}
	}
	return n
}

func (n *neighbors) objection(node *corev1.Node) string {
	for _, t := range n.sought {
		if domain, has := node.Labels[t.topologyKey]; !has || t.selected[domain] == 0 && !n.first {
			return "node(s) didn't match pod affinity rules"
		}
	}
	for _, t := range n.shunned {
		if domain, has := node.Labels[t.topologyKey]; has && t.selected[domain] > 0 {
			return "node(s) didn't match pod anti-affinity rules"
		}
	}
	for _, t := range n.shunning {
		if domain, has := node.Labels[t.topologyKey]; has && t.repelling[domain] > 0 {
			return "node(s) didn't satisfy existing pods anti-affinity rules"
		}
	}
	return ""
}
