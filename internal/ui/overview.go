package ui

import (
	"slices"

	"github.com/mini-apiserver/mini-apiserver/internal/ui/history"
)

type clusterView struct {
	Release string `json:"release"`
	User    string `json:"user"`
}

func (v *viewer) cluster() (any, error) {
	return clusterView{v.registry.Profile().Release(), v.user.Username}, nil
}

type overview struct {
	clusterView
	Problems   []*problem `json:"problems"`
	Paging     paging     `json:"paging"`
	Namespaces int        `json:"namespaces"`
	Nodes      tally      `json:"nodes"`
	Workloads  tally      `json:"workloads"`
	Pods       tally      `json:"pods"`
	Changes    []change   `json:"changes"`
}

// tally counts objects by their tone, and names those that need attention most.
type tally struct {
	Total int          `json:"total"`
	Good  int          `json:"good"`
	Busy  int          `json:"busy"`
	Bad   int          `json:"bad"`
	Items []withStatus `json:"items"`
}

type withStatus struct {
	Object ref    `json:"object"`
	Status status `json:"status"`
}

func (v *viewer) overview() (any, error) {
	workloads := []string{"deployments.apps", "statefulsets.apps", "daemonsets.apps", "jobs.batch", "cronjobs.batch"}
	view := overview{
		clusterView: clusterView{v.registry.Profile().Release(), v.user.Username},
		Namespaces:  len(v.namespaces()),
		Nodes:       v.tally(8, "nodes"),
		Workloads:   v.tally(8, workloads...),
		Pods:        v.tally(0, "pods"),
		Changes:     []change{},
	}
	view.Problems, view.Paging = pageOf(v, v.problems(), 20)
	view.Problems = v.explain(view.Problems)
	for _, c := range v.log().Changes {
		if c.Resource != "events" && v.mayRead(c.Key) && !isHeartbeat(c) {
			view.Changes = append(view.Changes, changeOf(c))
		}
		if len(view.Changes) == 6 {
			break
		}
	}
	return view, nil
}

func isHeartbeat(c *history.Change) bool {
	return c.Resource == history.Leases || c.Summary().Heartbeat
}

func (v *viewer) tally(named int, resources ...string) tally {
	var t tally
	for _, resource := range resources {
		for record := range v.records(resource, "") {
			status := factsOf(record).status
			t.Total++
			switch status.Tone {
			case toneBad:
				t.Bad++
			case toneBusy:
				t.Busy++
			default:
				t.Good++
			}
			if named > 0 {
				t.Items = append(t.Items, withStatus{refOf(record.Key, record.Value), status})
			}
		}
	}
	slices.SortStableFunc(t.Items, func(a, b withStatus) int { return b.Status.urgency() - a.Status.urgency() })
	t.Items = first(t.Items, named)
	return t
}

func (s status) urgency() int { return slices.Index([]string{toneBusy, toneBad}, s.Tone) }
