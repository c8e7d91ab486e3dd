package simulator

import (
	"context"
	"errors"
	"net/netip"
	"runtime"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

func (s *simulator) syncNode(ctx context.Context, name string) error {
	node := s.nodes.Get(loop.Key{Name: name})
	switch wanted := s.fleet.simulates(name); {
	case node == nil && wanted:
		return s.register(ctx, name)
	case node == nil:
		return nil
	case !isSimulated(node):
		if wanted {
			s.eventsOn(name).Warning(node, "NotSimulated",
				"This Node has the name of a simulated one, but not the label %s=true", simulatedLabel)
		}
		return nil
	case !wanted:
		return s.remove(ctx, node)
	}
	script, err := nodeScriptOf(node)
	if err != nil {
		s.eventsOn(name).Warning(node, invalidScript, "%v", err)
	}
	if script.stopped {
		return nil
	}
	s.nodeQueue.AddAfter(name, s.pushInterval())
	return errors.Join(s.push(ctx, node, script.usage), s.renewLease(ctx, node))
}

func (s *simulator) eventsOn(node string) loop.Recorder {
	events := s.events
	events.Source.Host = node
	return events
}

// register creates a Node. The first push sets its conditions.
func (s *simulator) register(ctx context.Context, name string) error {
	number, release := numberOf(name), s.registry.Profile().Release()
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			simulatedLabel: "true", corev1.LabelHostname: name,
			corev1.LabelOSStable: "linux", corev1.LabelArchStable: runtime.GOARCH,
		}},
		Spec: corev1.NodeSpec{PodCIDR: netip.PrefixFrom(podAddress(number, 0), 32-podHostBits).String()},
		Status: corev1.NodeStatus{
			Capacity: corev1.ResourceList{
				corev1.ResourceCPU: resource.MustParse("32"), corev1.ResourceMemory: resource.MustParse("128Gi"),
				corev1.ResourceEphemeralStorage: resource.MustParse("1Ti"), corev1.ResourcePods: resource.MustParse("110"),
			},
			Addresses: []corev1.NodeAddress{
				{Type: corev1.NodeInternalIP, Address: nodeAddress(number)},
				{Type: corev1.NodeHostName, Address: name},
			},
			NodeInfo: corev1.NodeSystemInfo{
				OperatingSystem: "linux", Architecture: runtime.GOARCH, OSImage: "Simulated by mini-apiserver",
				KubeletVersion: release, ContainerRuntimeVersion: containerRuntime + "://" + release,
			},
		},
	}
	request := s.nodes.As(fieldManager).Request(loop.Key{}, "")
	// Skip the not-ready taint: the node is ready at once, and nodelifecycle may not be running to remove it.
	request.DisabledAdmission = []string{"TaintNodesByCondition"}
	_, err := s.registry.Create(ctx, request, registry.Body{Object: node}, metav1.CreateOptions{})
	return err
}

// renewLease is called with each push, and does nothing if the Lease was renewed recently.
func (s *simulator) renewLease(ctx context.Context, node *corev1.Node) error {
	key := loop.Key{Namespace: corev1.NamespaceNodeLease, Name: node.Name}
	interval := s.pushInterval()
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: key.Namespace, Name: key.Name,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}},
		},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity:       &node.Name,
			LeaseDurationSeconds: new(int32(2 * interval / time.Second)),
			RenewTime:            new(metav1.NowMicro()),
		},
	}
	existing := s.leases.Get(key)
	if existing == nil {
		_, err := s.leases.As(fieldManager).Create(ctx, lease)
		return err
	}
	if renewed := existing.Spec.RenewTime; renewed != nil && time.Since(renewed.Time).Abs() < interval*3/4 {
		return nil
	}
	renewed := existing.DeepCopy()
	renewed.OwnerReferences = lease.OwnerReferences
	renewed.Spec = lease.Spec
	return s.leases.As(fieldManager).Update(ctx, renewed)
}
