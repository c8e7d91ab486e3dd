package apps

import (
	"fmt"
	"math"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// The reasons of the Progressing condition that a later sync reads back.
const (
	reasonPaused   = "DeploymentPaused"
	reasonComplete = "NewReplicaSetAvailable"
	reasonTimedOut = "ProgressDeadlineExceeded"
)

// calculateStatus adds up the ReplicaSets, and sets the Available condition.
func (r *rollout) calculateStatus() {
	status := &r.Status
	*status = appsv1.DeploymentStatus{
		ObservedGeneration: r.Generation, Conditions: status.Conditions, CollisionCount: status.CollisionCount,
	}
	for _, rs := range r.replicaSets {
		status.Replicas += rs.Status.Replicas
		status.ReadyReplicas += rs.Status.ReadyReplicas
		status.AvailableReplicas += rs.Status.AvailableReplicas
	}
	if r.newRS != nil {
		status.UpdatedReplicas = r.newRS.Status.Replicas
	}
	status.UnavailableReplicas = max(0, sumOf(r.replicaSets, specReplicas)-status.AvailableReplicas)

	if minAvailable, _ := r.bounds(); status.AvailableReplicas >= minAvailable {
		r.setCondition(appsv1.DeploymentAvailable, corev1.ConditionTrue,
			"MinimumReplicasAvailable", "Deployment has minimum availability.")
	} else {
		r.setCondition(appsv1.DeploymentAvailable, corev1.ConditionFalse,
			"MinimumReplicasUnavailable", "Deployment does not have minimum availability.")
	}
}

// syncReplicaFailureCondition repeats the condition of the new ReplicaSet, or else that of an old one.
func (r *rollout) syncReplicaFailureCondition() {
	var failure *appsv1.ReplicaSetCondition
	for _, rs := range r.replicaSets {
		own := apiutil.Find(rs.Status.Conditions, isReplicaFailure)
		if own != nil && (failure == nil || rs == r.newRS) {
			failure = own
		}
	}
	if failure != nil {
		r.setCondition(appsv1.DeploymentReplicaFailure, failure.Status, failure.Reason, failure.Message)
	} else {
		r.removeCondition(appsv1.DeploymentReplicaFailure)
	}
}

func (r *rollout) isComplete() bool {
	wanted := *r.Spec.Replicas
	return r.Status.UpdatedReplicas == wanted && r.Status.Replicas == wanted && r.Status.AvailableReplicas == wanted
}

func (r *rollout) syncPausedCondition() {
	switch reason := r.condition(appsv1.DeploymentProgressing).Reason; {
	case reason == reasonTimedOut:
	case r.Spec.Paused:
		r.setProgress(corev1.ConditionUnknown, reasonPaused, "Deployment is paused")
	case reason == reasonPaused:
		r.setProgress(corev1.ConditionUnknown, "DeploymentResumed", "Deployment is resumed")
	}
}

// syncProgressCondition sets the Progressing condition, and returns the time left if a deadline is running.
func (r *rollout) syncProgressCondition(before appsv1.DeploymentStatus) (left time.Duration, due bool) {
	now, progress := r.Status, r.condition(appsv1.DeploymentProgressing)
	subject := fmt.Sprintf("Deployment %q", r.Name)
	if r.newRS != nil {
		subject = fmt.Sprintf("ReplicaSet %q", r.newRS.Name)
	}
	switch {
	case !r.hasDeadline():
		r.removeCondition(appsv1.DeploymentProgressing)
		return 0, false
	case r.isComplete():
		r.setProgress(corev1.ConditionTrue, reasonComplete, subject+" has successfully progressed.")
		return 0, false
	case progress.Reason == reasonComplete && now.Replicas == now.UpdatedReplicas:
		return 0, false // pods that come and go after a rollout are no new rollout
	case hasProgressed(before, now):
		r.touchCondition(appsv1.DeploymentProgressing, corev1.ConditionTrue, "ReplicaSetUpdated", subject+" is progressing.")
	case progress.Reason == "" && r.newRS != nil:
		r.setProgress(corev1.ConditionTrue, "FoundNewReplicaSet", fmt.Sprintf("Found new replica set %q", r.newRS.Name))
	case progress.Reason == "" || progress.Reason == reasonComplete || progress.Reason == reasonTimedOut:
		return 0, false
	}
	lastProgress := r.condition(appsv1.DeploymentProgressing).LastUpdateTime
	left = time.Until(lastProgress.Add(loop.Seconds(*r.Spec.ProgressDeadlineSeconds)))
	if left <= 0 {
		r.setProgress(corev1.ConditionFalse, reasonTimedOut, subject+" has timed out progressing.")
	}
	return left, left > 0
}

func hasProgressed(before, now appsv1.DeploymentStatus) bool {
	return now.UpdatedReplicas > before.UpdatedReplicas ||
		now.Replicas-now.UpdatedReplicas < before.Replicas-before.UpdatedReplicas ||
		now.ReadyReplicas > before.ReadyReplicas || now.AvailableReplicas > before.AvailableReplicas
}

func (r *rollout) hasDeadline() bool { return *r.Spec.ProgressDeadlineSeconds != math.MaxInt32 }

func (r *rollout) setProgress(status corev1.ConditionStatus, reason, message string) {
	if r.hasDeadline() {
		r.setCondition(appsv1.DeploymentProgressing, status, reason, message)
	}
}

// condition returns the zero condition if there is none of the type.
func (r *rollout) condition(kind appsv1.DeploymentConditionType) appsv1.DeploymentCondition {
	return apiutil.Deref(apiutil.Find(r.Status.Conditions, hasConditionType(kind)))
}

func hasConditionType(kind appsv1.DeploymentConditionType) func(appsv1.DeploymentCondition) bool {
	return func(c appsv1.DeploymentCondition) bool { return c.Type == kind }
}

// setCondition keeps a condition that has the same status and reason, even if its message is out of date.
func (r *rollout) setCondition(
	kind appsv1.DeploymentConditionType, status corev1.ConditionStatus, reason, message string,
) {
	if old := r.condition(kind); old.Status != status || old.Reason != reason {
		r.touchCondition(kind, status, reason, message)
	}
}

// touchCondition renews a condition's time even if it says the same. As on a cluster, the latest comes last.
func (r *rollout) touchCondition(
	kind appsv1.DeploymentConditionType, status corev1.ConditionStatus, reason, message string,
) {
	now := metav1.Now().Rfc3339Copy()
	next := appsv1.DeploymentCondition{
		Type: kind, Status: status, Reason: reason, Message: message, LastUpdateTime: now, LastTransitionTime: now,
	}
	if old := r.condition(kind); old.Status == status {
		next.LastTransitionTime = old.LastTransitionTime
	}
	r.removeCondition(kind)
	r.Status.Conditions = append(r.Status.Conditions, next)
}

func (r *rollout) removeCondition(kind appsv1.DeploymentConditionType) {
	r.Status.Conditions = slices.DeleteFunc(r.Status.Conditions, hasConditionType(kind))
}
