package apps

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/workloads"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

type statefulSetController struct {
	workloads.Controller[*appsv1.StatefulSet]
	pods    workloads.PodControl[*appsv1.StatefulSet]
	history history[*appsv1.StatefulSet]
	pvcs    *loop.Cache[*corev1.PersistentVolumeClaim]
}

// StatefulSets runs the numbered pods of StatefulSets, and makes their claims.
func StatefulSets(mgr *loop.Manager) {
	c := &statefulSetController{pvcs: loop.Watch[*corev1.PersistentVolumeClaim](mgr)}
	c.Controller = workloads.NewController(mgr, "statefulset-controller", c.sync)
	c.pods = workloads.NewPodControl(mgr, c.Controller, func(sts *appsv1.StatefulSet) *metav1.LabelSelector { return sts.Spec.Selector })
	c.pods.Filter = func(sts *appsv1.StatefulSet, pod *corev1.Pod) bool { return ordinalOf(sts, pod) >= 0 }
	c.history = newHistory(mgr, c.pods, "controller.kubernetes.io/hash", func(sts *appsv1.StatefulSet) (*corev1.PodTemplateSpec, **int32) {
		return &sts.Spec.Template, &sts.Status.CollisionCount
	})
	// A pod may be waiting for its former claim to go.
	c.pvcs.OnChange(func(old, pvc *corev1.PersistentVolumeClaim) {
		if pvc != nil {
			return
		}
		for _, sts := range c.Objects.In(old.Namespace) {
			if strings.Contains(old.Name, "-"+sts.Name+"-") {
				c.Queue.Add(loop.KeyOf(sts))
			}
		}
	})
}

func podName(sts *appsv1.StatefulSet, ordinal int) string {
	return sts.Name + "-" + strconv.Itoa(ordinal)
}

// ordinalOf returns a negative number if the pod's name is not one of the set's.
func ordinalOf(sts *appsv1.StatefulSet, pod *corev1.Pod) int {
	if n, err := strconv.Atoi(strings.TrimPrefix(pod.Name, sts.Name+"-")); err == nil && pod.Name == podName(sts, n) {
		return n
	}
	return -1
}

// statefulSetState is a StatefulSet with its pods, as one sync sees them.
type statefulSetState struct {
	*appsv1.StatefulSet
	pods map[int]*corev1.Pod
	// The wanted ordinals run from first to just before end.
	first, end      int
	current, update *appsv1.ControllerRevision
	available       func(*corev1.Pod) bool
}

func (s statefulSetState) inRange(ordinal int) bool { return s.first <= ordinal && ordinal < s.end }

func (s statefulSetState) isOrdered() bool {
	return s.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
}

func (s statefulSetState) isHealthy(pod *corev1.Pod) bool {
	return pod != nil && pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning && s.available(pod)
}

// partition returns the lowest ordinal that an update reaches.
func (s statefulSetState) partition() int {
	if rolling := s.Spec.UpdateStrategy.RollingUpdate; rolling != nil {
		return s.first + int(ptr.Deref(rolling.Partition, 0))
	}
	return s.first
}

func hasRevision(revision *appsv1.ControllerRevision) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool {
		return pod.DeletionTimestamp == nil && pod.Labels[appsv1.ControllerRevisionHashLabelKey] == revision.Name
	}
}

func (c *statefulSetController) sync(ctx context.Context, sts *appsv1.StatefulSet) error {
	pods, ok, err := c.pods.Claim(ctx, sts)
	if !ok {
		return err
	}
	revisions, err := c.history.syncRevisions(ctx, sts)
	if revisions == nil {
		return err
	}
	s := statefulSetState{StatefulSet: sts, pods: map[int]*corev1.Pod{}, available: c.pods.Availability(sts, sts.Spec.MinReadySeconds)}
	s.first = int(apiutil.Deref(sts.Spec.Ordinals).Start)
	s.end = s.first + int(*sts.Spec.Replicas)
	s.update = revisions[len(revisions)-1]
	s.current = s.update
	for _, revision := range revisions {
		if revision.Name == sts.Status.CurrentRevision && templateOf(revision) != nil {
			s.current = revision
		}
	}
	used := map[string]bool{s.current.Name: true}
	for _, pod := range pods {
		s.pods[ordinalOf(sts, pod)] = pod
		used[pod.Labels[appsv1.ControllerRevisionHashLabelKey]] = true
	}
	if !s.isOrdered() { // an ordered set needs a sync for each pod
		c.Queue.Throttle(loop.KeyOf(sts), len(pods))
	}

	if sts.DeletionTimestamp == nil {
		err = errors.Join(c.syncPods(ctx, s),
			c.history.truncate(ctx, revisions, *sts.Spec.RevisionHistoryLimit, func(r *appsv1.ControllerRevision) bool { return used[r.Name] }))
	}
	return errors.Join(err, c.UpdateStatus(ctx, sts, s.withStatus(pods)))
}

func (s statefulSetState) withStatus(pods []*corev1.Pod) *appsv1.StatefulSet {
	ready := apiutil.Filter(pods, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning && apiutil.IsPodReady(pod) })
	next := *s.StatefulSet
	next.Status = appsv1.StatefulSetStatus{
		ObservedGeneration: s.Generation, Conditions: s.Status.Conditions, CollisionCount: new(ptr.Deref(s.Status.CollisionCount, 0)),
		Replicas: int32(len(pods)), ReadyReplicas: int32(len(ready)), AvailableReplicas: apiutil.Count(ready, s.available),
		CurrentRevision: s.current.Name, CurrentReplicas: apiutil.Count(pods, hasRevision(s.current)),
		UpdateRevision: s.update.Name, UpdatedReplicas: apiutil.Count(pods, hasRevision(s.update)),
	}
	status, wanted := &next.Status, *s.Spec.Replicas
	if s.Spec.UpdateStrategy.Type == appsv1.RollingUpdateStatefulSetStrategyType &&
		status.Replicas == wanted && status.UpdatedReplicas == wanted && status.ReadyReplicas == wanted {
		status.CurrentRevision, status.CurrentReplicas = status.UpdateRevision, status.UpdatedReplicas
	}
	return &next
}

