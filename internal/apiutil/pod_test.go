package apiutil_test

import (
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	podresources "k8s.io/component-helpers/resource"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

func TestOnlyAResizingPodsStatusChangesWhatItTakesUp(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	amount := func() corev1.ResourceList {
		return []corev1.ResourceList{nil, {"cpu": resource.MustParse("1")}, {"cpu": resource.MustParse("1000m")},
			{"cpu": resource.MustParse("2")}}[random.IntN(4)]
	}
	resizing := map[bool]int{}
	for range 2000 {
		pod := &corev1.Pod{}
		containers, statuses := &pod.Spec.Containers, &pod.Status.ContainerStatuses
		if random.IntN(2) == 0 {
			containers, statuses = &pod.Spec.InitContainers, &pod.Status.InitContainerStatuses
		}
		*containers = []corev1.Container{{
			Name: "c", RestartPolicy: new(corev1.ContainerRestartPolicyAlways),
			Resources: corev1.ResourceRequirements{Requests: amount(), Limits: amount()},
		}}
		*statuses = []corev1.ContainerStatus{{Name: "c", AllocatedResources: amount()}}
		if random.IntN(2) == 0 {
			(*statuses)[0].Resources = &corev1.ResourceRequirements{Requests: amount(), Limits: amount()}
		}
		if random.IntN(4) == 0 {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodResizePending, Reason: corev1.PodReasonInfeasible}}
		}

		got := podresources.PodResourcesOptions{UseStatusResources: apiutil.IsResizing(pod)}
		want := podresources.PodResourcesOptions{UseStatusResources: true}
		resizing[got.UseStatusResources]++
		if !equality.Semantic.DeepEqual(podresources.PodRequests(pod, got), podresources.PodRequests(pod, want)) ||
			!equality.Semantic.DeepEqual(podresources.PodLimits(pod, got), podresources.PodLimits(pod, want)) {
			t.Fatalf("this pod is resizing: %v", pod)
		}
	}
	if len(resizing) != 2 {
		t.Errorf("the pods are all alike: %v", resizing)
	}
}
