package scheduler

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// podAffinityTerms are a pod's rules about other pods. A preferred anti-affinity has a negative weight.
type podAffinityTerms struct {
	affinity, antiAffinity []corev1.PodAffinityTerm
	preferred              []corev1.WeightedPodAffinityTerm
}

func podAffinityTermsOf(pod *corev1.Pod) podAffinityTerms {
	all := apiutil.Deref(pod.Spec.Affinity)
	affinity, anti := apiutil.Deref(all.PodAffinity), apiutil.Deref(all.PodAntiAffinity)
	terms := podAffinityTerms{
		affinity:     affinity.RequiredDuringSchedulingIgnoredDuringExecution,
		antiAffinity: anti.RequiredDuringSchedulingIgnoredDuringExecution,
		preferred:    slices.Clip(affinity.PreferredDuringSchedulingIgnoredDuringExecution),
	}
	for _, term := range anti.PreferredDuringSchedulingIgnoredDuringExecution {
		term.Weight = -term.Weight
		terms.preferred = append(terms.preferred, term)
	}
	return terms
}

// forTerms returns the counter of the pods that all of the terms select.
func (cs *counters) forTerms(namespace, topologyKey string, terms ...corev1.PodAffinityTerm) *counter {
	return cs.get(func() *counter {
		var tests []func(*corev1.Pod) bool
		for _, term := range terms {
			tests = append(tests, cs.termSelector(namespace, term))
		}
		selects := func(pod *corev1.Pod) bool {
			return !slices.ContainsFunc(tests, func(test func(*corev1.Pod) bool) bool { return !test(pod) })
		}
		return &counter{topologyKey: topologyKey, selects: selects, label: cs.rarestLabel(terms[0].LabelSelector)}
	}, "affinity", namespace, topologyKey, terms)
}

func (cs *counters) termSelector(ownNamespace string, term corev1.PodAffinityTerm) func(*corev1.Pod) bool {
	named := term.Namespaces
	if len(named) == 0 && term.NamespaceSelector == nil {
		named = []string{ownNamespace}
	}
	selectsPod, selectsNamespace := loop.Selects(term.LabelSelector), loop.Selects(term.NamespaceSelector)
	inScope := func(name string) bool {
		if slices.Contains(named, name) {
			return true
		}
		return term.NamespaceSelector != nil &&
			selectsNamespace(cmp.Or(cs.namespaces.Get(loop.Key{Name: name}), &corev1.Namespace{}))
	}
	return func(pod *corev1.Pod) bool { return inScope(pod.Namespace) && selectsPod(pod) }
}

// countTermsOf counts a placed pod's own terms, which bear on the pods that come after it.
// A change of zero only makes their counters.
func (cs *counters) countTermsOf(p *podInfo, change int) {
	if cs.byRule == nil || p.pod.Spec.Affinity == nil {
		return
	}
	count := func(term corev1.PodAffinityTerm, repelling, weight int) {
		k := cs.forTerms(p.pod.Namespace, term.TopologyKey, term)
		k.stated = true
		if domain, counts := k.domainOf(p.node.node); counts {
			k.repelling.Add(domain, change*repelling)
			k.weights.Add(domain, change*weight)
		}
	}
	terms := podAffinityTermsOf(p.pod)
	for _, term := range terms.antiAffinity {
		count(term, 1, 0)
	}
	for _, term := range terms.affinity {
		count(term, 0, 1) // kube-scheduler's hardPodAffinityWeight
	}
	for _, term := range terms.preferred {
		count(term.PodAffinityTerm, 0, int(term.Weight))
	}
}

// podAffinity has the counters that bear on one pod.
type podAffinity struct {
	affinity, antiAffinity []*counter
	preferred              map[*counter]int
	// ofOthers are the terms of placed pods that select this one.
	ofOthers []*counter
	// selectsItself lets the first pod of a group that keeps together go anywhere.
	selectsItself bool
}

func (cs *counters) podAffinityOf(pod *corev1.Pod) podAffinity {
	a := podAffinity{preferred: map[*counter]int{}}
	terms := podAffinityTermsOf(pod)
	for _, term := range terms.affinity {
		// As in kube-scheduler, a neighbor counts only if it meets all of the pod's affinities.
		k := cs.forTerms(pod.Namespace, term.TopologyKey, terms.affinity...)
		a.affinity = append(a.affinity, k)
		a.selectsItself = k.selects(pod)
	}
	for _, term := range terms.antiAffinity {
		a.antiAffinity = append(a.antiAffinity, cs.forTerms(pod.Namespace, term.TopologyKey, term))
	}
	for _, weighted := range terms.preferred {
		term := weighted.PodAffinityTerm
		a.preferred[cs.forTerms(pod.Namespace, term.TopologyKey, term)] += int(weighted.Weight)
	}
	for k := range cs.selecting(pod) {
		if k.stated {
			a.ofOthers = append(a.ofOthers, k)
		}
	}
	return a
}

func (a *podAffinity) filter(node *corev1.Node) *failure {
	first := a.selectsItself && !slices.ContainsFunc(a.affinity, func(k *counter) bool { return len(k.matching) > 0 })
	for _, k := range a.affinity {
		if domain, has := node.Labels[k.topologyKey]; !has || k.matching[domain] == 0 && !first {
			return unresolvable("node(s) didn't match pod affinity rules")
		}
	}
	for _, k := range a.antiAffinity {
		if k.at(k.matching, node) > 0 {
			return unschedulable("node(s) didn't match pod anti-affinity rules")
		}
	}
	for _, k := range a.ofOthers {
		if k.at(k.repelling, node) > 0 {
			return unschedulable("node(s) didn't satisfy existing pods anti-affinity rules")
		}
	}
	return nil
}

func (a *podAffinity) score(node *corev1.Node) (score int) {
	for k, weight := range a.preferred {
		score += weight * k.at(k.matching, node)
	}
	for _, k := range a.ofOthers {
		score += k.at(k.weights, node)
	}
	return score
}
