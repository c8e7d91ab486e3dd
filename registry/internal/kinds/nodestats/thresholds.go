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
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// DefaultThresholds are a Linux kubelet's.
const DefaultThresholds = "memory.available<100Mi,nodefs.available<10%,nodefs.inodesFree<5%,imagefs.available<15%,imagefs.inodesFree<5%"

// supply is how much of something a node has. Either figure is nil if the Summary lacks it.
type supply struct{ available, capacity *uint64 }

// signal is one of the kubelet's eviction signals.
type signal struct {
	condition corev1.NodeConditionType
	read      func(node *nodeStats) supply
}

var signals = sync.OnceValue(func() map[string]signal {
	const memory, disk, pid = corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure
	return map[string]signal{
		"memory.available":            {memory, (*nodeStats).memory},
		"allocatableMemory.available": {memory, (*nodeStats).podsMemory},
		"nodefs.available":            {disk, func(n *nodeStats) supply { return n.Fs.space() }},
		"nodefs.inodesFree":           {disk, func(n *nodeStats) supply { return n.Fs.inodes() }},
		"imagefs.available":           {disk, func(n *nodeStats) supply { return n.Runtime.ImageFs.space() }},
		"imagefs.inodesFree":          {disk, func(n *nodeStats) supply { return n.Runtime.ImageFs.inodes() }},
		"containerfs.available":       {disk, func(n *nodeStats) supply { return n.Runtime.ContainerFs.space() }},
		"containerfs.inodesFree":      {disk, func(n *nodeStats) supply { return n.Runtime.ContainerFs.inodes() }},
		"pid.available":               {pid, (*nodeStats).pids},
	}
})

// inheritedSignal returns the signal to which a kubelet also applies a threshold on the given one, or "".
// The containers' filesystem has the thresholds of the node's, unless it is that of the images.
func (n *nodeStats) inheritedSignal(name string) string {
	if name == "memory.available" {
		return "allocatableMemory.available"
	}
	measure, isNodeFs := strings.CutPrefix(name, "nodefs.")
	if isNodeFs && !ptr.Equal(n.Runtime.ContainerFs.Capacity, n.Runtime.ImageFs.Capacity) {
		return "containerfs." + measure
	}
	return ""
}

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

// hasPressure reports whether the node has crossed a threshold of one pressure condition.
func (n *nodeStats) hasPressure(condition corev1.NodeConditionType, thresholds []kind.Threshold) bool {
	for _, threshold := range thresholds {
		for _, name := range []string{threshold.Signal, n.inheritedSignal(threshold.Signal)} {
			if signal := signals()[name]; signal.condition == condition && signal.read(n).isBelow(threshold) {
				return true
			}
		}
	}
	return false
}

// isBelow is false for what was not measured, as in a kubelet.
func (s supply) isBelow(threshold kind.Threshold) bool {
	switch {
	case s.available == nil:
		return false
	case threshold.Amount > 0:
		return *s.available < threshold.Amount
	default:
		return s.capacity != nil && float64(*s.available)*100 < float64(*s.capacity)*threshold.Percent
	}
}

// ParseThresholds reads the syntax of the kubelet's --eviction-hard flag.
func ParseThresholds(list string) ([]kind.Threshold, error) {
	var thresholds []kind.Threshold
	for text := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(text) == "" {
			continue
		}
		threshold, err := parseThreshold(text)
		if err == nil && slices.ContainsFunc(thresholds, func(t kind.Threshold) bool { return t.Signal == threshold.Signal }) {
			err = errors.New("its signal is given twice")
		}
		if err != nil {
			return nil, fmt.Errorf("the eviction threshold %q: %w", text, err)
		}
		thresholds = append(thresholds, threshold)
	}
	return thresholds, nil
}

func parseThreshold(text string) (kind.Threshold, error) {
	name, limit, found := strings.Cut(text, "<")
	threshold, limit := kind.Threshold{Signal: strings.TrimSpace(name)}, strings.TrimSpace(limit)
	if !found {
		return threshold, errors.New("it must have the form signal<limit, such as memory.available<100Mi")
	}
	if _, known := signals()[threshold.Signal]; !known {
		return threshold, fmt.Errorf("the signal must be one of %s", strings.Join(slices.Sorted(maps.Keys(signals())), ", "))
	}
	if number, isPercentage := strings.CutSuffix(limit, "%"); isPercentage {
		percent, err := strconv.ParseFloat(number, 64)
		if err != nil || math.IsNaN(percent) || percent < 0 || percent > 100 {
			return threshold, errors.New("a percentage must be a number from 0 to 100")
		}
		if percent < 100 { // to a kubelet, 100% means "never", as 0% does
			threshold.Percent = percent
		}
		return threshold, nil
	}
	amount, err := apiutil.ParseQuantity(limit)
	if err != nil || amount.Sign() <= 0 || amount.CmpInt64(math.MaxInt64) > 0 {
		return threshold, errors.New("the limit must be a positive quantity such as 100Mi, or a percentage such as 10%")
	}
	threshold.Amount = uint64(amount.Value())
	return threshold, nil
}
