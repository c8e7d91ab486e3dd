package workloads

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
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

type statefulSetController struct {
	base[*appsv1.StatefulSet]
	pods    podFamily[*appsv1.StatefulSet]
	history history[*appsv1.StatefulSet]
	claims  *loop.Cache[*corev1.PersistentVolumeClaim]
}

// StatefulSets runs the numbered pods of StatefulSets, and makes their claims.
func StatefulSets(mgr *loop.Manager) {
	c := &statefulSetController{claims: loop.Watch[*corev1.PersistentVolumeClaim](mgr)}
	c.base = newBase(mgr, "statefulset-controller", c.step)
	c.pods = newPodFamily(mgr, c.base, func(set *appsv1.StatefulSet) *metav1.LabelSelector { return set.Spec.Selector })
	c.pods.admits = func(set *appsv1.StatefulSet, pod *corev1.Pod) bool { return ordinalOf(set, pod) >= 0 }
	c.history = newHistory(mgr, c.pods, "controller.kubernetes.io/hash", func(set *appsv1.StatefulSet) (*corev1.PodTemplateSpec, **int32) {
		return &set.Spec.Template, &set.Status.CollisionCount
	})
	// A pod may be waiting for its former claim to go.
	c.claims.OnChange(func(old, claim *corev1.PersistentVolumeClaim) {
		if claim != nil {
			return
		}
		for _, set := range c.objects.In(old.Namespace) {
			if strings.Contains(old.Name, "-"+set.Name+"-") {
				c.queue.Add(loop.KeyOf(set))
			}
		}
	})
}

func memberName(set *appsv1.StatefulSet, ordinal int) string {
	return set.Name + "-" + strconv.Itoa(ordinal)
}

// ordinalOf returns a negative number if the pod's name is not one of the set's.
func ordinalOf(set *appsv1.StatefulSet, pod *corev1.Pod) int {
	if n, err := strconv.Atoi(strings.TrimPrefix(pod.Name, set.Name+"-")); err == nil && pod.Name == memberName(set, n) {
		return n
	}
	return -1
}

// members is a StatefulSet with its pods, as one step sees them.
type members struct {
	*appsv1.StatefulSet
	pods map[int]*corev1.Pod
	// The wanted ordinals run from first to just before end.
	first, end      int
	current, update *appsv1.ControllerRevision
	available       func(*corev1.Pod) bool
}

func (m members) wants(ordinal int) bool { return m.first <= ordinal && ordinal < m.end }

func (m members) isOrdered() bool { return m.Spec.PodManagementPolicy != appsv1.ParallelPodManagement }

func (m members) isHealthy(pod *corev1.Pod) bool {
	return pod != nil && pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning && m.available(pod)
}

// partition returns the lowest ordinal that an update reaches.
func (m members) partition() int {
	if rolling := m.Spec.UpdateStrategy.RollingUpdate; rolling != nil {
		return m.first + int(ptr.Deref(rolling.Partition, 0))
	}
	return m.first
}

func isOf(revision *appsv1.ControllerRevision) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool {
		return pod.DeletionTimestamp == nil && pod.Labels[appsv1.ControllerRevisionHashLabelKey] == revision.Name
	}
}

func (c *statefulSetController) step(ctx context.Context, set *appsv1.StatefulSet) error {
	pods, ok, err := c.pods.claim(ctx, set)
	if !ok {
		return err
	}
	revisions, err := c.history.record(ctx, set)
	if revisions == nil {
		return err
	}
	m := members{StatefulSet: set, pods: map[int]*corev1.Pod{}, available: c.pods.availability(set, set.Spec.MinReadySeconds)}
	m.first = int(apiutil.Deref(set.Spec.Ordinals).Start)
	m.end = m.first + int(*set.Spec.Replicas)
	m.update = revisions[len(revisions)-1]
	m.current = m.update
	for _, revision := range revisions {
		if revision.Name == set.Status.CurrentRevision && templateOf(revision) != nil {
			m.current = revision
		}
	}
	used := map[string]bool{m.current.Name: true}
	for _, pod := range pods {
		m.pods[ordinalOf(set, pod)] = pod
		used[pod.Labels[appsv1.ControllerRevisionHashLabelKey]] = true
	}
	if !m.isOrdered() { // an ordered set needs a step for each pod
		c.queue.Rest(loop.KeyOf(set), len(pods))
	}

	if set.DeletionTimestamp == nil {
		err = errors.Join(c.converge(ctx, m),
			c.history.trim(ctx, revisions, *set.Spec.RevisionHistoryLimit, func(r *appsv1.ControllerRevision) bool { return used[r.Name] }))
	}
	return errors.Join(err, c.saveStatus(ctx, set, m.withStatus(pods)))
}

func (m members) withStatus(pods []*corev1.Pod) *appsv1.StatefulSet {
	ready := apiutil.Filter(pods, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning && apiutil.IsPodReady(pod) })
	next := *m.StatefulSet
	next.Status = appsv1.StatefulSetStatus{
		ObservedGeneration: m.Generation, Conditions: m.Status.Conditions, CollisionCount: new(ptr.Deref(m.Status.CollisionCount, 0)),
		Replicas: int32(len(pods)), ReadyReplicas: int32(len(ready)), AvailableReplicas: apiutil.Count(ready, m.available),
		CurrentRevision: m.current.Name, CurrentReplicas: apiutil.Count(pods, isOf(m.current)),
		UpdateRevision: m.update.Name, UpdatedReplicas: apiutil.Count(pods, isOf(m.update)),
	}
	status, wanted := &next.Status, *m.Spec.Replicas
	if m.Spec.UpdateStrategy.Type == appsv1.RollingUpdateStatefulSetStrategyType &&
		status.Replicas == wanted && status.UpdatedReplicas == wanted && status.ReadyReplicas == wanted {
		status.CurrentRevision, status.CurrentReplicas = status.UpdateRevision, status.UpdatedReplicas
	}
	return &next
}

