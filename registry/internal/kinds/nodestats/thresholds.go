package nodestats

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// supply is how much of something a node has. Either figure is nil if the Summary lacks it.
type supply struct{ available, capacity *uint64 }

// signal is one of the kubelet's eviction signals.
type signal struct {
	condition corev1.NodeConditionType
	// byDefault is the kubelet's threshold, if it has one.
	byDefault string
	read      func(node *nodeStats) supply
}

var signals = sync.OnceValue(func() map[string]signal {
	const memory, disk, pid = corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure
	return map[string]signal{
		"memory.available":            {memory, "100Mi", (*nodeStats).memory},
		"allocatableMemory.available": {memory, "", (*nodeStats).podsMemory},
		"nodefs.available":            {disk, "10%", func(n *nodeStats) supply { return n.Fs.space() }},
		"nodefs.inodesFree":           {disk, "5%", func(n *nodeStats) supply { return n.Fs.inodes() }},
		"imagefs.available":           {disk, "15%", func(n *nodeStats) supply { return n.Runtime.ImageFs.space() }},
		"imagefs.inodesFree":          {disk, "5%", func(n *nodeStats) supply { return n.Runtime.ImageFs.inodes() }},
		"containerfs.available":       {disk, "", func(n *nodeStats) supply { return n.Runtime.ContainerFs.space() }},
		"containerfs.inodesFree":      {disk, "", func(n *nodeStats) supply { return n.Runtime.ContainerFs.inodes() }},
		"pid.available":               {pid, "", (*nodeStats).pids},
	}
})

func (fs fsStats) space() supply  { return supply{fs.Available, fs.Capacity} }
func (fs fsStats) inodes() supply { return supply{fs.InodesFree, fs.Inodes} }

func (s *commonStats) memory() supply {
	return supply{s.Memory.Available, sum(s.Memory.Available, s.Memory.WorkingSet)}
}

func (n *nodeStats) podsMemory() supply {
	for _, container := range n.SystemContainers {
		if container.Name == "pods" {
			return container.memory()
		}
	}
	return supply{}
}

func (n *nodeStats) pids() supply {
	limit, taken := n.PIDs.Limit, n.PIDs.Taken
	if limit == nil || taken == nil {
		return supply{}
	}
	return supply{new(*limit - min(*taken, *limit)), limit}
}

// sum is nil unless both figures are there, and does not wrap around.
func sum(a, b *uint64) *uint64 {
	if a == nil || b == nil {
		return nil
	}
	return new(*a + min(*b, math.MaxUint64-*a))
}

// threshold is the least that may be left of a signal: an amount, or else a percentage of its capacity.
type threshold struct {
	signal
	amount  uint64
	percent float64
}

func (t threshold) crossedBy(node *nodeStats) bool {
	left := t.read(node)
	switch {
	case left.available == nil:
		return false
	case t.amount > 0:
		return *left.available < t.amount
	default:
		return left.capacity != nil && float64(*left.available)*100 < float64(*left.capacity)*t.percent
	}
}

// parseThresholds reads the EvictionHard setting. As for a kubelet, a setting replaces all the defaults.
func parseThresholds(setting map[string]string) ([]threshold, error) {
	if setting == nil {
		setting = map[string]string{}
		for name, signal := range signals() {
			if signal.byDefault != "" {
				setting[name] = signal.byDefault
			}
		}
	}
	var thresholds []threshold
	for name, limit := range setting {
		parsed, err := parseThreshold(name, limit)
		if err != nil {
			return nil, fmt.Errorf("the eviction threshold %q: %w", name+"<"+limit, err)
		}
		thresholds = append(thresholds, parsed)
	}
	return thresholds, nil
}

func parseThreshold(name, limit string) (threshold, error) {
	signal, known := signals()[name]
	if !known {
		return threshold{}, fmt.Errorf("the signal must be one of %s", strings.Join(slices.Sorted(maps.Keys(signals())), ", "))
	}
	if number, isPercentage := strings.CutSuffix(limit, "%"); isPercentage {
		percent, err := strconv.ParseFloat(number, 64)
		if err != nil || math.IsNaN(percent) || percent < 0 || percent > 100 {
			return threshold{}, errors.New("a percentage must be a number from 0 to 100")
		}
		if percent == 100 {
			percent = 0 // to a kubelet, both mean "never"
		}
		return threshold{signal: signal, percent: percent}, nil
	}
	amount, err := resource.ParseQuantity(limit)
	if err != nil || amount.Sign() <= 0 || amount.CmpInt64(math.MaxInt64) > 0 {
		return threshold{}, errors.New("the limit must be a positive quantity such as 100Mi, or a percentage such as 10%")
	}
	return threshold{signal: signal, amount: uint64(amount.Value())}, nil
}
