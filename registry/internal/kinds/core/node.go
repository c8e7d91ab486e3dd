package core

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/nodestats"
)

func nodes() *kind.Kind {
	// Kubelets can no longer be configured through their Node, and Kubernetes drops the fields for it.
	dropKubeletConfig := kind.Typed(func(_ *kind.Write, node, _ *corev1.Node) error {
		node.Spec.ConfigSource, node.Status.Config = nil, nil //nolint:staticcheck // dropped because it is deprecated
		return nil
	})
	return nodestats.Attach(&kind.Kind{
		Type:         kind.TypeOf(corev1.SchemeGroupVersion, defaultNode),
		Plural:       "nodes",
		ShortNames:   []string{"no"},
		Strategy:     kind.Strategy{Prepare: dropKubeletConfig, KeepsStatusOnCreate: true},
		Subresources: []kind.Subresource{kind.Status(dropKubeletConfig)},
		Fields:       []kind.Field{{Name: "spec.unschedulable", Absent: "false"}},
		Table:        nodeTable(),
		Legacy:       &kind.Legacy{Fill: fillExternalID, Drop: dropExternalID},
	})
}

func defaultNode(node *corev1.Node) {
	// Where the two forms disagree, podCIDR wins: a client that knows only that one cannot mend the list.
	if spec := &node.Spec; spec.PodCIDR != "" && (len(spec.PodCIDRs) == 0 || spec.PodCIDRs[0] != spec.PodCIDR) {
		spec.PodCIDRs = []string{spec.PodCIDR}
	} else if len(spec.PodCIDRs) > 0 {
		spec.PodCIDR = spec.PodCIDRs[0]
	}
	if node.Status.Allocatable == nil {
		node.Status.Allocatable = node.Status.Capacity.DeepCopy()
	}
	kind.RoundUp(node.Status.Capacity)
	kind.RoundUp(node.Status.Allocatable)
}

// fillExternalID gives a Node the externalID that derefused to its name in 2015.
func fillExternalID(object kind.Object) {
	node := object.(*corev1.Node)
	kind.Fill(&node.Spec.DoNotUseExternalID, node.Name)
}

func dropExternalID(object, old kind.Object) {
	node := object.(*corev1.Node)
	if node.Spec.DoNotUseExternalID == node.Name && old.(*corev1.Node).Spec.DoNotUseExternalID == "" {
		node.Spec.DoNotUseExternalID = ""
	}
}

func nodeTable() kind.Table {
	address := func(heading, description string, addressType corev1.NodeAddressType) kind.Column {
		return kind.Cells(heading, description, func(node *corev1.Node) string {
			for _, address := range node.Status.Addresses {
				if address.Type == addressType {
					return address.Address
				}
			}
			return kind.OrNone("")
		}).Wide()
	}
	system := func(heading, description string, cell func(*corev1.NodeSystemInfo) string) kind.Column {
		return kind.Cells(heading, description, func(node *corev1.Node) string {
			return cmp.Or(cell(&node.Status.NodeInfo), "<unknown>")
		}).Wide()
	}
	return kind.Table{Columns: []kind.Column{
		kind.NameColumn(),
		kind.Cells("Status", "Whether the node is ready and takes new pods.", nodeState),
		kind.Cells("Roles", "The roles that the node's labels give it.", nodeRoles),
		kind.AgeColumn(),
		kind.Cells("Version", "The kubelet's version.", func(n *corev1.Node) string { return n.Status.NodeInfo.KubeletVersion }),
		address("Internal-IP", "The first address inside the cluster.", corev1.NodeInternalIP),
		address("External-IP", "The first address outside the cluster.", corev1.NodeExternalIP),
		system("OS-Image", "The operating system.", func(s *corev1.NodeSystemInfo) string { return s.OSImage }),
		system("Kernel-Version", "The kernel's release.", func(s *corev1.NodeSystemInfo) string { return s.KernelVersion }),
		system("Container-Runtime", "What runs the containers.", func(s *corev1.NodeSystemInfo) string { return s.ContainerRuntimeVersion }),
	}}
}

func nodeState(node *corev1.Node) string {
	state := "Unknown"
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue {
			state = "Ready"
		} else if condition.Type == corev1.NodeReady {
			state = "NotReady"
		}
	}
	if node.Spec.Unschedulable {
		state += ",SchedulingDisabled"
	}
	return state
}

func nodeRoles(node *corev1.Node) string {
	var roles []string
	for key, value := range node.Labels {
		if role, ok := strings.CutPrefix(key, "node-role.kubernetes.io/"); ok && role != "" {
			roles = append(roles, role)
		} else if key == "kubernetes.io/role" && value != "" {
			roles = append(roles, value)
		}
	}
	slices.Sort(roles)
	return kind.JoinOrNone(slices.Compact(roles))
}
