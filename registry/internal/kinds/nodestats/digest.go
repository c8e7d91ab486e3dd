package nodestats

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/mini-apiserver/mini-apiserver/storage"
)

// kubeletWindow is the time over which a kubelet averages usageNanoCores. A Summary does not say.
const kubeletWindow = 10 * time.Second

// instant is a time in microseconds since 1970. Zero is unknown.
type instant int64

func instantOf(t time.Time) instant { return instant(t.UnixMicro()) }
func (i instant) time() time.Time   { return time.UnixMicro(int64(i)) }

// digest is what reads need of a node's latest Summary. Its JSON is part of the data format.
type digest struct {
	Arrived instant `json:"arrived"`
	Node    usage   `json:"node"`
	// Pods are keyed by namespace/name. A name has several pods while one replaces another.
	Pods map[string][]podUsage `json:"pods,omitempty"`
}

type podUsage struct {
	UID string `json:"uid,omitempty"`
	usage
	Containers map[string]usage `json:"containers,omitempty"`
}

// usage is the figures of a node, pod or container. Those that were not measured are nil.
type usage struct {
	Started instant `json:"started,omitempty"`
	// Sampled is when CPUTotal was read, or else when it arrived.
	Sampled   instant       `json:"sampled"`
	CPUTotal  *uint64       `json:"cpuNanoseconds,omitempty"`
	NanoCores *uint64       `json:"nanoCores,omitempty"`
	Window    time.Duration `json:"window,omitempty"`
	Memory    *uint64       `json:"workingSet,omitempty"`
	Swap      *uint64       `json:"swap,omitempty"`
	SwapLimit *uint64       `json:"swapLimit,omitempty"`
	// MemorySampled and SwapSampled are zero if they equal Sampled, as they mostly do.
	MemorySampled instant `json:"memorySampled,omitempty"`
	SwapSampled   instant `json:"swapSampled,omitempty"`
}

// digestOf decodes a record, which may be nil. The result is shared.
func digestOf(record *storage.Record) (*digest, error) {
	if record == nil {
		return &digest{}, nil
	}
	return storage.Derive(record, digests, nil, func() (*digest, error) {
		decoded := &digest{}
		if err := json.Unmarshal(record.Value, decoded); err != nil {
			return nil, fmt.Errorf("read the stats of node %s: %w", record.Name, err)
		}
		return decoded, nil
	})
}

// newDigest digests a valid Summary. previous is the record that it replaces, or nil.
func newDigest(summary *summary, arrived instant, previous *storage.Record) *digest {
	// Decoded on demand, since most Summaries bring their own rates.
	before := func() *digest {
		if decoded, err := digestOf(previous); err == nil {
			return decoded
		}
		return &digest{} // a push is the way to replace an unreadable digest
	}
	d := &digest{Arrived: arrived, Node: summary.Node.usage(arrived), Pods: map[string][]podUsage{}}
	if d.Node.lacksRate() {
		d.Node.deriveRate(before().Node)
	}
	for _, stats := range summary.Pods {
		key := podKey(stats.Ref.Namespace, stats.Ref.Name)
		pod := podUsage{UID: stats.Ref.UID, usage: stats.usage(arrived), Containers: containerUsage(stats.Containers, arrived)}
		for name, container := range pod.Containers {
			if container.lacksRate() {
				earlier, _ := before().pod(key, pod.UID)
				container.deriveRate(earlier.Containers[name])
				pod.Containers[name] = container
			}
		}
		d.Pods[key] = append(d.Pods[key], pod)
	}
	return d
}

func podKey(namespace, name string) string { return namespace + "/" + name }

// pod finds the newest pod of a name that has one of the uids. A pod that was pushed without a uid matches any.
func (d *digest) pod(key string, uids ...string) (newest podUsage, found bool) {
	for _, pod := range d.Pods[key] {
		matches := pod.UID == "" || slices.Contains(uids, pod.UID)
		if matches && (!found || compareAge(pod.usage, newest.usage) >= 0) {
			newest, found = pod, true
		}
	}
	return newest, found
}

// containerUsage keeps the newest of containers that share a name: kubelets list a container once for each of
// its cgroups, and for a while after it has been restarted.
func containerUsage(listed []containerStats, arrived instant) map[string]usage {
	containers := map[string]usage{}
	for _, stats := range listed {
		container, name := stats.usage(arrived), stats.Name
		if container.CPUTotal == nil && container.NanoCores == nil && container.Memory == nil {
			continue // it is not running
		}
		if other, repeated := containers[name]; !repeated || compareAge(container, other) >= 0 {
			containers[name] = container
		}
	}
	return containers
}

// compareAge orders figures from the oldest to the newest.
func compareAge(a, b usage) int {
	return cmp.Or(cmp.Compare(a.Started, b.Started), cmp.Compare(a.Sampled, b.Sampled))
}

func (s *commonStats) usage(arrived instant) usage {
	u := usage{
		Started:   s.StartTime.instant(),
		Sampled:   cmp.Or(s.CPU.Time.instant(), arrived),
		CPUTotal:  s.CPU.Total,
		NanoCores: s.CPU.NanoCores,
		Memory:    s.Memory.WorkingSet,
		Swap:      s.Swap.Used,
		SwapLimit: sum(s.Swap.Used, s.Swap.Available),
	}
	if at := cmp.Or(s.Memory.Time.instant(), arrived); u.Memory != nil && at != u.Sampled {
		u.MemorySampled = at
	}
	if at := cmp.Or(s.Swap.Time.instant(), arrived); u.Swap != nil && at != u.Sampled {
		u.SwapSampled = at
	}
	return u
}

// lacksRate also distrusts a rate of zero, which some container runtimes report whatever the counter does.
func (u *usage) lacksRate() bool {
	return u.CPUTotal != nil && (u.NanoCores == nil || *u.NanoCores == 0 && *u.CPUTotal > 0)
}

// deriveRate works out the rate since an earlier sample. Where the two give none, the earlier rate stands,
// except that a reported zero replaces a reported rate.
func (u *usage) deriveRate(earlier usage) {
	if earlier.CPUTotal == nil {
		return
	}
	if u.NanoCores == nil || earlier.Window != 0 {
		u.NanoCores, u.Window = earlier.NanoCores, earlier.Window
	}
	switch {
	case u.Started > earlier.Sampled && u.Started < u.Sampled && u.Started != earlier.Started:
		// It was restarted in between, and has counted from zero.
		u.setRate(*u.CPUTotal, u.Started)
	case *u.CPUTotal < *earlier.CPUTotal:
		// The counter was reset at an unknown time. The next sample is measured against this one.
	case u.Sampled > earlier.Sampled:
		u.setRate(*u.CPUTotal-*earlier.CPUTotal, earlier.Sampled)
	case u.Sampled == earlier.Sampled:
		// A kubelet's times are whole seconds. What was used within one counts towards the next rate.
		u.CPUTotal = earlier.CPUTotal
	}
}

func (u *usage) setRate(nanoseconds uint64, since instant) {
	u.Window = u.Sampled.time().Sub(since.time())
	u.NanoCores = new(uint64(min(math.Round(float64(nanoseconds)/u.Window.Seconds()), math.MaxInt64)))
}
