package workloads

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

const (
	firstJobBackoff, longestJobBackoff = 10 * time.Second, 10 * time.Minute
	// longestNameStem is how much of a generateName the server keeps.
	longestNameStem = 58
)

func (r *jobRun) isIndexed() bool {
	return apiutil.IsIndexedJob(&r.Spec)
}

// indexesIn leaves out the indexes that the Job has lost by shrinking.
func (r *jobRun) indexesIn(text string) apiutil.JobIndexes {
	set, _ := apiutil.ParseJobIndexes(text, math.MaxInt32) // validation has read it before
	return set.Below(*r.Spec.Completions)
}

func (r *jobRun) readIndexes() {
	if !r.isIndexed() {
		return
	}
	r.completedIndexes = r.indexesIn(r.Status.CompletedIndexes)
	r.failedIndexes = r.indexesIn(ptr.Deref(r.Status.FailedIndexes, ""))
	r.atIndex = map[int32][]*corev1.Pod{}
	for _, pod := range r.pods {
		r.atIndex[r.indexOf(pod)] = append(r.atIndex[r.indexOf(pod)], pod)
	}
}

// indexOf returns -1 for a pod that has none of the Job's indexes.
func (r *jobRun) indexOf(pod *corev1.Pod) int32 {
	if !r.isIndexed() {
		return -1
	}
	index, err := strconv.ParseUint(pod.Annotations[batchv1.JobCompletionIndexAnnotation], 10, 31)
	if err != nil || int32(index) >= *r.Spec.Completions {
		return -1
	}
	return int32(index)
}

// wanted returns how many pods should be active.
func (r *jobRun) wanted() int {
	switch {
	case r.verdict() != nil || r.isSuspended():
		return 0
	case r.Spec.Completions != nil:
		return int(max(0, min(*r.Spec.Parallelism, *r.Spec.Completions-r.succeeded())))
	case r.succeeded() > 0: // the work queue is empty, and the others will finish by themselves
		return len(r.active)
	default:
		return int(*r.Spec.Parallelism)
	}
}

// surplus returns the active pods that should stop.
func (r *jobRun) surplus() (pods []*corev1.Pod) {
	for index, peers := range r.atIndex {
		active := apiutil.Filter(peers, isActive)
		if extra := len(active) - int(oneIf(index >= 0)); extra > 0 {
			pods = append(pods, leastMissed(active, extra)...)
		}
	}
	if extra := len(r.active) - r.wanted(); len(pods) == 0 && extra > 0 {
		return leastMissed(r.active, extra)
	}
	return pods
}

func (r *jobRun) holdsPlace(pod *corev1.Pod) bool {
	return isActive(pod) || r.waitsForTerminating() && isTerminating(pod)
}

// newPods returns the pods to start now, and how soon one that is held back by failures may start.
func (r *jobRun) newPods() (pods []*corev1.Pod, wait time.Duration) {
	missing := min(r.wanted()-int(apiutil.Count(r.pods, r.holdsPlace)), podsPerStep)
	if missing <= 0 {
		return nil, 0
	}
	if r.Spec.BackoffLimitPerIndex == nil {
		if wait := r.backoff(r.pods); wait > 0 {
			return nil, wait
		}
	}
	if !r.isIndexed() {
		return slices.Repeat([]*corev1.Pod{r.trackedPod()}, missing), 0
	}
	for index := int32(0); index < *r.Spec.Completions && len(pods) < missing; index++ {
		if r.completedIndexes.Has(index) || r.failedIndexes.Has(index) || slices.ContainsFunc(r.atIndex[index], r.holdsPlace) {
			continue
		}
		if left := r.backoff(r.atIndex[index]); r.Spec.BackoffLimitPerIndex == nil || left <= 0 {
			pods = append(pods, r.indexedPod(index))
		} else if wait == 0 || left < wait {
			wait = left
		}
	}
	return pods, wait
}

// backoff returns what is left of the pause that doubles with each failure among some pods since their last success.
func (r *jobRun) backoff(pods []*corev1.Pod) time.Duration {
	var lastSuccess, lastFailure time.Time
	for _, pod := range pods {
		if pod.Status.Phase == corev1.PodSucceeded && endOf(pod).After(lastSuccess) {
			lastSuccess = endOf(pod)
		}
	}
	var pause time.Duration
	for _, pod := range pods {
		// A pod that is neither tracked nor staying was stopped by the Job itself, or is about to be gone.
		if !r.hasFailed(pod) || pod.DeletionTimestamp != nil && !isTracked(pod) || !endOf(pod).After(lastSuccess) {
			continue
		}
		pause = min(max(firstJobBackoff, 2*pause), longestJobBackoff)
		if endOf(pod).After(lastFailure) {
			lastFailure = endOf(pod)
		}
	}
	return time.Until(lastFailure.Add(pause))
}

// endOf returns when a pod ended, as nearly as it tells.
func endOf(pod *corev1.Pod) time.Time {
	times := []time.Time{pod.CreationTimestamp.Time}
	for _, container := range pod.Status.ContainerStatuses {
		if end := container.State.Terminated; end != nil {
			times = append(times, end.FinishedAt.Time)
		}
	}
	if ready := apiutil.PodCondition(&pod.Status, corev1.PodReady); ready != nil && ready.Status == corev1.ConditionFalse {
		times = append(times, ready.LastTransitionTime.Time)
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

func (r *jobRun) trackedPod() *corev1.Pod {
	pod := newPod(r.Job, &r.Spec.Template)
	if !isTracked(pod) {
		pod.Finalizers = append(pod.Finalizers, batchv1.JobTrackingFinalizer)
	}
	return pod
}

func (r *jobRun) indexedPod(index int32) *corev1.Pod {
	const key, variable = batchv1.JobCompletionIndexAnnotation, "JOB_COMPLETION_INDEX"
	pod, number := r.trackedPod(), strconv.Itoa(int(index))
	pod.GenerateName = fmt.Sprintf("%.*s-%s-", longestNameStem-len(number)-2, r.Name, number)
	pod.Spec.Hostname = r.Name + "-" + number
	metav1.SetMetaDataLabel(&pod.ObjectMeta, key, number)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, number)
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i, container := range containers {
			if !slices.ContainsFunc(container.Env, func(own corev1.EnvVar) bool { return own.Name == variable }) {
				containers[i].Env = append(containers[i].Env, corev1.EnvVar{Name: variable, ValueFrom: &corev1.EnvVarSource{
					FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.labels['" + key + "']"},
				}})
			}
		}
	}
	if r.Spec.BackoffLimitPerIndex == nil {
		return pod
	}

	var counted, ignored int64
	for _, earlier := range apiutil.Filter(r.atIndex[index], r.hasFailed) {
		if c, i := r.failuresThrough(earlier); c+i > counted+ignored && (isTracked(earlier) || earlier.DeletionTimestamp == nil) {
			counted, ignored = c, i
		}
	}
	pod.Annotations[batchv1.JobIndexFailureCountAnnotation] = strconv.FormatInt(counted, 10)
	if ignored > 0 {
		pod.Annotations[batchv1.JobIndexIgnoredFailureCountAnnotation] = strconv.FormatInt(ignored, 10)
	}
	return pod
}
