package batch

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

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/workloads"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// maxGenerateNameLength is how much of a generateName the server keeps.
const maxGenerateNameLength = 58

func (s *jobState) isIndexed() bool {
	return apiutil.IsIndexedJob(&s.Spec)
}

// indexesIn leaves out the indexes that the Job has lost by shrinking.
func (s *jobState) indexesIn(text string) apiutil.JobIndexes {
	set, _ := apiutil.ParseJobIndexes(text, math.MaxInt32) // validation has read it before
	return set.Below(*s.Spec.Completions)
}

func (s *jobState) readIndexes() {
	if !s.isIndexed() {
		return
	}
	s.completedIndexes = s.indexesIn(s.Status.CompletedIndexes)
	s.failedIndexes = s.indexesIn(ptr.Deref(s.Status.FailedIndexes, ""))
	s.atIndex = map[int32][]*corev1.Pod{}
	for _, pod := range s.pods {
		s.atIndex[s.indexOf(pod)] = append(s.atIndex[s.indexOf(pod)], pod)
	}
}

// indexOf returns -1 for a pod that has none of the Job's indexes.
func (s *jobState) indexOf(pod *corev1.Pod) int32 {
	if !s.isIndexed() {
		return -1
	}
	index, err := strconv.ParseUint(pod.Annotations[batchv1.JobCompletionIndexAnnotation], 10, 31)
	if err != nil || int32(index) >= *s.Spec.Completions {
		return -1
	}
	return int32(index)
}

// wantActive returns how many pods should be active.
func (s *jobState) wantActive() int {
	switch {
	case s.finishedCondition() != nil || s.isSuspended():
		return 0
	case s.Spec.Completions != nil:
		return int(max(0, min(*s.Spec.Parallelism, *s.Spec.Completions-s.succeeded())))
	case s.succeeded() > 0: // the work queue is empty, and the others will finish by themselves
		return len(s.active)
	default:
		return int(*s.Spec.Parallelism)
	}
}

// podsToStop returns the active pods that should stop.
func (s *jobState) podsToStop() (pods []*corev1.Pod) {
	for index, peers := range s.atIndex {
		active := apiutil.Filter(peers, workloads.IsPodActive)
		if extra := len(active) - int(workloads.OneIf(index >= 0)); extra > 0 {
			pods = append(pods, workloads.PodsToDelete(active, extra, youngestFirst)...)
		}
	}
	if extra := len(s.active) - s.wantActive(); len(pods) == 0 && extra > 0 {
		return workloads.PodsToDelete(s.active, extra, youngestFirst)
	}
	return pods
}

func youngestFirst(pod *corev1.Pod) []int64 {
	readySince, _ := apiutil.PodReadySince(pod)
	return []int64{-readySince.Unix(), -int64(workloads.RestartCount(pod)), -pod.CreationTimestamp.Unix()}
}

func (s *jobState) blocksReplacement(pod *corev1.Pod) bool {
	return workloads.IsPodActive(pod) || s.waitsForTerminating() && workloads.IsPodTerminating(pod)
}

// newPods returns the pods to start now, and how soon one that is held back by failures may start.
func (s *jobState) newPods() (pods []*corev1.Pod, wait time.Duration) {
	missing := min(s.wantActive()-int(apiutil.Count(s.pods, s.blocksReplacement)), workloads.BurstReplicas)
	if missing <= 0 {
		return nil, 0
	}
	if wait := backoffLeft(s.backoff.failures, s.backoff.lastFailure); wait > 0 && s.Spec.BackoffLimitPerIndex == nil {
		return nil, wait
	}
	if !s.isIndexed() {
		return slices.Repeat([]*corev1.Pod{s.trackedPod()}, missing), 0
	}
	for index := s.nextOpenIndex(0); index < *s.Spec.Completions && len(pods) < missing; index = s.nextOpenIndex(index + 1) {
		if slices.ContainsFunc(s.atIndex[index], s.blocksReplacement) {
			continue
		}
		if left := s.indexBackoffLeft(index); left <= 0 {
			pods = append(pods, s.indexedPod(index))
		} else if wait == 0 || left < wait {
			wait = left
		}
	}
	return pods, wait
}

// nextOpenIndex returns the lowest index that has neither completed nor failed, starting from one.
func (s *jobState) nextOpenIndex(index int32) int32 {
	for s.completedIndexes.Has(index) || s.failedIndexes.Has(index) {
		index = s.failedIndexes.NextAbsent(s.completedIndexes.NextAbsent(index))
	}
	return index
}

func (s *jobState) trackedPod() *corev1.Pod {
	pod := workloads.NewPod(s.Job, &s.Spec.Template)
	if !hasTrackingFinalizer(pod) {
		pod.Finalizers = append(pod.Finalizers, batchv1.JobTrackingFinalizer)
	}
	return pod
}

func (s *jobState) indexedPod(index int32) *corev1.Pod {
	const key, variable = batchv1.JobCompletionIndexAnnotation, "JOB_COMPLETION_INDEX"
	pod, number := s.trackedPod(), strconv.Itoa(int(index))
	pod.GenerateName = fmt.Sprintf("%.*s-%s-", maxGenerateNameLength-len(number)-2, s.Name, number)
	pod.Spec.Hostname = s.Name + "-" + number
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
	if s.Spec.BackoffLimitPerIndex == nil {
		return pod
	}

	_, counted, ignored := s.lastFailureAt(index)
	pod.Annotations[batchv1.JobIndexFailureCountAnnotation] = strconv.FormatInt(counted, 10)
	if ignored > 0 {
		pod.Annotations[batchv1.JobIndexIgnoredFailureCountAnnotation] = strconv.FormatInt(ignored, 10)
	}
	return pod
}
