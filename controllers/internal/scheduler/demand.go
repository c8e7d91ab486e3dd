package scheduler

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

const (
	// nodesCompared is how many fitting nodes a search finds before it takes the best, unless the pod has preferences.
	nodesCompared = 32
	anyAddress    = "0.0.0.0"
)

// demand is what one pod asks of a node, worked out once for all nodes.
type demand struct {
	*footprint
	required  nodeaffinity.RequiredNodeAffinity
	preferred *nodeaffinity.PreferredSchedulingTerms
	neighbors neighbors
	storage   storage
}

func (l *ledger) demandOf(pod *corev1.Pod, storage storage) *demand {
	d := &demand{footprint: footprintOf(pod), required: nodeaffinity.GetRequiredNodeAffinity(pod), neighbors: l.neighborsOf(pod), storage: storage}
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		if terms := affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution; len(terms) > 0 {
			d.preferred, _ = nodeaffinity.NewPreferredSchedulingTerms(terms) // a preference that cannot be read prefers nothing
		}
	}
	return d
}

// choose returns the best node for a pod, or else why none fits.
func (l *ledger) choose(d *demand) (node, refusal string) {
	if len(l.ring) == 0 {
		return "", l.explain("")
	}
	candidates, objections := l.ring, map[string]int{}
	if name := apiutil.PinnedNode(&d.pod.Spec); l.hosts[name] != nil && l.hosts[name].node != nil {
		candidates = []*host{l.hosts[name]}
		tally(objections, "node(s) didn't satisfy plugin(s) [NodeAffinity]", len(l.ring)-1)
	}
	var best *host
	var bestRank [4]int64
	seen, fitting := 0, 0
	for ; seen < len(candidates); seen++ {
		if discouraged := bestRank[0] > 0; fitting >= nodesCompared && d.preferred == nil && !discouraged {
			break
		}
		h := candidates[(l.cursor+seen)%len(candidates)]
		if reasons := d.objections(h); len(reasons) > 0 {
			for _, reason := range reasons {
				objections[reason]++
			}
			continue
		}
		fitting++
		if rank := d.rank(h); best == nil || slices.Compare(rank[:], bestRank[:]) < 0 {
			best, bestRank = h, rank
		}
	}
	l.cursor = (l.cursor + seen) % len(l.ring)
	if best != nil {
		return best.name, ""
	}
	var counted []string
	for reason, nodes := range objections {
		counted = append(counted, fmt.Sprintf("%d %s", nodes, reason))
	}
	slices.Sort(counted)
	return "", l.explain(strings.Join(counted, ", "))
}

func (l *ledger) explain(reasons string) string {
	if len(l.ring) == 0 {
		return "no nodes available to schedule pods"
	}
	return fmt.Sprintf("0/%d nodes are available: %s.", len(l.ring), reasons)
}

// rank orders fitting nodes, lowest first: by what they and the pod prefer, and then so as to spread.
func (d *demand) rank(h *host) [4]int64 {
	var discouraged, preference int64
	for i, taint := range h.node.Spec.Taints {
		if taint.Effect == corev1.TaintEffectPreferNoSchedule && !apiutil.Tolerates(&d.pod.Spec, &h.node.Spec.Taints[i]) {
			discouraged++
		}
	}
	if d.preferred != nil {
		preference = d.preferred.Score(h.node)
	}
	return [4]int64{discouraged, -preference, int64(h.families[d.family]), h.requested[corev1.ResourcePods]}
}

// objections returns the reasons of the first check that a node fails, in kube-scheduler's order and words.
func (d *demand) objections(h *host) []string {
	if h.node.Spec.Unschedulable && !apiutil.Tolerates(&d.pod.Spec, &corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}) {
		return []string{"node(s) were unschedulable"}
	}
	for i, taint := range h.node.Spec.Taints {
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && !apiutil.Tolerates(&d.pod.Spec, &h.node.Spec.Taints[i]) {
			return []string{"node(s) had untolerated taint {" + taint.Key + ": " + taint.Value + "}"}
		}
	}
	if matches, _ := d.required.Match(h.node); !matches { // a term that cannot be read matches nothing
		return []string{"node(s) didn't match Pod's node affinity/selector"}
	}
	if slices.ContainsFunc(d.ports, h.hasTaken) {
		return []string{"node(s) didn't have free ports for the requested pod ports"}
	}
	var lacks []string
	for _, r := range d.requests {
		switch {
		case r.amount <= h.allocatable[r.name]-h.requested[r.name]:
		case r.name == corev1.ResourcePods:
			lacks = append(lacks, "Too many pods")
		default:
			lacks = append(lacks, "Insufficient "+string(r.name))
		}
	}
	if lacks != nil {
		return lacks
	}
	if reason := d.storage.objection(h.node); reason != "" {
		return []string{reason}
	}
	if reason := d.neighbors.objection(h.node); reason != "" {
		return []string{reason}
	}
	return nil
}

func (h *host) hasTaken(wanted hostPort) bool {
	for port := range h.ports {
		if port.number == wanted.number && port.protocol == wanted.protocol &&
			(port.address == wanted.address || port.address == anyAddress || wanted.address == anyAddress) {
			return true
		}
	}
	return false
}
