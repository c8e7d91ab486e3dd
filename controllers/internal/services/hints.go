package services

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// maxOverload is how much more than its share of the traffic an endpoint may get because of hints.
const maxOverload = 0.2

// hasAutoHints reports whether a Service asks for topology-aware routing, which overrides its trafficDistribution.
func hasAutoHints(service *corev1.Service) bool {
	mode := cmp.Or(service.Annotations[corev1.DeprecatedAnnotationTopologyAwareHints],
		service.Annotations[corev1.AnnotationTopologyMode])
	return mode == "Auto" || mode == "auto"
}

// setDistributionHints points a ready endpoint at its own zone, or at its node too.
func setDistributionHints(endpoint *discoveryv1.Endpoint, distribution string) {
	var hints discoveryv1.EndpointHints
	if endpoint.Zone != nil {
		hints.ForZones = []discoveryv1.ForZone{{Name: *endpoint.Zone}}
	}
	if endpoint.NodeName != nil && distribution == corev1.ServiceTrafficDistributionPreferSameNode {
		hints.ForNodes = []discoveryv1.ForNode{{Name: *endpoint.NodeName}}
	}
	if hints.ForZones != nil || hints.ForNodes != nil {
		endpoint.Hints = &hints
	}
}

// zoneWeight is what a node adds to its zone's share of the traffic.
type zoneWeight struct {
	counts   bool
	zone     string
	milliCPU int64
}

// weightOf leaves out nodes that are nil, not ready or of the control plane.
func weightOf(node *corev1.Node) zoneWeight {
	isReady := func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}
	if node == nil || !slices.ContainsFunc(node.Status.Conditions, isReady) ||
		metav1.HasLabel(node.ObjectMeta, "node-role.kubernetes.io/control-plane") ||
		metav1.HasLabel(node.ObjectMeta, "node-role.kubernetes.io/master") {
		return zoneWeight{}
	}
	return zoneWeight{true, node.Labels[corev1.LabelTopologyZone], node.Status.Allocatable.Cpu().MilliValue()}
}

// zoneShares returns how many of n endpoints each zone should have, by its CPU, or else why that cannot be said.
func zoneShares(nodes []*corev1.Node, n int) (shares map[string]float64, problem string) {
	const lacksInformation = "Insufficient Node information: allocatable CPU or zone not specified on one or more nodes"
	shares = map[string]float64{}
	var total float64
	for _, node := range nodes {
		switch weight := weightOf(node); {
		case !weight.counts:
		case weight.zone == "" || weight.milliCPU == 0:
			return nil, lacksInformation
		default:
			shares[weight.zone] += float64(weight.milliCPU)
			total += float64(weight.milliCPU)
		}
	}
	if len(shares) < 2 {
		return nil, lacksInformation
	}
	needed := 0
	for zone := range shares {
		shares[zone] *= float64(n) / total
		needed += int(math.Ceil(shares[zone] / (1 + maxOverload)))
	}
	switch numbers := fmt.Sprintf(" (%d endpoints, %d zones)", n, len(shares)); {
	case len(shares) > n:
		return nil, "Insufficient number of endpoints" + numbers
	case needed > n:
		return nil, "Unable to allocate minimum required endpoints to each zone without exceeding overload threshold" + numbers
	}
	return shares, ""
}

// setAutoHints gives each ready endpoint to its own zone, or to one that has too few. Otherwise it says why it cannot.
func setAutoHints(endpoints []*discoveryv1.Endpoint, nodes []*corev1.Node) (problem string) {
	ready := apiutil.Filter(endpoints, func(e *discoveryv1.Endpoint) bool { return *e.Conditions.Ready })
	lacking, problem := zoneShares(nodes, len(ready))
	if problem != "" {
		return problem
	}
	inZone := map[string][]*discoveryv1.Endpoint{}
	for _, endpoint := range ready {
		if endpoint.Zone == nil {
			return "One or more endpoints do not have a zone specified"
		}
		inZone[*endpoint.Zone] = append(inZone[*endpoint.Zone], endpoint)
		lacking[*endpoint.Zone]--
	}
	for _, endpoint := range ready {
		setDistributionHints(endpoint, "")
	}
	zones := slices.Sorted(maps.Keys(lacking))
	byLack := func(a, b string) int { return cmp.Compare(lacking[a], lacking[b]) }
	for {
		from, to := slices.MinFunc(zones, byLack), slices.MaxFunc(zones, byLack)
		if spare := -lacking[from]; min(spare, lacking[to]) < 0.5 || max(spare, lacking[to]) < 1 {
			return ""
		}
		inZone[from][0].Hints.ForZones[0].Name = to
		inZone[from] = inZone[from][1:]
		lacking[from]++
		lacking[to]--
	}
}
