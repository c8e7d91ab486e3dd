package apps

import (
	"context"
	"errors"
	"math/bits"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/workloads"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// replicaSetController keeps a number of like pods running. It reads both of its kinds as a ReplicaSet.
type replicaSetController[O loop.Object] struct {
	workloads.Controller[O]
	pods       workloads.PodControl[O]
	read       func(O) (appsv1.ReplicaSetSpec, appsv1.ReplicaSetStatus)
	withStatus func(O, appsv1.ReplicaSetStatus) O
}

// ReplicaSets runs the pods of ReplicaSets.
func ReplicaSets(mgr *loop.Manager) {
	(&replicaSetController[*appsv1.ReplicaSet]{
		read: func(rs *appsv1.ReplicaSet) (appsv1.ReplicaSetSpec, appsv1.ReplicaSetStatus) {
			return rs.Spec, rs.Status
		},
		withStatus: func(rs *appsv1.ReplicaSet, status appsv1.ReplicaSetStatus) *appsv1.ReplicaSet {
			next := *rs
			next.Status = status
			return &next
		},
	}).setUp(mgr, "replicaset-controller")
}

// ReplicationControllers runs the pods of ReplicationControllers.
func ReplicationControllers(mgr *loop.Manager) {
	c := &replicaSetController[*corev1.ReplicationController]{read: readAsReplicaSet, withStatus: withReplicaSetStatus}
	c.setUp(mgr, "replication-controller")
}

func readAsReplicaSet(rc *corev1.ReplicationController) (spec appsv1.ReplicaSetSpec, status appsv1.ReplicaSetStatus) {
	for _, c := range rc.Status.Conditions {
		status.Conditions = append(status.Conditions, appsv1.ReplicaSetCondition{
			Type: appsv1.ReplicaSetConditionType(c.Type), Status: c.Status,
			LastTransitionTime: c.LastTransitionTime, Reason: c.Reason, Message: c.Message,
		})
	}
	return appsv1.ReplicaSetSpec{
		Replicas: rc.Spec.Replicas, MinReadySeconds: rc.Spec.MinReadySeconds,
		Selector: &metav1.LabelSelector{MatchLabels: rc.Spec.Selector}, Template: *rc.Spec.Template,
	}, status
}

func withReplicaSetStatus(
	rc *corev1.ReplicationController, status appsv1.ReplicaSetStatus,
) *corev1.ReplicationController {
	next := *rc
	next.Status = corev1.ReplicationControllerStatus{
		Replicas: status.Replicas, FullyLabeledReplicas: status.FullyLabeledReplicas, ReadyReplicas: status.ReadyReplicas,
		AvailableReplicas: status.AvailableReplicas, ObservedGeneration: status.ObservedGeneration,
	}
	for _, c := range status.Conditions {
		next.Status.Conditions = append(next.Status.Conditions, corev1.ReplicationControllerCondition{
			Type: corev1.ReplicationControllerConditionType(c.Type), Status: c.Status,
			LastTransitionTime: c.LastTransitionTime, Reason: c.Reason, Message: c.Message,
		})
	}
	return &next
}

func (c *replicaSetController[O]) setUp(mgr *loop.Manager, component string) {
	c.Controller = workloads.NewController(mgr, component, c.sync)
	c.pods = workloads.NewPodControl(mgr, c.Controller, func(owner O) *metav1.LabelSelector {
		spec, _ := c.read(owner)
		return spec.Selector
	})
	c.pods.Claimable = workloads.IsPodActive
}

func (c *replicaSetController[O]) sync(ctx context.Context, owner O) error {
	all, ok, err := c.pods.Claim(ctx, owner)
	if !ok {
		return err
	}
	spec, old := c.read(owner)
	pods := apiutil.Filter(all, workloads.IsPodActive)

	var reason string
	missing := int(*spec.Replicas) - len(pods)
	switch {
	case owner.GetDeletionTimestamp() != nil:
	case missing > 0:
		pod := workloads.NewPod(owner, &spec.Template)
		reason = workloads.FailedCreate
		err = c.pods.CreatePods(ctx, owner, slices.Repeat([]*corev1.Pod{pod}, min(missing, workloads.BurstReplicas)))
	case missing < 0:
		reason = workloads.FailedDelete
		err = c.pods.DeletePods(ctx, owner, workloads.PodsToDelete(pods, -missing, c.deletionRanks(owner)))
	}
	if wroteFullBatch := reason != "" && err == nil && max(missing, -missing) > workloads.BurstReplicas; !wroteFullBatch {
		c.Queue.Throttle(loop.KeyOf(owner), len(all))
	}
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		err = nil
	}

	isFullyLabeled := func(pod *corev1.Pod) bool { return loop.HasLabels(pod, spec.Template.Labels) }
	status := appsv1.ReplicaSetStatus{
		ObservedGeneration:   owner.GetGeneration(),
		Replicas:             int32(len(pods)),
		ReadyReplicas:        apiutil.Count(pods, apiutil.IsPodReady),
		AvailableReplicas:    apiutil.Count(pods, c.pods.Availability(owner, spec.MinReadySeconds)),
		FullyLabeledReplicas: apiutil.Count(pods, isFullyLabeled),
		Conditions:           slices.Clone(old.Conditions),
	}
	if c.Profile.Enabled("DeploymentReplicaSetTerminatingReplicas") {
		status.TerminatingReplicas = new(apiutil.Count(all, workloads.IsPodTerminating))
	}
	if err == nil {
		status.Conditions = slices.DeleteFunc(status.Conditions, isReplicaFailure)
	} else if !slices.ContainsFunc(status.Conditions, isReplicaFailure) {
		// The first message stays: each names another pod, and each write would bring another try.
		status.Conditions = append(status.Conditions, appsv1.ReplicaSetCondition{
			Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now(),
			Reason: reason, Message: err.Error(),
		})
	}
	return errors.Join(err, c.writeStatus(ctx, owner, status))
}

