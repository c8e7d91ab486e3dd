package simulator

import (
	"context"
	"errors"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

func (s *simulator) syncNode(ctx context.Context, name string) error {
	ctx = loop.WithUser(ctx, loop.Kubelet(name))
	node := s.nodes.Get(loop.Key{Name: name})
	switch numbered := s.fleet.includes(name); {
	case node == nil && numbered:
		return s.register(ctx, name)
	case node == nil:
		return nil
	case !apiutil.IsSimulated(node):
		if numbered {
			s.eventsOn(name).Warning(node, "NotSimulated",
				"This Node has the name of a simulated one, but not the label %s=true", apiutil.SimulatedLabel)
		}
		return nil
	case !s.fleet.simulates(node):
		return s.remove(ctx, node)
	case !s.isRegistered(node) || s.hasOldZone(node):
		return s.completeRegistration(ctx, node)
	}
	script, err := nodeScriptOf(node)
	if err != nil {
		s.eventsOn(name).Warning(node, invalidScript, "%v", err)
	}
	if script.stopped {
		return nil
	}
	s.nodeQueue.AddAfter(name, s.pushInterval())
	return errors.Join(s.report(ctx, node, script.usage), s.renewLease(ctx, node))
}

func (s *simulator) eventsOn(node string) loop.Recorder {
	events := s.events
	events.Source.Host = node
	return events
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
