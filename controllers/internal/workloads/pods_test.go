package workloads_test

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/workloads"
	"github.com/mini-apiserver/mini-apiserver/internal/yamltest"
)

func TestSlowStartBatchStopsAfterTheBatchThatFails(t *testing.T) {
	for _, test := range []struct{ items, failing, want int }{
		{items: 0, failing: -1, want: 0},
		{items: 20, failing: -1, want: 20},
		{items: 600, failing: -1, want: workloads.BurstReplicas},
		{items: 600, failing: 0, want: 1},
		{items: 600, failing: 1, want: 1 + 16},
		{items: 600, failing: 17, want: 1 + 16 + 256},
	} {
		fails := make([]bool, test.items)
		if test.failing >= 0 {
			fails[test.failing] = true
		}
		var tried atomic.Int64
		err := workloads.SlowStartBatch(fails, func(fails bool) error {
			tried.Add(1)
			if fails {
				return errors.New("refused")
			}
			return nil
		})
		if int(tried.Load()) != test.want || (err != nil) != (test.failing >= 0) {
			t.Errorf("%+v: tried %d, %v", test, tried.Load(), err)
		}
	}
}

func TestPodsToDeleteAreThoseLeastFarAlong(t *testing.T) {
	const ready = "phase: Running, conditions: [{type: Ready, status: 'True'}]"
	// The uids, which settle ties, run against every other order.
	var inOrder []*corev1.Pod
	for _, fields := range []string{
		"metadata: {name: unscheduled, uid: f}, status: {phase: Pending}",
		"metadata: {name: pending, uid: e}, spec: {nodeName: a}, status: {phase: Pending}",
		"metadata: {name: unknown, uid: d}, spec: {nodeName: a}, status: {phase: Unknown}",
		"metadata: {name: unready, uid: c, generation: 9}, spec: {nodeName: a}, status: {phase: Running}",
		"metadata: {name: ranked-low, uid: b, generation: 1}, spec: {nodeName: a}, status: {" + ready + "}",
		"metadata: {name: ranked-high, uid: a, generation: 2}, spec: {nodeName: a}, status: {" + ready + "}",
	} {
		inOrder = append(inOrder, yamltest.Parse[corev1.Pod](t, fields))
	}
	reversed := slices.Clone(inOrder)
	slices.Reverse(reversed)
	for n := range len(inOrder) + 1 {
		got := workloads.PodsToDelete(reversed, n, func(pod *corev1.Pod) []int64 { return []int64{pod.Generation} })
		if diff := cmp.Diff(inOrder[:n], got); diff != "" {
			t.Errorf("%d pods (-want +got):\n%s", n, diff)
		}
	}
}

func TestAPodIsActiveOrTerminatingUntilItEnds(t *testing.T) {
	const deleted = "metadata: {deletionTimestamp: '2000-01-01T00:00:00Z'}, "
	for fields, want := range map[string]struct{ active, terminating bool }{
		"status: {phase: Pending}":           {active: true},
		"status: {phase: Succeeded}":         {},
		deleted + "status: {phase: Running}": {terminating: true},
		deleted + "status: {phase: Failed}":  {},
	} {
		pod := yamltest.Parse[corev1.Pod](t, fields)
		active, terminating := workloads.IsPodActive(pod), workloads.IsPodTerminating(pod)
		if active != want.active || terminating != want.terminating {
			t.Errorf("%s: active %t, terminating %t; want %+v", fields, active, terminating, want)
		}
	}
}

func TestNewPodIsOwnedAndSharesNothingWithItsTemplate(t *testing.T) {
	const (
		metadata = "labels: {a: b}, annotations: {c: d}, finalizers: [a.test/f]"
		spec     = "spec: {containers: [{name: c}]}"
		owner    = "apiVersion: apps/v1, kind: ReplicaSet, metadata: {namespace: team, name: web, uid: u}, " +
			"spec: {template: {metadata: {name: ignored, " + metadata + "}, " + spec + "}}"
	)
	replicaSet := yamltest.Parse[appsv1.ReplicaSet](t, owner)
	pod := workloads.NewPod(replicaSet, &replicaSet.Spec.Template)
	want := yamltest.Parse[corev1.Pod](t, "metadata: {namespace: team, generateName: web-, "+metadata+`,
		ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: u,
			controller: true, blockOwnerDeletion: true}]}, `+spec)
	if diff := cmp.Diff(want, pod); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	pod.Labels["a"], pod.Annotations["c"], pod.Finalizers[0], pod.Spec.Containers[0].Name = "x", "x", "x", "x"
	if diff := cmp.Diff(yamltest.Parse[appsv1.ReplicaSet](t, owner), replicaSet); diff != "" {
		t.Errorf("changing the pod changed its owner:\n%s", diff)
	}
}

func TestOverLimit(t *testing.T) {
	for limit, want := range map[int32][]int{-1: nil, 0: {1, 2, 3}, 2: {1}, 3: nil, 4: nil} {
		if got := workloads.OverLimit([]int{1, 2, 3}, limit); !slices.Equal(got, want) {
			t.Errorf("limit %d: got %v, want %v", limit, got, want)
		}
	}
}
