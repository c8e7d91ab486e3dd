package simulator

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

const (
	namePrefix = "sim-node-"
	// noNodesAnnotation is on the namespace kube-node-lease while the number of nodes that was last asked for is zero.
	// Any other number can be told from the Nodes, but without it such data would look new.
	noNodesAnnotation = prefix + "no-simulated-nodes"

	// MaxNodes is how many pod CIDRs fit in 10.128.0.0/9.
	MaxNodes    = 1 << (32 - 9 - podHostBits)
	podHostBits = 10
)

// Fleet knows which nodes are simulated: those numbered from one to its size, which it registers itself, and those
// that users have labelled.
type Fleet struct {
	enabled bool
	size    atomic.Int64
	// storedZones are those of the numbered nodes at the start. They are set before size first rises.
	storedZones []string
}

// FleetOf returns the manager's fleet, which is empty unless [SetUp] is called too. It is for set-up.
func FleetOf(mgr *loop.Manager) *Fleet {
	return loop.Shared(mgr, func(*loop.Manager) *Fleet { return &Fleet{} })
}

// Runs reports whether a node, which may be nil, is simulated and has not been told to stop.
func (f *Fleet) Runs(node *corev1.Node) bool {
	if !f.simulates(node) {
		return false
	}
	script, _ := nodeScriptOf(node) // the node's own sync reports the errors
	return !script.stopped
}

func (f *Fleet) simulates(node *corev1.Node) bool {
	return f.enabled && node != nil && apiutil.IsSimulated(node) && numberOf(node.Name) <= int(f.size.Load())
}

// includes reports whether a name is that of one of the numbered nodes.
func (f *Fleet) includes(name string) bool {
	number := numberOf(name)
	return number > 0 && number <= int(f.size.Load())
}

// numberOf returns the number in a simulated node's name, or zero.
func numberOf(name string) int {
	digits, hasPrefix := strings.CutPrefix(name, namePrefix)
	number, err := strconv.Atoi(digits)
	if !hasPrefix || err != nil || number < 1 || number > MaxNodes || digits[0] < '1' {
		return 0
	}
	return number
}

// syncFleet settles the number of nodes. If none was asked for, it is the highest among the stored Nodes, so that
// none of them is lost, and for data without any simulated Node it is the default.
func (s *simulator) syncFleet(ctx context.Context, _ struct{}) error {
	namespace := s.namespaces.Get(loop.Key{Name: corev1.NamespaceNodeLease})
	markedEmpty := namespace != nil && metav1.HasAnnotation(namespace.ObjectMeta, noNodesAnnotation)
	size := 0
	for _, node := range s.simulated.List("") {
		size = max(size, numberOf(node.Name))
	}
	if s.settings.Nodes != nil {
		size = *s.settings.Nodes
	} else if s.simulated.Count("") == 0 && !markedEmpty {
		size = s.settings.DefaultNodes
	}
	if s.settings.Zones == nil && s.fleet.size.Load() == 0 {
		s.fleet.storedZones = s.readZones()
	}
	s.grow(size)

	empty := size == 0 && (markedEmpty || s.settings.Nodes != nil)
	if namespace == nil || empty == markedEmpty {
		return nil
	}
	namespace = namespace.DeepCopy()
	delete(namespace.Annotations, noNodesAnnotation)
	if empty {
		metav1.SetMetaDataAnnotation(&namespace.ObjectMeta, noNodesAnnotation, "true")
	}
	return s.namespaces.Update(ctx, namespace)
}

// readZones returns the shortest list that, given in turn, leaves the first numbered nodes in their zones.
func (s *simulator) readZones() []string {
	var zones []string
	for {
		node := s.nodes.Get(loop.Key{Name: namePrefix + strconv.Itoa(len(zones)+1)})
		if node == nil {
			break
		}
		zone := node.Labels[corev1.LabelTopologyZone]
		if zone == "" || !apiutil.IsSimulated(node) {
			return nil
		}
		zones = append(zones, zone)
	}
	for period := 1; period < len(zones); period++ {
		if slices.Equal(zones[period:], zones[:len(zones)-period]) {
			return zones[:period]
		}
	}
	return zones
}

func (s *simulator) grow(size int) {
	before := int(s.fleet.size.Load())
	s.fleet.size.Store(int64(max(before, size)))
	for number := before + 1; number <= size; number++ {
		s.enqueueWithPods(namePrefix + strconv.Itoa(number))
	}
}

// remove deletes a simulated Node that is beyond the fleet, but only if a lower number was asked for.
func (s *simulator) remove(ctx context.Context, node *corev1.Node) error {
	asked, number := s.settings.Nodes, numberOf(node.Name)
	if asked == nil || number <= *asked || node.DeletionTimestamp != nil {
		return nil
	}
	pods := s.podsOn.Count(node.Name)
	if err := s.nodes.Delete(ctx, node); err != nil {
		return err
	}
	s.settings.Log.Warn("removed a simulated node and its pods, as fewer nodes were asked for",
		zap.String("node", node.Name), zap.Int("pods", pods), zap.Int("nodes", *asked))
	return nil
}
