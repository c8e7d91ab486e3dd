package ui

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/mini-apiserver/mini-apiserver/internal/ui/history"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// chartedPods is how many of a node's busiest pods share a chart.
const chartedPods = 5

type nodeView struct {
	Node     *nodeRow   `json:"node"`
	Problems []*problem `json:"problems"`
	// Forbidden means that the viewer may not read the node's stats.
	Forbidden bool `json:"forbidden"`
	// Charts are the node's, or those of the pod that is asked for.
	Charts    *chartSet `json:"charts,omitempty"`
	PodCharts *chartSet `json:"podCharts,omitempty"`
	Pods      []podRow  `json:"pods"`
	Paging    paging    `json:"paging"`
}

type podRow struct {
	Object ref    `json:"object"`
	CPU    figure `json:"cpu"`
	Memory figure `json:"memory"`
	// Requests is nil if the Summary names a pod that does not exist.
	Requests *amounts `json:"requests"`
}

// node takes name, pod as NAMESPACE/NAME, minutes and page.
func (v *viewer) node() (any, error) {
	key := storage.Key{Resource: "nodes", Name: v.query.Get("name")}
	if err := v.checkGet(key); err != nil {
		return nil, err
	}
	record := v.registry.Store().Get(key)
	if record == nil {
		return nil, apierrors.NewNotFound(corev1.Resource("nodes"), key.Name)
	}
	view := &nodeView{Node: nodeRowOf(record), Problems: []*problem{}, Pods: []podRow{}}
	view.Forbidden = !v.mayReadStats(key.Name)
	view.Node.Requests = v.requestsByNode()[key.Name]
	if own := v.problemOf(record); own != nil {
		view.Problems = v.explain([]*problem{own})
	}
	if view.Forbidden {
		return view, nil
	}
	pushes, podPushes := v.Stats(key.Name)
	if len(pushes) == 0 {
		return view, nil
	}
	view.Node.setUsage(pushes)

	window := window{from: pushes[0].Time, to: v.now, silence: silenceOf(pushes)}
	if minutes := min(v.number("minutes"), 1e6); minutes > 0 {
		window.from = v.now.Add(-time.Duration(minutes) * time.Minute)
	}
	pods, rows := v.podSamples(podPushes)
	view.Pods, view.Paging = pageOf(v, rows, 50)
	if pod := v.query.Get("pod"); pod != "" {
		view.Charts = window.plot(podCharts(pods[pod]))
		return view, nil
	}
	samples := make([]history.Sample, len(pushes))
	for i, push := range pushes {
		samples[i] = push.Sample
	}
	view.Charts = window.plot(nodeCharts(samples, v.registry.EvictionThresholds()))
	view.PodCharts = window.plot(busiestPodCharts(pods, rows))
	return view, nil
}

func (r ref) path() string { return r.Namespace + "/" + r.Name }

// podSamples returns a sample for each pod and push, by NAMESPACE/NAME, and the pods of the last push.
// A sample is empty where a push lacks the pod.
func (v *viewer) podSamples(pushes []*history.PodSamples) (map[string][]history.Sample, []podRow) {
	samples, rows := map[string][]history.Sample{}, []podRow{}
	wanted := map[[2]string][]history.Sample{}
	track := func(pod history.PodSample) {
		object := ref{"pods", "Pod", pod.Namespace, pod.Name}
		if samples[object.path()] != nil || !v.mayRead(object.key()) {
			return
		}
		series := make([]history.Sample, len(pushes))
		for i, push := range pushes {
			series[i].Time = push.Time
		}
		samples[object.path()], wanted[[2]string{pod.Namespace, pod.Name}] = series, series
	}
	asked := v.query.Get("pod")
	for i, push := range slices.Backward(pushes) {
		for _, pod := range push.Pods() {
			if i == len(pushes)-1 || asked != "" && asked == pod.Namespace+"/"+pod.Name {
				track(pod)
			}
			if series := wanted[[2]string{pod.Namespace, pod.Name}]; series != nil {
				series[i] = pod.Sample
			}
		}
	}
	for name, series := range wanted {
		last := series[len(series)-1]
		row := podRow{Object: ref{"pods", "Pod", name[0], name[1]}, Memory: figure(last.Get(history.WorkingSet))}
		row.CPU = figure(last.Cores(series[max(len(series)-2, 0)]))
		if record := v.registry.Store().Get(row.Object.key()); record != nil {
			row.Requests = &factsOf(record).requests
		}
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b podRow) int { return cmp.Compare(a.Object.path(), b.Object.path()) })
	return samples, rows
}

func busiestPodCharts(pods map[string][]history.Sample, rows []podRow) []chart {
	top := func(by func(podRow) figure, read reader) []series {
		descending := func(a, b podRow) int { return cmp.Compare(by(b), by(a)) }
		busiest := first(slices.SortedStableFunc(slices.Values(rows), descending), chartedPods)
		// By name, so that pods keep their colours when one overtakes another.
		slices.SortFunc(busiest, func(a, b podRow) int { return cmp.Compare(a.Object.path(), b.Object.path()) })
		var lines []series
		for _, row := range busiest {
			lines = append(lines, seriesOf(row.Object.Name, pods[row.Object.path()], read))
		}
		return lines
	}
	cpu := top(func(r podRow) figure { return r.CPU }, history.Sample.Cores)
	memory := top(func(r podRow) figure { return r.Memory }, gauge(history.WorkingSet))
	return []chart{
		{Title: "CPU of the busiest pods", Unit: "cores", Series: cpu},
		{Title: "Memory of the largest pods", Unit: "bytes", Series: memory},
	}
}