func (c *statefulSetController) converge(ctx context.Context, m members) error {
	// First, so that a claim which is to go with its pod says so before the pod goes.
	for ordinal, pod := range m.pods {
		if err := c.tendClaims(ctx, m, ordinal, pod); err != nil {
			return err
		}
	}
	missing, doomed := m.plan()
	return errors.Join(
		inWaves(missing, func(ordinal int) error { return c.createMember(ctx, m, ordinal) }),
		inWaves(doomed, func(pod *corev1.Pod) error {
			return c.report(m, "Delete", "Pod "+pod.Name, "successful", c.pods.Delete(ctx, pod))
		}))
}

// plan fills the wanted ordinals upwards, then removes the others downwards, then replaces the outdated downwards.
// An ordered set goes no further than the first pod that is not as it should be.
func (m members) plan() (missing []int, doomed []*corev1.Pod) {
	listed := sets.New[*corev1.Pod]()
	doom := func(pod *corev1.Pod) {
		if isStaying(pod) && !listed.Has(pod) {
			listed.Insert(pod)
			doomed = append(doomed, pod)
		}
	}
	for ordinal := m.first; ordinal < m.end; ordinal++ {
		pod := m.pods[ordinal]
		if pod == nil {
			missing = append(missing, ordinal)
		} else if apiutil.IsPodTerminal(pod) {
			doom(pod)
		}
		if m.isOrdered() && !m.isHealthy(pod) || len(missing) == podsPerStep {
			return missing, doomed
		}
	}

	surplus := apiutil.Filter(slices.Sorted(maps.Keys(m.pods)), func(ordinal int) bool { return !m.wants(ordinal) })
	for i, ordinal := range slices.Backward(surplus) {
		if !m.isOrdered() {
			doom(m.pods[ordinal])
			continue
		}
		if m.isHealthy(m.pods[ordinal]) || !slices.ContainsFunc(surplus[:i], func(lower int) bool { return !m.isHealthy(m.pods[lower]) }) {
			doom(m.pods[ordinal])
		}
		return missing, doomed
	}

	if m.Spec.UpdateStrategy.Type != appsv1.RollingUpdateStatefulSetStrategyType {
		return missing, doomed
	}
	budget := int32(1)
	if rolling := m.Spec.UpdateStrategy.RollingUpdate; rolling != nil && rolling.MaxUnavailable != nil {
		budget = max(1, share(rolling.MaxUnavailable, *m.Spec.Replicas, false))
	}
	for ordinal := m.end - 1; ordinal >= m.partition() && budget > 0; ordinal-- {
		if pod := m.pods[ordinal]; pod != nil && !isOf(m.update)(pod) {
			doom(pod)
			budget--
		} else if !m.isHealthy(pod) {
			budget--
		}
	}
	return missing, doomed
}

func (c *statefulSetController) createMember(ctx context.Context, m members, ordinal int) error {
	revision := m.update
	if ordinal < m.partition() {
		revision = m.current
	}
	pod := newPod(m.StatefulSet, templateOf(revision))
	pod.Name = memberName(m.StatefulSet, ordinal)
	pod.Spec.Hostname, pod.Spec.Subdomain = pod.Name, m.Spec.ServiceName
	metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.ControllerRevisionHashLabelKey, revision.Name)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.StatefulSetPodNameLabel, pod.Name)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.PodIndexLabel, strconv.Itoa(ordinal))

	var claimed []corev1.Volume
	for _, template := range m.Spec.VolumeClaimTemplates {
		key := claimKey(&template, pod)
		if claim := c.claims.Get(key); claim == nil {
			if err := c.createClaim(ctx, m, &template, pod); err != nil {
				return err
			}
		} else if claim.DeletionTimestamp != nil || slices.ContainsFunc(claim.OwnerReferences, refersToPod(pod)) {
			c.events.Warning(m.StatefulSet, reasonCreateFailed, "Pod %s waits for its former claim %s to be deleted", pod.Name, claim.Name)
			return nil
		}
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == template.Name })
		claimed = append(claimed, corev1.Volume{Name: template.Name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: key.Name},
		}})
	}
	pod.Spec.Volumes = append(claimed, pod.Spec.Volumes...)
	_, err := c.pods.Create(ctx, pod)
	return c.report(m, "Create", "Pod "+pod.Name, "successful", err)
}

// report records the outcome of a write, and returns its error.
func (c *statefulSetController) report(m members, verb, what, success string, err error) error {
	deed := fmt.Sprintf("%s %s in StatefulSet %s", strings.ToLower(verb), what, m.Name)
	if err == nil {
		c.events.Normal(m.StatefulSet, "Successful"+verb, "%s %s", deed, success)
	} else {
		c.events.Warning(m.StatefulSet, "Failed"+verb, "%s failed error: %v", deed, err)
	}
	return err
}
