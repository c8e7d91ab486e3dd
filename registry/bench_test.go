package registry_test

import (
	"fmt"
	"strconv"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// workerPod takes a name, a shard and a round.
const workerPod = `{"apiVersion":"v1","kind":"Pod",
"metadata":{"name":%q,"labels":{"app":"worker","shard":"%d"},"annotations":{"round":"%d"}},
"spec":{"volumes":[{"name":"settings","configMap":{"name":"worker"}}],"containers":[{
"name":"worker","image":"example.com/worker:1","ports":[{"name":"http","containerPort":8080}],
"env":[{"name":"MODE","value":"fast"},{"name":"POD","valueFrom":{"fieldRef":{"fieldPath":"metadata.name"}}}],
"resources":{"requests":{"cpu":"100m","memory":"64Mi"},"limits":{"memory":"128Mi"}},
"readinessProbe":{"httpGet":{"path":"/ready","port":8080}},"volumeMounts":[{"name":"settings","mountPath":"/etc/worker"}]}]}}`

// BenchmarkPods is for profiles of the registry alone. The figures in the docs come from "make bench".
func BenchmarkPods(b *testing.B) {
	const stored, shards = 2000, 100
	r, err := registry.Open(b.Context(), registry.Options{Profile: profile.Options{DisabledAdmission: []string{"ServiceAccount"}}})
	if err != nil {
		b.Fatal(err)
	}
	defer r.Close() //nolint:errcheck // it is in memory

	pods := registry.Request{Resource: schema.GroupVersionResource{Version: "v1", Resource: "pods"}, Namespace: "default", Manager: "bench"}
	name := func(i int) string { return "pod-" + strconv.Itoa(i%stored) }
	patch := func(i int, subresource string, patchType types.PatchType, data []byte) error {
		request := pods
		request.Name, request.Subresource = name(i), subresource
		_, err := r.Patch(b.Context(), request, registry.Body{MediaType: string(patchType), Data: data}, metav1.PatchOptions{FieldManager: "bench"})
		return err
	}
	apply := func(i int) error {
		return patch(i, "", types.ApplyYAMLPatchType, fmt.Appendf(nil, workerPod, name(i), i%shards, i))
	}
	round := 0
	for ; round < stored; round++ {
		if err := apply(round); err != nil {
			b.Fatal(err)
		}
	}
	measure := func(title string, operation func(i int) error) {
		b.Run(title, func(b *testing.B) {
			b.ReportAllocs()
			for ; b.Loop(); round++ {
				if err := operation(round); err != nil {
					b.Fatal(err)
				}
			}
		})
	}

	measure("list by label", func(int) error {
		_, err := r.List(b.Context(), pods, metav1.ListOptions{LabelSelector: "shard=7"})
		return err
	})
	measure("apply", apply)
	measure("patch", func(i int) error {
		return patch(i, "", types.StrategicMergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{"patched":"%d"}}}`, i))
	})
	measure("status", func(i int) error {
		return patch(i, "status", types.MergePatchType, fmt.Appendf(nil, `{"status":{"message":"%d"}}`, i))
	})
	measure("create", func(i int) error {
		_, err := r.Create(b.Context(), pods, registry.Body{Data: fmt.Appendf(nil, workerPod, "new-"+strconv.Itoa(i), 0, 0)}, metav1.CreateOptions{})
		return err
	})
}
