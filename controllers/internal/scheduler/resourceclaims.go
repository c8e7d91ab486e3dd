package scheduler

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

const nothingAllocates = "Nothing here allocates ResourceClaims: the pod waits until its claims have a status.allocation."

// podDevices has one pod's ResourceClaims.
type podDevices struct {
	claims      []*resourcev1.ResourceClaim
	selectors   []*nodeaffinity.LazyErrorNodeSelector
	unallocated bool
}

// devicesOf says which claim is missing, if one is.
func (s *scheduler) devicesOf(pod *corev1.Pod) (devices podDevices, missing string) {
	if s.settings.AnyClaimIsMet || s.settings.AnyPodFits {
		return devices, ""
	}
	for _, entry := range pod.Spec.ResourceClaims {
		name := entry.ResourceClaimName
		if name == nil {
			made := apiutil.Find(pod.Status.ResourceClaimStatuses, func(status corev1.PodResourceClaimStatus) bool {
				return status.Name == entry.Name
			})
			if made == nil {
				return devices, fmt.Sprintf("no ResourceClaim has been made from the template %q",
					apiutil.Deref(entry.ResourceClaimTemplateName))
			}
			name = made.ResourceClaimName
		}
		if name == nil {
			continue // the pod's status says that none is needed
		}
		claim := s.resourceClaims.Get(loop.Key{Namespace: pod.Namespace, Name: *name})
		switch {
		case claim == nil:
			return devices, fmt.Sprintf("could not find ResourceClaim \"%s/%s\"", pod.Namespace, *name)
		case claim.DeletionTimestamp != nil:
			return devices, fmt.Sprintf("resourceclaim %q is being deleted", *name)
		case claim.Status.Allocation == nil:
			devices.unallocated = true
		case claim.Status.Allocation.NodeSelector != nil:
			devices.selectors = append(devices.selectors, nodeaffinity.NewLazyErrorNodeSelector(claim.Status.Allocation.NodeSelector))
		}
		devices.claims = append(devices.claims, claim)
	}
	return devices, ""
}

func (d *podDevices) filter(node *corev1.Node) *failure {
	if d.unallocated {
		return unresolvable("cannot allocate all claims")
	}
	for _, selector := range d.selectors {
		if !matchesNode(selector, node) {
			return unresolvable("resourceclaim not available on the node")
		}
	}
	return nil
}

// reserve adds a pod to a claim's consumers. It drops the pods that have ended, as no other controller here does.
func (s *scheduler) reserve(ctx context.Context, claim *resourcev1.ResourceClaim, pod *corev1.Pod) error {
	claim = claim.DeepCopy()
	claim.Status.ReservedFor = slices.DeleteFunc(claim.Status.ReservedFor, func(r resourcev1.ResourceClaimConsumerReference) bool {
		consumer := s.currentPod(&metav1.ObjectMeta{Namespace: claim.Namespace, Name: r.Name, UID: r.UID})
		return r.APIGroup == "" && r.Resource == "pods" && (r.UID == pod.UID || consumer == nil || apiutil.IsPodTerminal(consumer))
	})
	claim.Status.ReservedFor = append(claim.Status.ReservedFor,
		resourcev1.ResourceClaimConsumerReference{Resource: "pods", Name: pod.Name, UID: pod.UID})
	return s.resourceClaims.As(fieldManager).UpdateStatus(ctx, claim)
}