func (c *statefulSetController) syncPods(ctx context.Context, s statefulSetState) error {
	// First, so that a claim which is to go with its pod says so before the pod goes.
	for ordinal, pod := range s.pods {
		if err := c.syncPVCs(ctx, s, ordinal, pod); err != nil {
			return err
		}
	}
	missing, toDelete := s.plan()
	return errors.Join(
		workloads.SlowStartBatch(missing, func(ordinal int) error { return c.createPod(ctx, s, ordinal) }),
		workloads.SlowStartBatch(toDelete, func(pod *corev1.Pod) error {
			return c.recordEvent(s, "Delete", "Pod "+pod.Name, "successful", c.pods.Delete(ctx, pod))
		}))
}

// plan fills the wanted ordinals upwards, then removes the others downwards, then replaces the outdated downwards.
// An ordered set goes no further than the first pod that is not as it should be.
func (s statefulSetState) plan() (missing []int, toDelete []*corev1.Pod) {
	listed := sets.New[*corev1.Pod]()
	deletePod := func(pod *corev1.Pod) {
		if workloads.HasNoDeletionTimestamp(pod) && !listed.Has(pod) {
			listed.Insert(pod)
			toDelete = append(toDelete, pod)
		}
	}
	for ordinal := s.first; ordinal < s.end; ordinal++ {
		pod := s.pods[ordinal]
		if pod == nil {
			missing = append(missing, ordinal)
		} else if apiutil.IsPodTerminal(pod) {
			deletePod(pod)
		}
		if s.isOrdered() && !s.isHealthy(pod) || len(missing) == workloads.BurstReplicas {
			return missing, toDelete
		}
	}

	condemned := apiutil.Filter(slices.Sorted(maps.Keys(s.pods)), func(ordinal int) bool { return !s.inRange(ordinal) })
	for i, ordinal := range slices.Backward(condemned) {
		if !s.isOrdered() {
			deletePod(s.pods[ordinal])
			continue
		}
		if s.isHealthy(s.pods[ordinal]) || !slices.ContainsFunc(condemned[:i], func(lower int) bool { return !s.isHealthy(s.pods[lower]) }) {
			deletePod(s.pods[ordinal])
		}
		return missing, toDelete
	}

	if s.Spec.UpdateStrategy.Type != appsv1.RollingUpdateStatefulSetStrategyType {
		return missing, toDelete
	}
	allowed := int32(1)
	if rolling := s.Spec.UpdateStrategy.RollingUpdate; rolling != nil && rolling.MaxUnavailable != nil {
		allowed = max(1, workloads.ScaledValue(rolling.MaxUnavailable, *s.Spec.Replicas, false))
	}
	for ordinal := s.end - 1; ordinal >= s.partition() && allowed > 0; ordinal-- {
		if pod := s.pods[ordinal]; pod != nil && !hasRevision(s.update)(pod) {
			deletePod(pod)
			allowed--
		} else if !s.isHealthy(pod) {
			allowed--
		}
	}
	return missing, toDelete
}

func (c *statefulSetController) createPod(ctx context.Context, s statefulSetState, ordinal int) error {
	revision := s.update
	if ordinal < s.partition() {
		revision = s.current
	}
	pod := workloads.NewPod(s.StatefulSet, templateOf(revision))
	pod.Name = podName(s.StatefulSet, ordinal)
	pod.Spec.Hostname, pod.Spec.Subdomain = pod.Name, s.Spec.ServiceName
	metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.ControllerRevisionHashLabelKey, revision.Name)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.StatefulSetPodNameLabel, pod.Name)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.PodIndexLabel, strconv.Itoa(ordinal))

	var volumes []corev1.Volume
	for _, template := range s.Spec.VolumeClaimTemplates {
		key := pvcKey(&template, pod)
		if pvc := c.pvcs.Get(key); pvc == nil {
			if err := c.createPVC(ctx, s, &template, pod); err != nil {
				return err
			}
		} else if pvc.DeletionTimestamp != nil || slices.ContainsFunc(pvc.OwnerReferences, refersToPod(pod)) {
			c.Events.Warning(s.StatefulSet, workloads.FailedCreate, "Pod %s waits for its former claim %s to be deleted", pod.Name, pvc.Name)
			return nil
		}
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == template.Name })
		volumes = append(volumes, corev1.Volume{Name: template.Name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: key.Name},
		}})
	}
	pod.Spec.Volumes = append(volumes, pod.Spec.Volumes...)
	_, err := c.pods.Create(ctx, pod)
	return c.recordEvent(s, "Create", "Pod "+pod.Name, "successful", err)
}

// recordEvent records the outcome of a write, and returns its error.
func (c *statefulSetController) recordEvent(s statefulSetState, verb, what, success string, err error) error {
	action := fmt.Sprintf("%s %s in StatefulSet %s", strings.ToLower(verb), what, s.Name)
	if err == nil {
		c.Events.Normal(s.StatefulSet, "Successful"+verb, "%s %s", action, success)
	} else {
		c.Events.Warning(s.StatefulSet, "Failed"+verb, "%s failed error: %v", action, err)
	}
	return err
}