// writeStatus writes at least the numbers. In a large rollout the Deployment rescales a ReplicaSet during every sync.
func (c *replicaSetController[O]) writeStatus(ctx context.Context, owner O, status appsv1.ReplicaSetStatus) error {
	err := c.UpdateStatus(ctx, owner, c.withStatus(owner, status))
	if !apierrors.IsConflict(err) {
		return err
	}
	return c.Objects.PatchStatus(ctx, owner, map[string]any{
		"observedGeneration": status.ObservedGeneration, "replicas": status.Replicas,
		"fullyLabeledReplicas": status.FullyLabeledReplicas, "terminatingReplicas": status.TerminatingReplicas,
		"readyReplicas": status.ReadyReplicas, "availableReplicas": status.AvailableReplicas,
	})
}

// deletionRanks prefers the pod with the lowest deletion cost, then one on a node crowded with pods of the same
// Deployment, then the younger. As on a cluster, ages within the same power of two count as equal.
func (c *replicaSetController[O]) deletionRanks(owner O) func(*corev1.Pod) []int64 {
	onNode := map[string]int64{}
	if parent := metav1.GetControllerOfNoCopy(owner); parent != nil {
		siblings := c.Objects.ControlledBy(&metav1.ObjectMeta{Namespace: owner.GetNamespace(), UID: parent.UID})
		for _, sibling := range siblings {
			for _, pod := range apiutil.Filter(c.pods.ControlledBy(sibling), workloads.IsPodActive) {
				onNode[pod.Spec.NodeName]++
			}
		}
	}
	now := time.Now()
	logAge := func(since time.Time) int64 {
		if since.IsZero() {
			return 0
		}
		return int64(bits.Len64(uint64(max(0, now.Sub(since)))))
	}
	return func(pod *corev1.Pod) []int64 {
		readySince, _ := apiutil.PodReadySince(pod)
		return []int64{
			workloads.IntAnnotation(pod, corev1.PodDeletionCost),
			-onNode[pod.Spec.NodeName],
			logAge(readySince),
			-int64(workloads.RestartCount(pod)),
			logAge(pod.CreationTimestamp.Time),
		}
	}
}

func isReplicaFailure(c appsv1.ReplicaSetCondition) bool {
	return c.Type == appsv1.ReplicaSetReplicaFailure
}
