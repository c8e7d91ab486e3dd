package ui

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/ui/history"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

type nodesView struct {
	Zones  []*zone    `json:"zones"`
	Nodes  []*nodeRow `json:"nodes"`
	Paging paging     `json:"paging"`
	// Partial means that there may be pods whose requests the viewer may not read.
	Partial bool `json:"partial"`
}

// load is what pods request, against what is allocatable.
type load struct {
	Requests    amounts `json:"requests"`
	Allocatable amounts `json:"allocatable"`
}

type zone struct {
	load
	// Name is empty for the nodes without a zone.
	Name  string `json:"name"`
	Nodes int    `json:"nodes"`
}

type nodeRow struct {
	withStatus
	load
	Zone string `json:"zone"`
	// These are from the latest Summary.
	Pushed time.Time `json:"pushed,omitzero"`
	CPU    figure    `json:"cpu"`
	Memory figure    `json:"memory"`
}

type nodeSlot struct{}

func nodeRowOf(record *storage.Record) *nodeRow {
	row, _ := storage.Derive(record, nodeSlot{}, nil, func() (nodeRow, error) {
		labels := pick[metadata](record.Value, "metadata").Labels
		status := pick[corev1.NodeStatus](record.Value, "status")
		if status.Allocatable == nil {
			status.Allocatable = status.Capacity
		}
		return nodeRow{
			withStatus: withStatus{refOf(record.Key, record.Value), factsOf(record).status},
			load:       load{Allocatable: amountsOf(status.Allocatable)},
			Zone:       cmp.Or(labels[corev1.LabelTopologyZone], labels[corev1.LabelFailureDomainBetaZone]),
			CPU:        figure(math.NaN()), Memory: figure(math.NaN()),
		}, nil
	})
	return &row
}

// mayReadStats asks for one of the two rights that give a Summary through the API.
func (v *viewer) mayReadStats(node string) bool {
	return slices.ContainsFunc([]string{"status", "proxy"}, func(subresource string) bool {
		access := v.access("get", storage.Key{Resource: "nodes", Name: node})
		access.Subresource = subresource
		return v.registry.Allows(access)
	})
}

// nodes takes zone, search and page.
func (v *viewer) nodes() (any, error) {
	if err := v.registry.Authorize(v.ctx, v.access("list", storage.Key{Resource: "nodes"})); err != nil {
		return nil, err
	}
	requests, zones := v.requestsByNode(), map[string]*zone{}
	words := strings.Fields(strings.ToLower(v.query.Get("search")))
	rows := []*nodeRow{}
	for record := range v.records("nodes", "") {
		row := nodeRowOf(record)
		row.Requests = requests[record.Name]
		z := cmp.Or(zones[row.Zone], &zone{Name: row.Zone})
		zones[row.Zone] = z
		z.Nodes++
		z.Requests.add(row.Requests)
		z.Allocatable.add(row.Allocatable)
		if wanted := v.query.Get("zone"); (wanted == "" || wanted == row.Zone) && v.hasWords(record.Key, words) {
			rows = append(rows, row)
		}
	}
	view := nodesView{Partial: !v.mayList("pods", "")}
	byName := func(a, b *zone) int { return cmp.Compare(a.Name, b.Name) }
	view.Zones = first(slices.SortedFunc(maps.Values(zones), byName), 60)
	view.Nodes, view.Paging = pageOf(v, rows, 50)
	latest := v.LatestStats()
	for _, row := range view.Nodes {
		if !v.mayReadStats(row.Object.Name) {
			continue
		}
		samples := latest[row.Object.Name]
		if pushed := v.registry.LastStatsPush(row.Object.Name); len(samples) == 0 && !pushed.IsZero() {
			samples, _ = v.Stats(row.Object.Name)
		}
		row.setUsage(samples)
	}
	return view, nil
}

func (v *viewer) requestsByNode() map[string]amounts {
	requests := map[string]amounts{}
	for record := range v.records("pods", "") {
		f := factsOf(record)
		sum := requests[f.node]
		sum.add(f.requests)
		requests[f.node] = sum
	}
	return requests
}

func (row *nodeRow) setUsage(samples []*history.NodeSample) {
	var earlier history.Sample
	for _, s := range samples {
		row.Pushed, row.CPU, row.Memory = s.Time, figure(s.Cores(earlier)), figure(s.Get(history.WorkingSet))
		earlier = s.Sample
	}
}
