package simulator

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"runtime"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// register creates a numbered Node. The first push sets its conditions.
func (s *simulator) register(ctx context.Context, name string) error {
	ip, podCIDR := numberedAddresses(numberOf(name))
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{apiutil.SimulatedLabel: "true"}},
		Spec:       corev1.NodeSpec{PodCIDR: podCIDR},
	}
	if zone := zoneOf(node, s.fleet.storedZones); zone != "" {
		node.Labels[corev1.LabelTopologyZone] = zone
	}
	maps.Copy(node.Labels, s.missingLabels(node))
	maps.Copy(node.Labels, apiutil.OutdatedBetaLabels(node))
	s.completeStatus(node, ip)
	request := s.nodes.As(fieldManager).Request(ctx, loop.Key{}, "")
	// Skip the not-ready taint: the node is ready at once, and nodelifecycle may not be running to remove it.
	request.DisabledAdmission = []string{"TaintNodesByCondition"}
	_, err := s.registry.Create(ctx, request, registry.Body{Object: node}, metav1.CreateOptions{})
	return err
}

// isRegistered reports whether a Node has all that a kubelet gives it. One that a user made may not, at first.
func (s *simulator) isRegistered(node *corev1.Node) bool {
	return node.Status.NodeInfo.KubeletVersion != "" && internalIP(node) != "" && len(s.missingLabels(node)) == 0 &&
		hasKey(node.Status.Allocatable, corev1.ResourcePods) && hasKey(node.Status.Allocatable, corev1.ResourceMemory) &&
		hasKey(node.Status.Allocatable, corev1.ResourceCPU) && !s.hasOldVersion(node)
}

// hasOldVersion reports a numbered node from before an upgrade. A version that we gave is also that of our runtime.
func (s *simulator) hasOldVersion(node *corev1.Node) bool {
	info := &node.Status.NodeInfo
	return numberOf(node.Name) > 0 && info.ContainerRuntimeVersion == containerRuntime+"://"+info.KubeletVersion &&
		info.KubeletVersion != s.registry.Profile().Release()
}

// completeRegistration writes the labels or else the status. The change brings on the next sync.
func (s *simulator) completeRegistration(ctx context.Context, node *corev1.Node) error {
	node = node.DeepCopy()
	if s.hasOldZone(node) {
		delete(node.Labels, corev1.LabelTopologyZone)
	}
	if missing := s.missingLabels(node); len(missing) > 0 {
		maps.Copy(node.Labels, missing)
		return s.nodes.As(fieldManager).Update(ctx, node)
	}
	s.addresses.hold(node.UID, internalIP(node))
	s.completeStatus(node, s.addresses.assign(node.UID, ownNodeCIDR))
	return s.nodes.As(fieldManager).UpdateStatus(ctx, node)
}

func (s *simulator) missingLabels(node *corev1.Node) map[string]string {
	labels := map[string]string{}
	add := func(key, value string) {
		if !hasKey(node.Labels, key) {
			labels[key] = value
		}
	}
	add(corev1.LabelHostname, hostname(node.Name))
	add(corev1.LabelOSStable, cmp.Or(node.Status.NodeInfo.OperatingSystem, "linux"))
	add(corev1.LabelArchStable, cmp.Or(node.Status.NodeInfo.Architecture, runtime.GOARCH))
	if zone := zoneOf(node, s.settings.Zones); zone != "" {
		add(corev1.LabelTopologyZone, zone)
	}
	return labels
}

// zoneOf returns the zone that a list gives a numbered node, or "".
func zoneOf(node *corev1.Node, zones []string) string {
	if number := numberOf(node.Name); number > 0 && len(zones) > 0 {
		return zones[(number-1)%len(zones)]
	}
	return ""
}

// hasOldZone reports a stored zone that the settings have changed. As a kubelet does, it checks only when it starts.
func (s *simulator) hasOldZone(node *corev1.Node) bool {
	zone := zoneOf(node, s.settings.Zones)
	return zone != "" && zone != node.Labels[corev1.LabelTopologyZone] && s.kubeletOf(node.Name).ownPush.IsZero()
}

// hostname shortens a node's name to the 63 characters of a label's value, and keeps it unique.
func hostname(name string) string {
	if len(name) <= 63 {
		return name
	}
	return fmt.Sprintf("%s%.4x", name[:55], sha256.Sum256([]byte(name)))
}

// completeStatus keeps all that the status has, but for an old version of ours.
func (s *simulator) completeStatus(node *corev1.Node, ip string) {
	status := &node.Status
	status.Capacity = merged(apiutil.SimulatedCapacity(), status.Allocatable, status.Capacity)
	status.Allocatable = merged(status.Capacity, status.Allocatable)
	if internalIP(node) == "" {
		status.Addresses = append(status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: ip})
	}
	if len(status.Addresses) == 1 {
		status.Addresses = append(status.Addresses, corev1.NodeAddress{Type: corev1.NodeHostName, Address: node.Name})
	}
	info, release := &status.NodeInfo, s.registry.Profile().Release()
	if s.hasOldVersion(node) {
		info.KubeletVersion, info.ContainerRuntimeVersion = "", ""
	}
	info.OperatingSystem = cmp.Or(info.OperatingSystem, node.Labels[corev1.LabelOSStable])
	info.Architecture = cmp.Or(info.Architecture, node.Labels[corev1.LabelArchStable])
	info.OSImage = cmp.Or(info.OSImage, "Simulated by mini-apiserver")
	info.KubeletVersion = cmp.Or(info.KubeletVersion, release)
	info.ContainerRuntimeVersion = cmp.Or(info.ContainerRuntimeVersion, containerRuntime+"://"+release)
}

// merged lets later lists win.
func merged(lists ...corev1.ResourceList) corev1.ResourceList {
	all := map[corev1.ResourceName]resource.Quantity{}
	for _, list := range lists {
		maps.Copy(all, list)
	}
	return all
}
