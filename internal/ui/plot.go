package ui

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/mini-apiserver/mini-apiserver/internal/ui/history"
)

// maxPoints is about how many points a series is thinned to.
const maxPoints = 300

// figure is a number that is null in JSON if it was not measured.
type figure float64

func (f figure) isMeasured() bool { return !math.IsNaN(float64(f)) && !math.IsInf(float64(f), 0) }

func (f figure) MarshalJSON() ([]byte, error) {
	if !f.isMeasured() {
		return []byte("null"), nil
	}
	return strconv.AppendFloat(nil, float64(f), 'g', 10, 64), nil
}

// series is a line in a chart. It breaks at a value that was not measured.
type series struct {
	Name   string   `json:"name"`
	Values []figure `json:"values"`
	times  []time.Time
}

func seriesOf(name string, samples []history.Sample, read reader) series {
	s := series{Name: name}
	var earlier history.Sample
	for _, sample := range samples {
		s.Values, s.times = append(s.Values, figure(read(sample, earlier))), append(s.times, sample.Time)
		earlier = sample
	}
	return s
}

// chartSet is charts of the same pushes. Its times are in milliseconds since 1970.
type chartSet struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
	// Times are those of every series' values.
	Times []int64 `json:"times"`
	// Gaps are when nothing was pushed.
	Gaps   [][2]int64 `json:"gaps"`
	Charts []chart    `json:"charts"`
	// Missing are the titles of the charts for which nothing was measured.
	Missing []string `json:"missing"`
}

// window is the time that charts show.
type window struct {
	from, to time.Time
	// silence is the longest time between two pushes that is no gap.
	silence time.Duration
}

// silenceOf goes by a node's own pace, once that shows.
func silenceOf(pushes []*history.NodeSample) time.Duration {
	const nodeGracePeriod = 50 * time.Second
	var intervals []time.Duration
	for i := 1; i < len(pushes); i++ {
		intervals = append(intervals, pushes[i].Time.Sub(pushes[i-1].Time))
	}
	if len(intervals) < 2 {
		return nodeGracePeriod
	}
	slices.Sort(intervals)
	least := 2 * time.Second
	if pushes[len(pushes)-1].Simulated { // it has bursts, when its pods change
		least = nodeGracePeriod
	}
	return max(intervals[(len(intervals)-1)/2]*5/2, least)
}

// plot cuts charts of the same samples to the window, thins them, and leaves out what is empty.
func (w window) plot(charts []chart) *chartSet {
	set := &chartSet{To: w.to.UnixMilli(), Times: []int64{}, Gaps: [][2]int64{}, Charts: []chart{}, Missing: []string{}}
	set.From = min(w.from.UnixMilli(), set.To-time.Minute.Milliseconds())
	var buckets [][2]int
	if len(charts[0].Series) > 0 {
		buckets = w.bucket(set, charts[0].Series[0].times)
	}
	for _, c := range charts {
		for i := range c.Series {
			c.Series[i].Values = peaks(c.Series[i].Values, buckets)
		}
		isEmpty := func(s series) bool { return !slices.ContainsFunc(s.Values, figure.isMeasured) }
		c.Series = slices.DeleteFunc(c.Series, isEmpty)
		if len(c.Series) == 0 {
			set.Missing = append(set.Missing, c.Title)
		} else {
			set.Charts = append(set.Charts, c)
		}
	}
	return set
}

// bucket fills in the set's times and gaps, and returns the range of samples for each time. That of a gap is empty.
func (w window) bucket(set *chartSet, times []time.Time) (buckets [][2]int) {
	step := max((set.To-set.From)/maxPoints, 1)
	for i, at := range times {
		now, next := at.UnixMilli(), w.to
		if i+1 < len(times) {
			next = times[i+1]
		}
		switch last := len(buckets) - 1; {
		case now < set.From:
		case last >= 0 && buckets[last][1] == i && i < len(times)-1 && set.Times[last]/step == now/step:
			buckets[last][1]++ // never the latest sample, which a legend shows
		default:
			buckets, set.Times = append(buckets, [2]int{i, i + 1}), append(set.Times, now)
		}
		if next.Sub(at) > w.silence && next.UnixMilli() > set.From {
			start := max(now, set.From)
			set.Gaps = append(set.Gaps, [2]int64{start, next.UnixMilli()})
			buckets, set.Times = append(buckets, [2]int{}), append(set.Times, (start+next.UnixMilli())/2)
		}
	}
	return buckets
}

// peaks keeps the highest value of each bucket, so that thinning hides no spike.
func peaks(values []figure, buckets [][2]int) []figure {
	thinned := make([]figure, len(buckets))
	for i, bucket := range buckets {
		thinned[i] = figure(math.NaN())
		for _, value := range values[bucket[0]:bucket[1]] {
			if !thinned[i].isMeasured() || value > thinned[i] {
				thinned[i] = value
			}
		}
	}
	return thinned
}
